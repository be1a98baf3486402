// Launches, the ways in which a program learns that they are done, threads and processes.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include "tests/programs/ur/common.hpp"

namespace urr::programs {
namespace {

void double_until_empty(ur_queue_flags_t flags) {
  const Session session;
  const Queue queue = session.make_queue(flags);
  const Usm data = session.allocate(UR_USM_TYPE_SHARED, 100);
  const Kernel twice = session.make_kernel("twice");
  set_arguments(twice, data);
  const auto keep_order = [&] {
    if (flags == out_of_order) check(urEnqueueEventsWaitWithBarrier(queue, 0, nullptr, nullptr));
  };
  fill(queue, data, 100);
  keep_order();
  for (int round = 0; round < 5; ++round) {
    launch(queue, twice, data.size());
    keep_order();
  }
  check(urQueueFlush(queue));
  while (query<ur_bool_t>(urQueueGetInfo, queue, UR_QUEUE_INFO_EMPTY) == 0) {
    std::this_thread::yield();
  }
  expect(std::ranges::count(data, data[0]) == 100);
  expect_value(data[0], 3200);
}

URR_CASE(poll_empty_in_order, match) {
  double_until_empty(0);
}
URR_CASE(poll_empty_out_of_order, match) {
  double_until_empty(out_of_order);
}

/// A launch and a non-blocking download, whose end each case observes in its own way.
struct Download {
  Download() {
    session.run("iota", count, data, 1);
    copy(session.queue, result.data(), data.data(), count, {}, done.out());
    check(urQueueFlush(session.queue));
  }
  /// A case that is skipped must not free memory that the download still writes.
  ~Download() { urQueueFinish(session.queue); }
  /// Then reuses the memory, so that a recorder that reads it too late sees other bytes.
  void verify() {
    expect_each(result, [](Word i) { return i + 1; });
    std::ranges::fill(result, 0xdead);
    session.finish();
  }

  Session session;
  Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  Words result = Words(count);
  Event done;
};

URR_CASE(done_by_event_wait, match) {
  Download download;
  check(urEventWait(1, download.done.list()));
  download.verify();
}

URR_CASE(done_by_event_status, match) {
  Download download;
  while (query<ur_event_status_t>(urEventGetInfo, download.done,
                                  UR_EVENT_INFO_COMMAND_EXECUTION_STATUS) !=
         UR_EVENT_STATUS_COMPLETE) {
    std::this_thread::yield();
  }
  download.verify();
}

URR_CASE(done_by_callback, match) {
  std::atomic<bool> called = false;
  Download download;
  const auto callback = [](ur_event_handle_t, ur_execution_info_t, void* flag) {
    static_cast<std::atomic<bool>*>(flag)->store(true);
  };
  check(urEventSetCallback(download.done, UR_EXECUTION_INFO_COMPLETE, callback, &called));
  while (!called) std::this_thread::yield();
  download.verify();
}

URR_CASE(done_by_later_blocking_copy, match) {
  Download download;
  download.done.reset();
  expect_value(download.session.read(download.data.first(1))[0], 1);
  download.verify();
}

URR_CASE(done_by_markers_on_other_queues, match) {
  Download download;
  const Queue second = download.session.make_queue(out_of_order);
  const Queue third = download.session.make_queue();
  Event marker;
  check(urEnqueueEventsWait(second, 1, download.done.list(), marker.out()));
  check(urQueueFlush(second));
  download.done.reset();
  check(urEnqueueEventsWaitWithBarrier(third, 1, marker.list(), nullptr));
  marker.reset();
  check(urQueueFinish(third));
  download.verify();
}

URR_CASE(done_by_wait_in_another_thread, match) {
  Download download;
  std::thread([&] { download.session.finish(); }).join();
  download.verify();
}

URR_CASE(done_after_queue_release, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  Words result(count);
  Event done;
  {
    const Queue queue = session.make_queue();
    const Kernel iota = session.make_kernel("iota");
    set_arguments(iota, data, 3);
    launch(queue, iota, count);
    copy(queue, result.data(), data.data(), count, {}, done.out());
  }
  check(urEventWait(1, done.list()));
  expect_each(result, [](Word i) { return i + 3; });
}

URR_CASE(done_by_blocking_free, match) {
  const Session session;
  const Usm out = session.allocate(UR_USM_TYPE_SHARED, count);
  std::ranges::fill(out, 1);
  {
    const Usm in = session.allocate(UR_USM_TYPE_DEVICE, count);
    fill(session.queue, in, 10);
    session.run("blend", count, out, in, 1);
    check(urQueueFlush(session.queue));
  }
  expect_all(out, 42);
}

URR_CASE(out_of_order_diamond, match) {
  const Session session;
  const Queue queue = session.make_queue(out_of_order);
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, 2 * count);
  const Kernel add = session.make_kernel("add");
  const Kernel blend = session.make_kernel("blend");
  std::array<Event, 4> steps;
  fill(queue, data, 1, {}, steps[0].out());
  for (const Word half : {0, 1}) {
    set_arguments(add, &data[half * count], half + 1);
    launch(queue, add, count, {steps[0]}, steps[1 + half].out());
  }
  set_arguments(blend, data, &data[count], 0);
  launch(queue, blend, count, {steps[1], steps[2]});
  // An empty wait list stands for every command so far.
  check(urEnqueueEventsWait(queue, 0, nullptr, steps[3].out()));
  Words result(count);
  copy(queue, result.data(), data.data(), count, {steps[3]});
  check(urQueueFinish(queue));
  expect_all(result, 2 * 31 + 3);
}

URR_CASE(event_handles_reused, match) {
  const Session session;
  const std::array queues{session.make_queue(), session.make_queue(out_of_order)};
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel add = session.make_kernel("add");
  Event last;
  fill(queues[1], data, 0, {}, last.out());
  for (Word round = 0; round < 200; ++round) {
    check(urQueueFlush(queues[(round + 1) % 2]));
    set_arguments(add, data, round);
    Event next;
    launch(queues[round % 2], add, count, {last}, next.out());
    last = std::move(next);
  }
  check(urEventWait(1, last.list()));
  expect_all(session.read(data), 199 * 100);
}

URR_CASE(extended_barrier, match) {
  const Session session;
  const Queue queue = session.make_queue(out_of_order);
  const Usm data = session.allocate(UR_USM_TYPE_HOST, count);
  const Kernel twice = session.make_kernel("twice");
  set_arguments(twice, data);
  const ur_exp_enqueue_ext_properties_t properties{UR_STRUCTURE_TYPE_EXP_ENQUEUE_EXT_PROPERTIES};
  Event done;
  fill(queue, data, 21);
  check(urEnqueueEventsWaitWithBarrierExt(queue, &properties, 0, nullptr, nullptr));
  launch(queue, twice, count);
  check(urEnqueueEventsWaitWithBarrierExt(queue, nullptr, 0, nullptr, done.out()));
  check(urEventWait(1, done.list()));
  expect_all(data, 42);
}

URR_CASE(profiling_only_where_asked_for, match) {
  const Session session;
  const Queue timed = session.make_queue(UR_QUEUE_FLAG_PROFILING_ENABLE);
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel iota = session.make_kernel("iota");
  set_arguments(iota, data, 5);
  Event event;
  launch(timed, iota, count, {}, event.out());
  check(urEventWait(1, event.list()));
  expect(query<std::uint64_t>(urEventGetProfilingInfo, event, UR_PROFILING_INFO_COMMAND_START) <=
         query<std::uint64_t>(urEventGetProfilingInfo, event, UR_PROFILING_INFO_COMMAND_END));

  launch(session.queue, iota, count, {}, event.out());
  session.finish();
  std::uint64_t time = 0;
  expect(urEventGetProfilingInfo(event, UR_PROFILING_INFO_COMMAND_END, sizeof time, &time,
                                 nullptr) == UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE);
  expect(query<ur_queue_flags_t>(urQueueGetInfo, session.queue, UR_QUEUE_INFO_FLAGS) == 0);
  expect_each(session.read(data), [](Word i) { return i + 5; });
}

URR_CASE(timestamp_recording, match) {
  Download download;
  Event stamp;
  check(urEnqueueTimestampRecordingExp(download.session.queue, true, 0, nullptr, stamp.out()));
  download.verify();
}

URR_CASE(launch_geometry, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, 8 * 4 * 2);
  const Kernel iota = session.make_kernel("iota");
  const Kernel reverse = session.make_kernel("reverse_groups");
  const std::array<std::size_t, 3> offset{1, 2, 3};
  const std::array<std::size_t, 3> global{8, 4, 2};
  const std::array<std::size_t, 3> local{4, 2, 1};
  set_arguments(iota, data, 0);
  check(urEnqueueKernelLaunch(session.queue, iota, 3, offset.data(), global.data(), local.data(), 0,
                              nullptr, 0, nullptr, nullptr));
  const std::size_t all = data.size();
  const std::size_t group = 8;
  set_arguments(reverse, data, Local{group * sizeof(Word)});
  check(urEnqueueKernelLaunch(session.queue, reverse, 1, nullptr, &all, &group, 0, nullptr, 0,
                              nullptr, nullptr));
  expect_each(session.read(data),
              [](Word i) { return 8 - i % 8 + 1000 * (2 + i / 8 % 4) + 1000000 * (3 + i / 32); });
}

void launch_with(const std::vector<ur_kernel_launch_property_t>& properties) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel iota = session.make_kernel("iota");
  set_arguments(iota, data, 9);
  const std::size_t offset = 0;
  const std::size_t items = count;
  check(urEnqueueKernelLaunch(session.queue, iota, 1, &offset, &items, &items, properties.size(),
                              properties.data(), 0, nullptr, nullptr));
  expect_each(session.read(data), [](Word i) { return i + 9; });
}

URR_CASE(launch_properties, match) {
  launch_with({{UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE, {.clusterDim = {1, 2, 3}}},
               {UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, {.cooperative = 0}}});
}

URR_CASE(cooperative_launch, match) {
  launch_with({{UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, {.cooperative = 1}}});
}

URR_CASE(arguments_outlive_a_launch, match) {
  const Session session;
  const Usm first = session.allocate(UR_USM_TYPE_SHARED, count);
  const Usm second = session.allocate(UR_USM_TYPE_SHARED, count);
  const Kernel add = session.make_kernel("add");
  set_arguments(add, first, 1);
  // The host writes after the argument is set, and each launch changes one argument only.
  std::ranges::fill(first, 100);
  std::ranges::fill(second, 200);
  launch(session.queue, add, count);
  set_argument(add, 1, 10);
  launch(session.queue, add, count);
  set_argument(add, 0, second);
  launch(session.queue, add, count);
  set_argument(add, 1, 999);
  session.finish();
  expect_all(first, 111);
  expect_all(second, 210);
}

URR_CASE(threads_share_a_kernel, match) {
  const Session session;
  constexpr Word thread_count = 8;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, thread_count * count);
  const Kernel add = session.make_kernel("add");
  fill(session.queue, data, 0);
  Words result(data.size());
  std::mutex arguments;
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (Word thread = 0; thread < thread_count; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < 50; ++round) {
        const std::scoped_lock lock(arguments);
        set_arguments(add, &data[thread * count], thread + 1);
        launch(session.queue, add, count);
      }
      copy(session.queue, &result[thread * count], &data[thread * count], count);
      session.finish();
    });
  }
  threads.clear();
  expect_each(result, [](Word i) { return 50 * (i / count + 1); });
}

URR_CASE(forked_child_exits, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_SHARED, 16 * count);
  session.run("iota", data.size(), data, 0);
  session.finish();
  const pid_t child = fork();
  if (child == 0) _exit(5);
  int status = 0;
  expect(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 5);
  data[3] = 1000;
  session.run("twice", data.size(), data);
  session.finish();
  expect_each(data, [](Word i) { return i == 3 ? 2000 : 2 * i; });
}

URR_CASE(exit_without_cleaning_up, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_SHARED, count);
  session.run("iota", count, data, 2);
  session.finish();
  expect_each(data, [](Word i) { return i + 2; });
  std::fflush(stdout);
  _exit(0);
}

void die_after_500_launches(int signal) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel add = session.make_kernel("add");
  set_arguments(add, data, 1);
  fill(session.queue, data, 0);
  for (int round = 1; round <= 500; ++round) {
    launch(session.queue, add, count);
    if (round == 250) expect_all(session.read(data), 250);
  }
  std::fflush(stdout);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  // The driver's compiler installs a handler, which would swallow a signal that is only sent.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

URR_CASE(sigsegv_after_500_launches, special) {
  die_after_500_launches(SIGSEGV);
}
URR_CASE(sigkill_after_500_launches, special) {
  die_after_500_launches(SIGKILL);
}

}  // namespace
}  // namespace urr::programs
