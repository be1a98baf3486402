// Command buffers: every kind of command, enqueued many times, and updated.
#include <algorithm>
#include <array>

#include "tests/programs/ur/common.hpp"

namespace urr::programs {
namespace {

using SyncPoint = ur_exp_command_buffer_sync_point_t;
using Command = ur_exp_command_buffer_command_handle_t;

/// A session with one command buffer, in which each command waits for the one before.
struct Graph : Session {
  explicit Graph(ur_device_command_buffer_update_capability_flags_t updates = 0,
                 bool in_order = false)
      : in_order_(in_order) {
    require_device(device, UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP, "command buffers");
    if (updates != 0) {
      const auto offered = query<decltype(updates)>(
          urDeviceGetInfo, device, UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP);
      require_feature((offered & updates) == updates, "this update of a command buffer");
    }
    const ur_exp_command_buffer_desc_t description{
        .stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC,
        .isUpdatable = updates != 0,
        .isInOrder = in_order};
    check(urCommandBufferCreateExp(context, device, &description, commands.out()));
  }

  /// Calls an append function with its own arguments, and supplies the ones that all share.
  template <typename Function, typename... Arguments>
  void append(Function function, const Arguments&... arguments) {
    append_command(nullptr, function, arguments...);
  }

  void append_launch(ur_kernel_handle_t kernel, std::size_t items, Command* command = nullptr,
                     ur_kernel_handle_t alternative = nullptr) {
    const std::size_t offset = 0;
    append_command(command, urCommandBufferAppendKernelLaunchExp, kernel, 1, &offset, &items,
                   nullptr, alternative != nullptr ? 1 : 0,
                   alternative != nullptr ? &alternative : nullptr);
  }

  void finalize() const { check(urCommandBufferFinalizeExp(commands)); }
  void enqueue() const { check(urEnqueueCommandBufferExp(queue, commands, 0, nullptr, nullptr)); }
  void enqueue_and_wait() const {
    enqueue();
    finish();
  }
  void update(ur_exp_command_buffer_update_kernel_launch_desc_t change) const {
    change.stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_KERNEL_LAUNCH_DESC;
    change.newWorkDim = 1;
    check(urCommandBufferUpdateKernelLaunchExp(commands, 1, &change));
  }

  Owned<ur_exp_command_buffer_handle_t, urCommandBufferReleaseExp> commands;

 private:
  template <typename Function, typename... Arguments>
  void append_command(Command* command, Function function, const Arguments&... arguments) {
    const SyncPoint before = last_;
    const bool waits = std::exchange(started_, true) && !in_order_;
    check(function(commands, arguments..., waits ? 1 : 0, waits ? &before : nullptr, 0, nullptr,
                   in_order_ ? nullptr : &last_, nullptr, command));
  }

  bool in_order_;
  bool started_ = false;
  SyncPoint last_ = 0;
};

void enqueue_many_times(bool in_order) {
  Graph graph(0, in_order);
  const Usm data = graph.allocate(UR_USM_TYPE_DEVICE, count);
  {
    // A command keeps the arguments that its kernel had, and outlives the program's handle.
    const Kernel add = graph.make_kernel("add");
    const Kernel twice = graph.make_kernel("twice");
    set_arguments(add, data, 1);
    set_arguments(twice, data);
    graph.append_launch(add, count);
    graph.append_launch(twice, count);
    set_argument(add, 1, 3);
    graph.append_launch(add, count);
    set_argument(add, 1, 999);
  }
  graph.finalize();
  check(urCommandBufferRetainExp(graph.commands));
  check(urCommandBufferReleaseExp(graph.commands));
  expect(query<Word>(urCommandBufferGetInfoExp, graph.commands,
                     UR_EXP_COMMAND_BUFFER_INFO_REFERENCE_COUNT) > 0);
  fill(graph.queue, data, 0);
  for (int round = 0; round < 10; ++round) graph.enqueue();
  expect_all(graph.read(data), 5 * 1023);
}

URR_CASE(command_buffer_enqueued_many_times, match) {
  enqueue_many_times(false);
}
URR_CASE(command_buffer_in_order, match) {
  enqueue_many_times(true);
}

URR_CASE(command_buffer_usm_commands, match) {
  Graph graph;
  const Usm data = graph.allocate(UR_USM_TYPE_DEVICE, 2 * count);
  const Kernel blend = graph.make_kernel("blend");
  set_arguments(blend, data, &data[count], 0);
  Words input(count);
  Words output(count);
  Word pattern = 2;
  graph.append(urCommandBufferAppendUSMFillExp, data.data(), &pattern, sizeof pattern, bytes);
  pattern = 0;
  graph.append(urCommandBufferAppendUSMMemcpyExp, &data[count], input.data(), bytes);
  graph.append_launch(blend, count);
  graph.append(urCommandBufferAppendUSMMemcpyExp, output.data(), data.data(), bytes);
  graph.finalize();
  // A copy reads its source each time that the command buffer runs.
  for (Word round = 1; round <= 3; ++round) {
    std::ranges::fill(input, round);
    graph.enqueue_and_wait();
    expect_all(output, 62 + round);
  }
}

void run_on_shared_memory(bool with_hints) {
  Graph graph;
  const Usm data = graph.allocate(UR_USM_TYPE_SHARED, count);
  const Kernel add = graph.make_kernel("add_in_struct");
  set_arguments(add, Addition{.amount = 5, .data = data.data()});
  if (with_hints) {
    graph.append(urCommandBufferAppendUSMPrefetchExp, data.data(), bytes,
                 UR_USM_MIGRATION_FLAG_DEFAULT);
    graph.append(urCommandBufferAppendUSMAdviseExp, data.data(), bytes, UR_USM_ADVICE_FLAG_DEFAULT);
  }
  graph.append_launch(add, count);
  graph.finalize();
  for (Word round = 0; round < 3; ++round) {
    std::ranges::fill(data, round / 2);
    graph.enqueue_and_wait();
    expect_all(data, round / 2 + 5);
  }
}

URR_CASE(command_buffer_on_shared_memory, match) {
  run_on_shared_memory(false);
}
URR_CASE(command_buffer_prefetch_and_advise, match) {
  run_on_shared_memory(true);
}

URR_CASE(command_buffer_between_buffers, match) {
  Graph graph;
  constexpr Box in_first{2, 0, 1, 8, 4};
  constexpr Box in_second{0, 3, 2, 4, 8};
  const Mem first = graph.make_buffer(count);
  const Mem second = graph.make_buffer(count);
  const Kernel twice = graph.make_kernel("twice");
  set_arguments(twice, first);
  const Word pattern = 50;
  graph.append_launch(twice, count);
  graph.append(urCommandBufferAppendMemBufferFillExp, second, &pattern, sizeof pattern, 0, bytes);
  graph.append(urCommandBufferAppendMemBufferCopyExp, first, second, 4, bytes - 8, 8);
  graph.append(urCommandBufferAppendMemBufferCopyRectExp, first, second, in_first.origin(),
               in_second.origin(), Box::region, in_first.row_pitch(), in_first.slice_pitch(),
               in_second.row_pitch(), in_second.slice_pitch());
  graph.finalize();
  graph.run("iota", count, first, 0);
  graph.enqueue();
  graph.enqueue();
  Words expected(count, pattern);
  expected[count - 2] = 4;
  expected[count - 1] = 8;
  Words quadrupled = counting(count);
  for (Word& word : quadrupled) word *= 4;
  copy_box(expected, in_second, quadrupled, in_first);
  expect_each(graph.read(second, count), [&](Word i) { return expected[i]; });
}

URR_CASE(command_buffer_write_and_read, match) {
  Graph graph;
  const Mem first = graph.make_buffer(count);
  const Mem second = graph.make_buffer(count);
  const Kernel twice = graph.make_kernel("twice");
  set_arguments(twice, second);
  Words input(count);
  Words output(count);
  const Word pattern = 50;
  graph.append(urCommandBufferAppendMemBufferWriteExp, first, 0, bytes, input.data());
  graph.append(urCommandBufferAppendMemBufferFillExp, second, &pattern, sizeof pattern, 0, bytes);
  graph.append(urCommandBufferAppendMemBufferCopyExp, first, second, 4, bytes / 2, bytes / 2);
  graph.append_launch(twice, count);
  graph.append(urCommandBufferAppendMemBufferReadExp, second, 0, bytes, output.data());
  graph.finalize();
  for (Word round = 0; round < 3; ++round) {
    std::ranges::copy(counting(count, round), input.begin());
    graph.enqueue_and_wait();
    expect_each(output,
                [&](Word i) { return i < count / 2 ? 100 : 2 * (i - count / 2 + 1 + round); });
  }
}

URR_CASE(command_buffer_rectangular_copies, match) {
  Graph graph;
  constexpr Box in_host{1, 1, 0, 5, 6};
  constexpr Box in_first{2, 0, 1, 8, 4};
  constexpr Box in_second{0, 3, 2, 4, 8};
  Words input(count);
  Words output(count, 99);
  const Mem first = graph.make_buffer(count);
  const Mem second = graph.make_buffer(count, UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, input.data());
  const Kernel add = graph.make_kernel("add");
  set_arguments(add, second, 1000);
  graph.append(urCommandBufferAppendMemBufferWriteRectExp, first, in_first.origin(),
               in_host.origin(), Box::region, in_first.row_pitch(), in_first.slice_pitch(),
               in_host.row_pitch(), in_host.slice_pitch(), input.data());
  graph.append(urCommandBufferAppendMemBufferCopyRectExp, first, second, in_first.origin(),
               in_second.origin(), Box::region, in_first.row_pitch(), in_first.slice_pitch(),
               in_second.row_pitch(), in_second.slice_pitch());
  graph.append_launch(add, count);
  graph.append(urCommandBufferAppendMemBufferReadRectExp, second, in_second.origin(),
               in_host.origin(), Box::region, in_second.row_pitch(), in_second.slice_pitch(),
               in_host.row_pitch(), in_host.slice_pitch(), output.data());
  graph.finalize();
  for (Word round = 0; round < 2; ++round) {
    std::ranges::copy(counting(count, round), input.begin());
    graph.enqueue_and_wait();
    Words expected(count, 99);
    copy_box(expected, in_host, counting(count, round + 1000), in_host);
    expect_each(output, [&](Word i) { return expected[i]; });
  }
}

URR_CASE(command_buffer_with_branches_and_events, match) {
  const Graph graph;
  const Queue other = graph.make_queue(out_of_order);
  const Usm data = graph.allocate(UR_USM_TYPE_DEVICE, 2 * count);
  const Kernel add = graph.make_kernel("add");
  const Kernel blend = graph.make_kernel("blend");
  const std::size_t offset = 0;
  const std::size_t items = count;
  std::array<SyncPoint, 2> halves{};
  for (const Word half : {0, 1}) {
    set_arguments(add, &data[half * count], half + 1);
    check(urCommandBufferAppendKernelLaunchExp(graph.commands, add, 1, &offset, &items, nullptr, 0,
                                               nullptr, 0, nullptr, 0, nullptr, &halves[half],
                                               nullptr, nullptr));
  }
  set_arguments(blend, data, &data[count], 0);
  check(urCommandBufferAppendKernelLaunchExp(graph.commands, blend, 1, &offset, &items, nullptr, 0,
                                             nullptr, halves.size(), halves.data(), 0, nullptr,
                                             nullptr, nullptr, nullptr));
  graph.finalize();
  Event filled;
  Event done;
  Words result(count);
  fill(graph.queue, data, 1, {}, filled.out());
  check(urQueueFlush(graph.queue));
  check(urEnqueueCommandBufferExp(other, graph.commands, 1, filled.list(), done.out()));
  check(urQueueFlush(other));
  copy(graph.queue, result.data(), data.data(), count, {done});
  graph.finish();
  expect_all(result, 2 * 31 + 3);
}

URR_CASE(command_buffer_update_arguments, match) {
  Graph graph(UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_ARGUMENTS);
  const Usm first = graph.allocate(UR_USM_TYPE_SHARED, count);
  const Usm second = graph.allocate(UR_USM_TYPE_SHARED, count);
  std::ranges::fill(first, 1);
  std::ranges::fill(second, 2);
  Words tens(count, 10);
  Words twenties(count, 20);
  const Mem old_in = graph.make_buffer(count, UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, tens.data());
  const Mem new_in = graph.make_buffer(count, UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, twenties.data());
  const Kernel blend = graph.make_kernel("blend");
  set_arguments(blend, first, old_in, 100);
  Command command = nullptr;
  graph.append_launch(blend, count, &command);
  graph.finalize();
  graph.enqueue_and_wait();

  const Word* target = second.data();
  const Word salt = 200;
  // Unlike urKernelSetArgPointer, an update takes the address of the pointer.
  const ur_exp_command_buffer_update_pointer_arg_desc_t pointer{
      UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_POINTER_ARG_DESC, nullptr, 0, nullptr, &target};
  const ur_exp_command_buffer_update_memobj_arg_desc_t buffer{
      UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_MEMOBJ_ARG_DESC, nullptr, 1, nullptr, new_in};
  const ur_exp_command_buffer_update_value_arg_desc_t value{
      UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_VALUE_ARG_DESC,
      nullptr,
      2,
      sizeof salt,
      nullptr,
      &salt};
  graph.update({.hCommand = command,
                .numNewMemObjArgs = 1,
                .numNewPointerArgs = 1,
                .numNewValueArgs = 1,
                .pNewMemObjArgList = &buffer,
                .pNewPointerArgList = &pointer,
                .pNewValueArgList = &value});
  graph.enqueue_and_wait();
  expect_all(first, 31 + 10 + 100);
  expect_all(second, 62 + 20 + 200);
}

/// For windows. The buffer that it reads has been released by the first run.
URR_CASE(command_buffer_updated_before_each_run, special) {
  Graph graph(UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_ARGUMENTS);
  const Usm data = graph.allocate(UR_USM_TYPE_DEVICE, count);
  fill(graph.queue, data, 0);
  Command command = nullptr;
  {
    Words tens(count, 10);
    const Mem in = graph.make_buffer(count, UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, tens.data());
    const Kernel blend = graph.make_kernel("blend");
    set_arguments(blend, data, in, 0);
    graph.append_launch(blend, count, &command);
    graph.finalize();
  }
  Word expected = 0;
  for (Word salt = 1; salt <= 50; ++salt) {
    const ur_exp_command_buffer_update_value_arg_desc_t value{
        .stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_VALUE_ARG_DESC,
        .argIndex = 2,
        .argSize = sizeof salt,
        .pNewValueArg = &salt};
    graph.update({.hCommand = command, .numNewValueArgs = 1, .pNewValueArgList = &value});
    graph.enqueue_and_wait();
    expected = expected * 31 + 10 + salt;
  }
  expect_all(graph.read(data), expected);
}

URR_CASE(command_buffer_update_pointer_in_a_struct, match) {
  Graph graph(UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_ARGUMENTS);
  const Usm first = graph.allocate(UR_USM_TYPE_DEVICE, count);
  const Usm second = graph.allocate(UR_USM_TYPE_HOST, count);
  const Kernel add = graph.make_kernel("add_in_struct");
  set_arguments(add, Addition{.amount = 1, .data = first.data()});
  Command command = nullptr;
  graph.append_launch(add, count, &command);
  graph.finalize();
  fill(graph.queue, first, 10);
  graph.enqueue_and_wait();

  const Addition addition{.amount = 2, .data = second.data()};
  const ur_exp_command_buffer_update_value_arg_desc_t value{
      UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_VALUE_ARG_DESC,
      nullptr,
      0,
      sizeof addition,
      nullptr,
      &addition};
  graph.update({.hCommand = command, .numNewValueArgs = 1, .pNewValueArgList = &value});
  std::ranges::fill(second, 20);
  graph.enqueue_and_wait();
  expect_all(second, 22);
  expect_all(graph.read(first), 11);
}

URR_CASE(command_buffer_update_range, match) {
  Graph graph(UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_GLOBAL_WORK_SIZE |
              UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_GLOBAL_WORK_OFFSET |
              UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_LOCAL_WORK_SIZE);
  const Usm data = graph.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel twice = graph.make_kernel("twice");
  set_arguments(twice, data);
  Command command = nullptr;
  graph.append_launch(twice, count, &command);
  graph.finalize();
  fill(graph.queue, data, 1);
  graph.enqueue_and_wait();
  std::size_t offset = 64;
  std::size_t items = 64;
  std::size_t group = 8;
  graph.update({.hCommand = command,
                .pNewGlobalWorkOffset = &offset,
                .pNewGlobalWorkSize = &items,
                .pNewLocalWorkSize = &group});
  graph.enqueue();
  expect_each(graph.read(data), [](Word i) { return i / 64 == 1 ? 4 : 2; });
}

URR_CASE(command_buffer_update_kernel, match) {
  Graph graph(UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_HANDLE |
              UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_ARGUMENTS |
              UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_GLOBAL_WORK_SIZE);
  const Usm data = graph.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel iota = graph.make_kernel("iota");
  const Kernel twice = graph.make_kernel("twice");
  set_arguments(iota, data, 1);
  Command command = nullptr;
  graph.append_launch(iota, count, &command, twice);
  graph.finalize();
  graph.enqueue_and_wait();
  const Word* target = data.data();
  const ur_exp_command_buffer_update_pointer_arg_desc_t pointer{
      UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_UPDATE_POINTER_ARG_DESC, nullptr, 0, nullptr, &target};
  std::size_t items = count;
  graph.update({.hCommand = command,
                .hNewKernel = twice,
                .numNewPointerArgs = 1,
                .pNewPointerArgList = &pointer,
                .pNewGlobalWorkSize = &items});
  graph.enqueue();
  expect_each(graph.read(data), [](Word i) { return 2 * (i + 1); });
}

URR_CASE(command_buffer_update_events, match) {
  const Graph graph(UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_EVENTS);
  require_device(graph.device, UR_DEVICE_INFO_COMMAND_BUFFER_EVENT_SUPPORT_EXP,
                 "events in command buffers");
  const Queue other = graph.make_queue();
  const Usm data = graph.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel twice = graph.make_kernel("twice");
  set_arguments(twice, data);
  const std::size_t offset = 0;
  const std::size_t items = count;
  std::array<Event, 2> filled;
  std::array<Event, 2> doubled;
  Command command = nullptr;
  for (const Word round : {0, 1}) {
    fill(other, data, round + 1, {}, filled[round].out());
    check(urQueueFlush(other));
    if (round == 0) {
      check(urCommandBufferAppendKernelLaunchExp(graph.commands, twice, 1, &offset, &items, nullptr,
                                                 0, nullptr, 0, nullptr, 1, filled[0].list(),
                                                 nullptr, doubled[0].out(), &command));
      graph.finalize();
    } else {
      check(urCommandBufferUpdateWaitEventsExp(command, 1, filled[1].list()));
      check(urCommandBufferUpdateSignalEventExp(command, doubled[1].out()));
    }
    graph.enqueue();
    check(urQueueFlush(graph.queue));
    Words result(count);
    copy(other, result.data(), data.data(), count, {doubled[round]});
    check(urQueueFinish(other));
    expect_all(result, 2 * (round + 1));
    graph.finish();
  }
}

URR_CASE(command_buffer_native_command, unreplayable) {
  const Graph graph;
  do_ordinary_work(graph);
  bool called = false;
  const auto command = [](void* flag) { *static_cast<bool*>(flag) = true; };
  check(urCommandBufferAppendNativeCommandExp(graph.commands, command, &called, nullptr, 0, nullptr,
                                              nullptr));
  graph.finalize();
  graph.enqueue_and_wait();
  expect(called);
}

}  // namespace
}  // namespace urr::programs
