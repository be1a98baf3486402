// What the Level Zero adapter does at a driver's limits. The tags name the stand-in's role.
#include <sys/mman.h>

#include <array>
#include <chrono>
#include <thread>

#include "tests/adapters/fixture.hpp"

using namespace urr::adapters::testing;
using namespace std::chrono_literals;

TEST_CASE_METHOD(Fixture, "times stay right while the device's timers wrap around", "[.usual]") {
  const auto time = [&](ur_event_handle_t event, ur_profiling_info_t which) {
    return get<uint64_t>(urEventGetProfilingInfo, event, which);
  };
  auto* on = make_queue(UR_QUEUE_FLAG_PROFILING_ENABLE);
  auto* add = bind(make_kernel("add"), upload({0}), 1);
  std::array<uint64_t, 3> on_device{};
  std::array<uint64_t, 3> on_host{};
  const auto read_clocks = [&](int i) {
    ok(urDeviceGetGlobalTimestamps(device, &on_device[i], &on_host[i]));
  };

  // One kernel runs for two periods of its timestamps, and the next waits as long.
  read_clocks(0);
  auto* lengthy = close_gate(on);
  auto* late = launch(on, add, 1);
  const std::jthread opener([&] {
    std::this_thread::sleep_for(2s);
    open_gate();
  });
  ok(urQueueFinish(on));
  read_clocks(1);
  // A third is not looked at until the global timer has wrapped too.
  auto* forgotten = launch(on, add, 1);
  std::this_thread::sleep_for(3600ms);
  read_clocks(2);

  constexpr auto start = UR_PROFILING_INFO_COMMAND_START;
  constexpr auto end = UR_PROFILING_INFO_COMMAND_END;
  CHECK(time(lengthy, start) >= on_device[0]);
  CHECK(time(lengthy, start) < on_device[0] + 800'000'000);
  CHECK(time(lengthy, end) > on_device[0] + 1'990'000'000);
  CHECK(time(late, start) >= time(lengthy, end));
  CHECK(time(late, end) <= on_device[1]);
  CHECK(time(forgotten, start) >= on_device[1]);
  CHECK(time(forgotten, end) < on_device[1] + 800'000'000);
  const auto elapsed = [](const auto& clock) { return static_cast<double>(clock[2] - clock[0]); };
  CHECK(std::abs(elapsed(on_device) / elapsed(on_host) - 1) < 0.001);
}

TEST_CASE_METHOD(Fixture, "more commands than a pool has events wait, and run in order",
                 "[.usual]") {
  int* value = upload({0});
  auto* add = bind(make_kernel("add"), value, 3);
  auto* negate = bind(make_kernel("scale"), value, -1);
  // The second round takes the events of the first.
  for (int round = 0; round < 2; ++round) {
    close_gate(queue);
    const size_t one = 1;
    for (int i = 0; i < 601; ++i) {
      ok(urEnqueueKernelLaunch(queue, i % 2 ? negate : add, 1, nullptr, &one, nullptr, 0, nullptr,
                               0, nullptr, nullptr));
    }
    open_gate();
    CHECK(download(value, 1) == Ints{3 + 3 * round});
  }
}

TEST_CASE_METHOD(Fixture, "allocations pass the usual limit, but not the device's memory",
                 "[.usual]") {
  const auto most = get<uint64_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE);
  CHECK(most == get<uint64_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_GLOBAL_MEM_SIZE));
  const int seven = 7;
  for (const auto type : {UR_USM_TYPE_HOST, UR_USM_TYPE_SHARED, UR_USM_TYPE_DEVICE}) {
    int* last = static_cast<int*>(allocate(type, most * 3 / 4)) + most * 3 / 16 - 1;
    ok(urEnqueueUSMFill(queue, last, 4, &seven, 4, 0, nullptr, nullptr));
    launch(queue, bind(make_kernel("add"), last, 1), 1);
    CHECK(download(last, 1) == Ints{8});
  }
  void* memory = nullptr;
  CHECK(urUSMDeviceAlloc(context, device, nullptr, nullptr, most / 2, &memory) ==
        UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
  CHECK(urUSMHostAlloc(context, nullptr, nullptr, most + 1, &memory) ==
        UR_RESULT_ERROR_INVALID_USM_SIZE);
}

TEST_CASE_METHOD(Fixture, "rows are copied whose pitches a region cannot hold", "[.usual]") {
  constexpr size_t room = size_t{32} << 30;
  void* sparse = mmap(nullptr, room, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(sparse != MAP_FAILED);
  for (const size_t pitch : {size_t{768} << 20, (size_t{4} << 30) + 16}) {
    ok(urEnqueueUSMMemcpy2D(queue, true, sparse, pitch, upload({1, 2, 3, 4, 5, 6}), 4, 4, 5, 0,
                            nullptr, nullptr));
    Ints rows(6);
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<int*>(sparse)[i * pitch / 4];
    CHECK(rows == Ints{1, 2, 3, 4, 5, 0});
  }
  munmap(sparse, room);
}

TEST_CASE_METHOD(Fixture, "a launch past the device's limits is refused, not cut short",
                 "[.usual]") {
  int* values = upload({0, 0, 0, 0});
  auto* kernel = bind(make_kernel("add"), values, 1);
  const auto run = [&](size_t offset, size_t global, size_t local) {
    return urEnqueueKernelLaunch(queue, kernel, 1, &offset, &global, &local, 0, nullptr, 0, nullptr,
                                 nullptr);
  };
  constexpr size_t past_32_bits = size_t{1} << 32;
  CHECK(run(0, 3, 2) == UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE);
  CHECK(run(0, past_32_bits + 1, 1) == UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION);
  CHECK(run(past_32_bits, 1, 1) == UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
  ok(run(3, 1, 1));
  ok(run(0, 1, 1));
  CHECK(download(values, 4) == Ints{1, 0, 0, 1});

  const size_t global = past_32_bits + 1;
  size_t local = 0;
  ok(urKernelGetSuggestedLocalWorkSize(kernel, queue, 1, &global, &global, &local));
  CHECK(local == 641);

  kernel = make_kernel("reverse_groups");
  const auto room = get<uint64_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_LOCAL_MEM_SIZE);
  ok(urKernelSetArgPointer(kernel, 0, nullptr, values));
  ok(urKernelSetArgLocal(kernel, 1, room, nullptr));
  ok(urKernelSetArgLocal(kernel, 2, 4, nullptr));
  ok(urKernelSetArgValue(kernel, 3, 4, nullptr, &local));
  CHECK(run(0, 1, 1) == UR_RESULT_ERROR_OUT_OF_RESOURCES);
}

TEST_CASE_METHOD(Fixture, "modules that differ in a constant of one id are not linked",
                 "[.usual]") {
  const std::array objects{make_program("kernels"), make_program("kernels")};
  const int value = 42;
  const ur_specialization_constant_info_t constant{7, sizeof value, &value};
  ok(urProgramSetSpecializationConstants(objects[0], 1, &constant));
  ur_program_handle_t linked = nullptr;
  CHECK(urProgramLink(context, 2, objects.data(), "", &linked) ==
        UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
  CHECK(last_error().ends_with("constant 7"));
}

TEST_CASE_METHOD(Fixture, "a function that stays undefined fails the build, and the log names it",
                 "[.unvalidated]") {
  auto* program = make_program("caller");
  CHECK(urProgramBuild(context, program, "") == UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE);
  CHECK(last_error().starts_with("zeModuleDynamicLink"));
  CHECK(
      get_text(urProgramGetBuildInfo, program, device, UR_PROGRAM_BUILD_INFO_LOG).find("triple") !=
      std::string::npos);
}

TEST_CASE_METHOD(Fixture, "a failed build has the driver's log", "[.unvalidated]") {
  auto* program = make_program("kernels");
  CHECK(urProgramBuild(context, program, "-no-such-option") ==
        UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE);
  CHECK(last_error().find("-no-such-option") != std::string::npos);
}

TEST_CASE_METHOD(Fixture, "what needs an extension is refused by name, and the rest runs",
                 "[.old]") {
  int* values = upload({0, 0});
  auto* kernel = bind(make_kernel("add"), values, 1);
  const size_t one = 1;
  CHECK(urEnqueueKernelLaunch(queue, kernel, 1, &one, &one, nullptr, 0, nullptr, 0, nullptr,
                              nullptr) == UR_RESULT_ERROR_UNSUPPORTED_FEATURE);
  CHECK(last_error().find("global offset") != std::string::npos);
  launch(queue, kernel, 1);
  CHECK(download(values, 2) == Ints{1, 0});

  const std::array objects{make_program("caller"), make_program("callee")};
  ur_program_handle_t linked = nullptr;
  CHECK(urProgramLink(context, 2, objects.data(), "", &linked) ==
        UR_RESULT_ERROR_UNSUPPORTED_FEATURE);

  const auto most = get<uint64_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE);
  allocate(UR_USM_TYPE_DEVICE, most);
  void* memory = nullptr;
  CHECK(urUSMHostAlloc(context, nullptr, nullptr, most + 1, &memory) ==
        UR_RESULT_ERROR_INVALID_USM_SIZE);
  CHECK(get<size_t>(urDeviceGetInfo, device, UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION) == 80);
}
