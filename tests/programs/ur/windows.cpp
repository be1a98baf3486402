// Cases whose shape the tests of windows rely on.
#include <algorithm>
#include <atomic>

#include "tests/programs/ur/common.hpp"

namespace urr::programs {
namespace {

/// Each kind of state is set up before the first launch of "blend", and used from there on.
URR_CASE(state_outlives_a_window_start, special) {
  const Session session;
  const Queue unordered = session.make_queue(out_of_order);
  const Usm sum = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Usm shared = session.allocate(UR_USM_TYPE_SHARED, count);
  std::ranges::fill(shared, 5);

  // Only device memory says where the shared memory is.
  const Usm table = session.allocate(UR_USM_TYPE_DEVICE, 2 * count);
  std::vector<Word*> pointers;
  for (Word& word : shared) pointers.push_back(&word);
  copy(session.queue, table.data(), reinterpret_cast<Word*>(pointers.data()), table.size());

  // A part of a buffer that the program has let go, made from memory that is gone.
  Mem part;
  {
    Words words = counting(4 * count);
    const Mem whole =
        session.make_buffer(words.size(), UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, words.data());
    const ur_buffer_region_t region{UR_STRUCTURE_TYPE_BUFFER_REGION, nullptr, bytes, bytes};
    check(urMemBufferPartition(whole, UR_MEM_FLAG_READ_WRITE, UR_BUFFER_CREATE_TYPE_REGION, &region,
                               part.out()));
  }
  session.run("twice", count, part);

  const Mem mapped = session.make_buffer(count);
  void* place = nullptr;
  check(urEnqueueMemBufferMap(session.queue, mapped, true, UR_MAP_FLAG_WRITE, 0, bytes, 0, nullptr,
                              nullptr, &place));
  const std::span words(static_cast<Word*>(place), count);
  std::ranges::fill(words, 1);

  const Kernel blend = session.make_kernel("blend");
  set_arguments(blend, sum, part, 3);
  check(urKernelRetain(blend));

  // These are in flight, on a queue that the program has released.
  Words early(count);
  Event added;
  Event downloaded;
  {
    const Queue brief = session.make_queue();
    const Kernel add = session.make_kernel("add");
    set_arguments(add, sum, 1);
    fill(brief, sum, 0);
    for (int round = 0; round < 99; ++round) launch(brief, add, count);
    launch(brief, add, count, {}, added.out());
    copy(brief, early.data(), sum.data(), count, {}, downloaded.out());
  }

  launch(unordered, blend, count, {added, downloaded});
  check(urKernelRelease(blend));
  check(urEventWait(1, downloaded.list()));
  check(urQueueFinish(unordered));
  words[7] = 2;
  session.run("add_through", count, table, 4);
  check(urEnqueueMemUnmap(session.queue, mapped, place, 0, nullptr, nullptr));
  set_argument(blend, 1, mapped);
  launch(session.queue, blend, count);

  expect_each(session.read(sum),
              [](Word i) { return (3103 + 2 * (count + i)) * 31 + (i == 7 ? 5 : 4); });
  expect_all(early, 100);
  expect_all(shared, 9);
}

/// Each of its 300 launches has objects of its own, and leaves an event that the program keeps.
URR_CASE(objects_come_and_go, special) {
  const Session session;
  const Usm total = session.allocate(UR_USM_TYPE_DEVICE, count);
  fill(session.queue, total, 0);
  session.finish();
  std::vector<Event> events(300);
  Word expected = 0;
  for (Word round = 0; round < events.size(); ++round) {
    const Program unused = session.make_program(words_spirv());
    const Queue queue = session.make_queue();
    const Usm scratch = session.allocate(UR_USM_TYPE_HOST, count);
    Words input(count, round);
    const Mem in = session.make_buffer(count, UR_MEM_FLAG_USE_HOST_POINTER, input.data());
    const Kernel blend = session.make_kernel("blend");
    set_arguments(blend, total, in, 1);
    launch(queue, blend, count, round > 0 ? WaitList{events[round - 1]} : WaitList{},
           events[round].out());
    check(urQueueFinish(queue));
    expected = expected * 31 + round + 1;
  }
  expect_all(session.read(total), expected);
}

URR_CASE(native_handle_comes_and_goes, special) {
  const Session session;
  ur_native_handle_t native = 0;
  check(urMemGetNativeHandle(session.make_buffer(count), session.device, &native));
  do_ordinary_work(session);
}

URR_CASE(kernel_spins_across_a_launch, special) {
  static constexpr unsigned char spirv[] = {
#include "spinning.spv.inc"
  };
  const Session session;
  const Program program = session.make_program(spirv);
  check(urProgramBuild(session.context, program, nullptr));
  const Usm flag = session.allocate(UR_USM_TYPE_SHARED, 1);
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  flag[0] = 0;
  const Kernel spin = session.make_kernel("spin", program);
  set_arguments(spin, flag);
  launch(session.queue, spin, 1);
  session.run("iota", count, data, 7);
  std::atomic_ref(flag[0]).store(1);
  expect_each(session.read(data), [](Word i) { return i + 7; });
}

}  // namespace
}  // namespace urr::programs
