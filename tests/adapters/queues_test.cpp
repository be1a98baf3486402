// Queues, events, clocks and command buffers.
#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "tests/adapters/fixture.hpp"

using namespace urr::adapters;
using namespace urr::adapters::testing;
using namespace std::chrono_literals;

namespace {

bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!holds() && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
  return holds();
}

}  // namespace

TEST_CASE_METHOD(Fixture,
                 "global timestamps are non-zero and never go back, and each is optional") {
  uint64_t last_device = 0;
  uint64_t last_host = 0;
  for (int i = 0; i < 20; ++i) {
    uint64_t on_device = 0;
    uint64_t on_host = 0;
    ok(urDeviceGetGlobalTimestamps(device, &on_device, nullptr));
    ok(urDeviceGetGlobalTimestamps(device, nullptr, &on_host));
    CHECK(on_device > last_device);
    CHECK(on_host > last_host);
    last_device = on_device;
    last_host = on_host;
    std::this_thread::sleep_for(100us);
  }
  ok(urDeviceGetGlobalTimestamps(device, nullptr, nullptr));
  CHECK(urDeviceGetGlobalTimestamps(nullptr, &last_device, &last_host) ==
        UR_RESULT_ERROR_INVALID_NULL_HANDLE);
}

TEST_CASE_METHOD(Fixture, "a queue turns empty after a flush alone") {
  for (const ur_queue_flags_t flags : {0U, out_of_order}) {
    auto* on = make_queue(flags);
    const auto empty = [&] {
      ur_bool_t answer = false;
      return urQueueGetInfo(on, UR_QUEUE_INFO_EMPTY, 1, &answer, nullptr) == UR_RESULT_SUCCESS &&
             answer;
    };
    CHECK(empty());
    int* values = upload(Ints(20, 0), UR_USM_TYPE_HOST);
    auto* kernel = make_kernel("add");
    close_gate(on);
    const size_t one = 1;
    for (int i = 0; i < 20; ++i) {
      ok(urEnqueueKernelLaunch(on, bind(kernel, values + i, i), 1, nullptr, &one, nullptr, 0,
                               nullptr, 0, nullptr, nullptr));
    }
    ok(urQueueFlush(on));
    CHECK_FALSE(empty());
    open_gate();
    REQUIRE(eventually(empty));
    CHECK(Ints(values, values + 20) == counting(20));
  }
}

TEST_CASE_METHOD(Fixture, "a command waits for its events, across queues too") {
  auto* first = make_queue(out_of_order);
  auto* second = make_queue(out_of_order);
  int* value = upload({1});
  auto* add = bind(make_kernel("add"), value, 1);
  auto* scale = bind(make_kernel("scale"), value, 2);

  auto* last = close_gate(first);
  for (int i = 0; i < 10; ++i) {
    last = launch(i % 3 ? first : second, add, 1, {last});
    last = launch(second, scale, 1, {last});
  }
  std::this_thread::sleep_for(20ms);
  CHECK_FALSE(is_complete(last));
  open_gate();
  ok(urEventWait(1, &last));
  CHECK(is_complete(last));
  CHECK(download(value, 1) == Ints{3070});
  CHECK(urEnqueueEventsWait(first, 1, nullptr, nullptr) == UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST);
}

TEST_CASE_METHOD(Fixture,
                 "a marker waits for all earlier commands, and a barrier also holds later ones") {
  auto* on = make_queue(out_of_order);
  int* values = upload(Ints(24, 1));
  auto* add = make_kernel("add");
  auto* scale = make_kernel("scale");
  close_gate(on);
  for (int i = 0; i < 24; i += 2) launch(on, bind(add, values + i, 1), 2);
  ur_event_handle_t marker = nullptr;
  ok(urEnqueueEventsWait(on, 0, nullptr, &marker));
  ok(urEnqueueEventsWaitWithBarrier(on, 0, nullptr, nullptr));
  std::vector<ur_event_handle_t> held{own(marker, urEventRelease)};
  for (int i = 0; i < 24; i += 2) held.push_back(launch(on, bind(scale, values + 22 - i, 5), 2));

  std::this_thread::sleep_for(20ms);
  for (auto* event : held) CHECK_FALSE(is_complete(event));
  open_gate();
  ok(urQueueFinish(on));
  CHECK(download(values, 24) == Ints(24, 10));
}

TEST_CASE_METHOD(Fixture, "an out-of-order queue puts no command behind its only unfinished one") {
  // A GPU's streams may share an engine, and Intel's CPU runtime may have one worker.
  auto* platform = get<ur_platform_handle_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_PLATFORM);
  if (!get_text(urPlatformGetInfo, platform, UR_PLATFORM_INFO_NAME).starts_with("Portable") ||
      get<uint32_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_MAX_COMPUTE_UNITS) < 2) {
    SKIP("only PoCL on two cores is sure to run two streams side by side");
  }
  auto* on = make_queue(out_of_order);
  int* value = upload({0}, UR_USM_TYPE_HOST);
  close_gate(on);
  for (int i = 0; i < 20; ++i) {
    ur_event_handle_t event = nullptr;
    ok(urEnqueueUSMFill(on, value, sizeof i, &i, sizeof i, 0, nullptr, &event));
    own(event, urEventRelease);
    REQUIRE(eventually([&] { return is_complete(event); }));
  }
  CHECK(*value == 19);
}

TEST_CASE_METHOD(Fixture, "a context lasts until the commands of its released queues have ended") {
  ur_context_handle_t brief = nullptr;
  ur_queue_handle_t on = nullptr;
  ur_mem_handle_t buffer = nullptr;
  Ints values(1 << 21);
  const size_t size = values.size() * sizeof(int);
  const int seven = 7;
  ok(urContextCreate(1, &device, nullptr, &brief));
  ok(urQueueCreate(brief, device, nullptr, &on));
  ok(urMemBufferCreate(brief, UR_MEM_FLAG_READ_WRITE, size, nullptr, &buffer));
  ok(urEnqueueMemBufferFill(on, buffer, &seven, 4, 0, size, 0, nullptr, nullptr));
  ok(urEnqueueMemBufferRead(on, buffer, false, 0, size, values.data(), 0, nullptr, nullptr));
  ok(urQueueRelease(on));
  ok(urMemRelease(buffer));
  ok(urContextRelease(brief));
  CHECK((values == Ints(values.size(), 7)));
}

TEST_CASE_METHOD(Fixture,
                 "what is released while a command needs it lasts until the command ends") {
  int* result = upload({0, 0}, UR_USM_TYPE_HOST);
  ur_queue_handle_t on = nullptr;
  ur_mem_handle_t buffer = nullptr;
  ur_kernel_handle_t kernel = nullptr;
  ok(urQueueCreate(context, device, nullptr, &on));
  ok(urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE, 8, nullptr, &buffer));
  auto* program =
      get<ur_program_handle_t>(urKernelGetInfo, make_kernel("add"), UR_KERNEL_INFO_PROGRAM);
  ok(urKernelCreate(program, "add", &kernel));
  ok(urKernelSetArgMemObj(bind(kernel, nullptr, 4), 0, nullptr, buffer));

  auto* gate = close_gate(queue);
  const int three = 3;
  const size_t two = 2;
  ok(urEnqueueMemBufferFill(on, buffer, &three, 4, 0, 8, 1, &gate, nullptr));
  ok(urEnqueueKernelLaunch(on, kernel, 1, nullptr, &two, nullptr, 0, nullptr, 0, nullptr, nullptr));
  ok(urEnqueueMemBufferRead(on, buffer, false, 0, 8, result, 0, nullptr, nullptr));
  ok(urKernelRelease(kernel));
  ok(urQueueRelease(on));
  ok(urMemRelease(buffer));
  open_gate();

  CHECK(eventually([&] { return std::atomic_ref(result[1]) == 7; }));
}

TEST_CASE_METHOD(Fixture, "an event's callback runs once the command has ended") {
  static std::atomic<bool> called = false;
  const auto callback = [](ur_event_handle_t, ur_execution_info_t, void*) { called = true; };
  ok(urEventSetCallback(close_gate(queue), UR_EXECUTION_INFO_COMPLETE, callback, nullptr));
  std::this_thread::sleep_for(20ms);
  CHECK_FALSE(called);
  open_gate();
  CHECK(eventually([] { return called.load(); }));
}

TEST_CASE_METHOD(Fixture, "profiling times are in order and on the device's global clock") {
  const auto time = [&](ur_event_handle_t event, ur_profiling_info_t which) {
    return get<uint64_t>(urEventGetProfilingInfo, event, which);
  };
  for (const ur_queue_flags_t flags : {0U, out_of_order}) {
    uint64_t before = 0;
    uint64_t after = 0;
    ok(urDeviceGetGlobalTimestamps(device, &before, nullptr));
    auto* event = close_gate(make_queue(flags | UR_QUEUE_FLAG_PROFILING_ENABLE));
    std::this_thread::sleep_for(5ms);
    open_gate();
    ok(urEventWait(1, &event));
    ok(urDeviceGetGlobalTimestamps(device, &after, nullptr));
    CHECK(before <= time(event, UR_PROFILING_INFO_COMMAND_QUEUED));
    CHECK(time(event, UR_PROFILING_INFO_COMMAND_QUEUED) <=
          time(event, UR_PROFILING_INFO_COMMAND_SUBMIT));
    CHECK(time(event, UR_PROFILING_INFO_COMMAND_SUBMIT) <=
          time(event, UR_PROFILING_INFO_COMMAND_START));
    CHECK(time(event, UR_PROFILING_INFO_COMMAND_START) <
          time(event, UR_PROFILING_INFO_COMMAND_END));
    CHECK(time(event, UR_PROFILING_INFO_COMMAND_END) > before + 4'000'000);
    CHECK(time(event, UR_PROFILING_INFO_COMMAND_END) <= after);
  }
}

TEST_CASE_METHOD(Fixture, "a queue without profiling times its timestamps and nothing else") {
  std::array<ur_event_handle_t, 2> stamps{};
  ok(urEnqueueTimestampRecordingExp(queue, true, 0, nullptr, &stamps[0]));
  auto* gate = close_gate(queue);
  ok(urEnqueueTimestampRecordingExp(queue, false, 0, nullptr, &stamps[1]));
  std::this_thread::sleep_for(5ms);
  open_gate();
  ok(urQueueFinish(queue));
  const auto end = [&](ur_event_handle_t event) {
    return get<uint64_t>(urEventGetProfilingInfo, own(event, urEventRelease),
                         UR_PROFILING_INFO_COMMAND_END);
  };
  CHECK(end(stamps[1]) > end(stamps[0]) + 4'000'000);
  size_t size = 0;
  CHECK(urEventGetProfilingInfo(gate, UR_PROFILING_INFO_COMMAND_END, 0, nullptr, &size) ==
        UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE);
}

TEST_CASE_METHOD(Fixture, "threads share a context and a queue") {
  constexpr int rounds = 100;
  auto* on = make_queue(out_of_order);
  std::vector<ur_kernel_handle_t> kernels(4);
  for (auto*& kernel : kernels) kernel = bind(make_kernel("add"), nullptr, 1);
  std::atomic<int> right = 0;
  const auto work = [&](ur_kernel_handle_t kernel) {
    for (int round = 0; round < rounds; ++round) {
      ur_mem_handle_t buffer = nullptr;
      std::array<ur_event_handle_t, 2> events{};
      const size_t one = 1;
      int value = -1;
      urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE, 4, nullptr, &buffer);
      urEnqueueMemBufferFill(on, buffer, &round, 4, 0, 4, 0, nullptr, &events[0]);
      urKernelSetArgMemObj(kernel, 0, nullptr, buffer);
      urEnqueueKernelLaunch(on, kernel, 1, nullptr, &one, nullptr, 0, nullptr, 1, &events[0],
                            &events[1]);
      if (round % 10 == 0) urEnqueueEventsWaitWithBarrier(on, 0, nullptr, nullptr);
      urEnqueueMemBufferRead(on, buffer, true, 0, 4, &value, 1, &events[1], nullptr);
      if (round % 25 == 0) urQueueFinish(on);
      for (auto* event : events) urEventRelease(event);
      urMemRelease(buffer);
      right += value == round + 1;
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(kernels.size());
  for (auto* kernel : kernels) threads.emplace_back(work, kernel);
  threads.clear();
  CHECK(right == 4 * rounds);
}

namespace {

struct WithCommandBuffer : Fixture {
  WithCommandBuffer() {
    const ur_exp_command_buffer_desc_t updatable{UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC, nullptr,
                                                 true};
    ok(urCommandBufferCreateExp(context, device, &updatable, &commands));
    own(commands, urCommandBufferReleaseExp);
  }

  /// Calls an append function, so that the command follows the one before.
  template <class Append, class... Arguments>
  ur_exp_command_buffer_command_handle_t then(Append append, Arguments... arguments) {
    const auto previous = last;
    ur_exp_command_buffer_command_handle_t command = nullptr;
    ok(append(commands, arguments..., started ? 1 : 0, started ? &previous : nullptr, 0, nullptr,
              &last, nullptr, &command));
    started = true;
    return command;
  }

  void run(ur_queue_handle_t on) {
    ok(urEnqueueCommandBufferExp(on, commands, 0, nullptr, nullptr));
  }

  ur_exp_command_buffer_handle_t commands = nullptr;
  ur_exp_command_buffer_sync_point_t last = 0;
  bool started = false;
};

}  // namespace

TEST_CASE_METHOD(WithCommandBuffer,
                 "a command buffer runs every kind of command, each time it is enqueued") {
  auto* first = make_buffer(Ints(8, 0));
  auto* second = make_buffer(Ints(8, 0));
  int* usm = upload(Ints(8, 0), UR_USM_TYPE_SHARED);
  Ints input{1, 2};
  Ints corner(2);
  int pattern = 9;
  const size_t eight = 8;
  const ur_rect_region_t column{4, 2, 1};
  const ur_rect_offset_t origin{};

  then(urCommandBufferAppendMemBufferFillExp, first, &pattern, 4, 0, 32);
  then(urCommandBufferAppendMemBufferWriteExp, first, 0, 8, input.data());
  then(urCommandBufferAppendMemBufferWriteRectExp, first, ur_rect_offset_t{12}, origin, column, 16,
       0, 0, 0, input.data());
  then(urCommandBufferAppendMemBufferCopyExp, first, second, 0, 0, 32);
  then(urCommandBufferAppendMemBufferCopyRectExp, first, second, origin, ur_rect_offset_t{8},
       column, 4, 0, 16, 0);
  then(urCommandBufferAppendMemBufferReadExp, second, 0, 32, usm);
  then(urCommandBufferAppendMemBufferReadRectExp, second, ur_rect_offset_t{8}, origin, column, 16,
       0, 0, 0, corner.data());
  then(urCommandBufferAppendUSMAdviseExp, usm, 32, UR_USM_ADVICE_FLAG_DEFAULT);
  then(urCommandBufferAppendUSMPrefetchExp, usm, 32, 0);
  pattern = 5;
  then(urCommandBufferAppendUSMFillExp, usm + 4, &pattern, 4, 4);
  then(urCommandBufferAppendUSMMemcpyExp, usm + 5, usm, 4);
  auto* kernel = bind(make_kernel("scale"), usm, 10);
  then(urCommandBufferAppendKernelLaunchExp, kernel, 1, nullptr, &eight, nullptr, 0, nullptr);
  bind(kernel, nullptr, 0);
  pattern = 0;

  CHECK(urEnqueueCommandBufferExp(queue, commands, 0, nullptr, nullptr) ==
        UR_RESULT_ERROR_INVALID_OPERATION);
  ok(urCommandBufferFinalizeExp(commands));
  CHECK(download(usm, 8) == Ints(8, 0));
  run(queue);
  CHECK(download(usm, 8) == Ints{10, 20, 10, 10, 50, 10, 20, 20});
  input[0] = 3;
  run(queue);
  CHECK(download(usm, 8) == Ints{30, 20, 30, 30, 50, 30, 20, 20});
  CHECK(corner == input);
}

TEST_CASE_METHOD(WithCommandBuffer,
                 "an update changes a launch's arguments, range and kernel, or nothing") {
  int* first = upload(Ints(4, 0));
  int* second = upload(Ints(4, 1));
  auto* buffer = make_buffer(Ints(4, 2));
  auto* scale = make_kernel("scale");
  size_t global = 4;
  auto* command = then(urCommandBufferAppendKernelLaunchExp, bind(make_kernel("add"), first, 1), 1,
                       nullptr, &global, nullptr, 1, &scale);
  ok(urCommandBufferFinalizeExp(commands));
  auto* on = make_queue(out_of_order);
  for (int i = 0; i < 30; ++i) run(on);

  const int seven = 7;
  size_t offset = 1;
  global = 2;
  const ur_exp_command_buffer_update_pointer_arg_desc_t pointer{.argIndex = 0,
                                                                .pNewPointerArg = &second};
  const ur_exp_command_buffer_update_memobj_arg_desc_t memory{.argIndex = 0,
                                                              .hNewMemObjArg = buffer};
  const ur_exp_command_buffer_update_value_arg_desc_t value{
      .argIndex = 1, .argSize = 4, .pNewValueArg = &seven};
  const auto update = [&](const ur_exp_command_buffer_update_kernel_launch_desc_t& change) {
    return urCommandBufferUpdateKernelLaunchExp(commands, 1, &change);
  };
  ok(update({.hCommand = command,
             .numNewPointerArgs = 1,
             .newWorkDim = 1,
             .pNewPointerArgList = &pointer,
             .pNewGlobalWorkOffset = &offset,
             .pNewGlobalWorkSize = &global}));
  CHECK(update({.hCommand = command, .hNewKernel = make_kernel("follow"), .newWorkDim = 1}) ==
        UR_RESULT_ERROR_INVALID_VALUE);
  CHECK(update({.hCommand = command, .hNewKernel = scale, .newWorkDim = 1}) ==
        UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
  run(on);
  ok(update({.hCommand = command,
             .hNewKernel = scale,
             .numNewMemObjArgs = 1,
             .numNewValueArgs = 1,
             .newWorkDim = 1,
             .pNewMemObjArgList = &memory,
             .pNewValueArgList = &value}));
  run(on);

  ok(urQueueFinish(on));
  CHECK(download(first, 4) == Ints(4, 30));
  CHECK(download(second, 4) == Ints{1, 2, 2, 1});
  CHECK(read(buffer) == Ints{2, 14, 14, 2});
}
