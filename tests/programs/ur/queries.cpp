// Calls that compute nothing: queries, reference counts, callbacks, and calls that fail.
#include <algorithm>
#include <array>
#include <limits>

#include "tests/programs/ur/common.hpp"

namespace urr::programs {
namespace {

using LoaderConfig = Owned<ur_loader_config_handle_t, urLoaderConfigRelease>;

/// Asks for the size and then the value of every property up to `last`.
template <typename Name, typename Function, typename... Handles>
void ask_everything(Name last, Function function, const Handles&... handles) {
  int answered = 0;
  for (int number = 0; number <= static_cast<int>(last); ++number) {
    const auto name = static_cast<Name>(number);
    std::size_t size = 0;
    if (function(handles..., name, 0, nullptr, &size) != UR_RESULT_SUCCESS || size == 0) continue;
    std::vector<std::byte> answer(size);
    if (function(handles..., name, size, answer.data(), nullptr) == UR_RESULT_SUCCESS) ++answered;
  }
  expect(answered > 0);
}

URR_CASE(every_query, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_SHARED, count);
  const Mem buffer = session.make_buffer(count);
  const Kernel iota = session.make_kernel("iota");
  set_arguments(iota, data, 1);
  Event event;
  launch(session.queue, iota, count, {}, event.out());
  session.finish();

  ask_everything(UR_ADAPTER_INFO_VERSION, urAdapterGetInfo, session.adapter);
  ask_everything(UR_PLATFORM_INFO_ADAPTER, urPlatformGetInfo, session.platform);
  ask_everything(UR_DEVICE_INFO_NODE_MASK, urDeviceGetInfo, session.device);
  ask_everything(UR_CONTEXT_INFO_USM_FILL2D_SUPPORT, urContextGetInfo, session.context);
  ask_everything(UR_QUEUE_INFO_EMPTY, urQueueGetInfo, session.queue);
  ask_everything(UR_EVENT_INFO_REFERENCE_COUNT, urEventGetInfo, event);
  ask_everything(UR_MEM_INFO_REFERENCE_COUNT, urMemGetInfo, buffer);
  ask_everything(UR_USM_ALLOC_INFO_POOL, urUSMGetMemAllocInfo, session.context, data.data());
  // The next property, the binaries, takes pointers as input.
  ask_everything(UR_PROGRAM_INFO_BINARY_SIZES, urProgramGetInfo, session.program);
  ask_everything(UR_PROGRAM_BUILD_INFO_BINARY_TYPE, urProgramGetBuildInfo, session.program,
                 session.device);
  ask_everything(UR_KERNEL_INFO_SPILL_MEM_SIZE, urKernelGetInfo, iota);
  ask_everything(UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE, urKernelGetGroupInfo,
                 iota, session.device);
  ask_everything(UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL, urKernelGetSubGroupInfo, iota,
                 session.device);

  ur_api_version_t version = UR_API_VERSION_CURRENT;
  check(urPlatformGetApiVersion(session.platform, &version));
  std::uint32_t number = 0;
  check(urDeviceGet(session.platform, UR_DEVICE_TYPE_ALL, 0, nullptr, &number));
  std::vector<ur_device_handle_t> devices(number);
  check(urDeviceGet(session.platform, UR_DEVICE_TYPE_ALL, number, devices.data(), nullptr));
  const std::array<ur_device_binary_t, 2> binaries{
      {{UR_STRUCTURE_TYPE_DEVICE_BINARY, nullptr, UR_DEVICE_BINARY_TARGET_SPIRV64_FPGA},
       {UR_STRUCTURE_TYPE_DEVICE_BINARY, nullptr, UR_DEVICE_BINARY_TARGET_SPIRV64}}};
  check(urDeviceSelectBinary(session.device, binaries.data(), binaries.size(), &number));
  expect_value(number, 1);
  std::uint64_t device_time = 0;
  std::uint64_t host_time = 0;
  check(urDeviceGetGlobalTimestamps(session.device, &device_time, &host_time));
  expect_each(data, [](Word i) { return i + 1; });
}

URR_CASE(suggested_work_group_size, match) {
  const Session session;
  const Usm data = session.allocate(UR_USM_TYPE_DEVICE, count);
  const Kernel iota = session.make_kernel("iota");
  set_arguments(iota, data, 1);
  const std::size_t offset = 0;
  const std::size_t items = count;
  std::size_t group = 0;
  check(urKernelGetSuggestedLocalWorkSize(iota, session.queue, 1, &offset, &items, &group));
  check(urEnqueueKernelLaunch(session.queue, iota, 1, &offset, &items, &group, 0, nullptr, 0,
                              nullptr, nullptr));
  expect_each(session.read(data), [](Word i) { return i + 1; });
}

/// Calls that a program may try, and does without where they fail.
URR_CASE(optional_calls, match) {
  const Session session;
  const Kernel twice = session.make_kernel("twice");
  const ur_kernel_cache_config_t cache = UR_KERNEL_CACHE_CONFIG_DEFAULT;
  urKernelSetExecInfo(twice, UR_KERNEL_EXEC_INFO_CACHE_CONFIG, sizeof cache, nullptr, &cache);
  const Word value = 1;
  const ur_specialization_constant_info_t constant{1, sizeof value, &value};
  urKernelSetSpecializationConstants(twice, 1, &constant);
  const std::size_t group = 16;
  std::uint32_t groups = 0;
  urKernelSuggestMaxCooperativeGroupCount(twice, session.device, 1, &group, 0, &groups);
  void* function = nullptr;
  urProgramGetFunctionPointer(session.device, session.program, "twice", &function);
  std::size_t granularity = 0;
  urVirtualMemGranularityGetInfo(session.context, session.device, bytes,
                                 UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM, sizeof granularity,
                                 &granularity, nullptr);
  urContextSetExtendedDeleter(session.context, [](void*) {}, nullptr);
  do_ordinary_work(session);
}

URR_CASE(reference_counts, match) {
  const Session session;
  const Mem buffer = session.make_buffer(count);
  const Kernel iota = session.make_kernel("iota");
  set_arguments(iota, buffer, 1);
  Event event;
  launch(session.queue, iota, count, {}, event.out());
  const auto borrow = [](auto retain, auto release, const auto& handle) {
    check(retain(handle));
    check(release(handle));
  };
  borrow(urAdapterRetain, urAdapterRelease, session.adapter);
  borrow(urDeviceRetain, urDeviceRelease, session.device);
  borrow(urContextRetain, urContextRelease, session.context);
  borrow(urQueueRetain, urQueueRelease, session.queue);
  borrow(urProgramRetain, urProgramRelease, session.program);
  borrow(urKernelRetain, urKernelRelease, iota);
  borrow(urMemRetain, urMemRelease, buffer);
  borrow(urEventRetain, urEventRelease, event);
  check(urEventWait(1, event.list()));

  // Handles that come from queries serve like the ones that were created.
  auto* queue = query<ur_queue_handle_t>(urEventGetInfo, event, UR_EVENT_INFO_COMMAND_QUEUE);
  auto* program = query<ur_program_handle_t>(urKernelGetInfo, iota, UR_KERNEL_INFO_PROGRAM);
  const Kernel twice = session.make_kernel("twice", program);
  set_arguments(twice, buffer);
  launch(queue, twice, count);
  expect_each(session.read(buffer, count), [](Word i) { return 2 * (i + 1); });
}

URR_CASE(loader_configuration_and_logging, match) {
  LoaderConfig config;
  check(urLoaderConfigCreate(config.out()));
  check(urLoaderConfigRetain(config));
  check(urLoaderConfigRelease(config));
  ask_everything(UR_LOADER_CONFIG_INFO_REFERENCE_COUNT, urLoaderConfigGetInfo, config);
  check(urLoaderConfigSetMockingEnabled(config, 0));
  check(urLoaderConfigSetCodeLocationCallback(
      config, [](void*) { return ur_code_location_t{"function", "file.cpp", 1, 2}; }, nullptr));

  const Session session(config);
  check(urAdapterSetLoggerCallback(
      session.adapter, [](ur_logger_level_t, const char*, void*) {}, nullptr,
      UR_LOGGER_LEVEL_ERROR));
  check(urAdapterSetLoggerCallbackLevel(session.adapter, UR_LOGGER_LEVEL_QUIET));
  const char* message = nullptr;
  std::int32_t error = 0;
  check(urAdapterGetLastError(session.adapter, &message, &error));
  do_ordinary_work(session);
}

void expect_failure(ur_result_t result,
                    std::source_location where = std::source_location::current()) {
  expect(result != UR_RESULT_SUCCESS, where);
  std::printf("error %d\n", static_cast<int>(result));
}

URR_CASE(calls_that_the_driver_rejects, match) {
  const Session session;
  const Mem buffer = session.make_buffer(count);
  const Kernel iota = session.make_kernel("iota");
  Words words(count);
  // A failed call leaves its outputs as they were, which may be anything.
  auto* kernel = reinterpret_cast<ur_kernel_handle_t>(0x10);
  auto* event = reinterpret_cast<ur_event_handle_t>(0x10);
  void* memory = nullptr;
  const std::size_t items = count;
  const std::size_t uneven = count + 1;
  const std::size_t huge = std::numeric_limits<std::size_t>::max() / 4;
  std::uint8_t small = 0;

  expect_failure(urKernelCreate(session.program, "missing", &kernel));
  expect_failure(
      urUSMDeviceAlloc(session.context, session.device, nullptr, nullptr, huge, &memory));
  expect_failure(urDeviceGetInfo(session.device, UR_DEVICE_INFO_NAME, 1, &small, nullptr));
  expect_failure(urDeviceGetInfo(session.device, UR_DEVICE_INFO_FORCE_UINT32, 1, &small, nullptr));
  expect_failure(urEnqueueKernelLaunch(session.queue, iota, 1, nullptr, &items, nullptr, 0, nullptr,
                                       0, nullptr, &event));
  set_arguments(iota, buffer, 1);
  expect_failure(urKernelSetArgValue(iota, 9, sizeof small, nullptr, &small));
  expect_failure(urKernelSetArgValue(iota, 1, sizeof huge, nullptr, &huge));
  expect_failure(urEnqueueKernelLaunch(session.queue, iota, 1, nullptr, &uneven, &huge, 0, nullptr,
                                       0, nullptr, &event));
  // The sizes are far beyond the host memory, which a failed call never touches.
  expect_failure(urEnqueueMemBufferWrite(session.queue, buffer, true, 0, 1U << 30, words.data(), 0,
                                         nullptr, &event));
  expect_failure(urEnqueueMemBufferRead(session.queue, buffer, true, bytes, 1U << 30, words.data(),
                                        0, nullptr, &event));
  launch(session.queue, iota, count);
  expect_each(session.read(buffer, count), [](Word i) { return i + 1; });
}

URR_CASE(null_arguments_and_invalid_enumerations, match) {
  // Without this layer, the loader itself would follow a null handle.
  LoaderConfig config;
  check(urLoaderConfigCreate(config.out()));
  check(urLoaderConfigEnableLayer(config, "UR_LAYER_PARAMETER_VALIDATION"));
  const Session session(config);
  const auto& context = session.context;
  const auto& queue = session.queue;
  const Usm data = session.allocate(UR_USM_TYPE_SHARED, count);
  const Mem buffer = session.make_buffer(count);
  const Kernel iota = session.make_kernel("iota");
  set_arguments(iota, data, 1);
  const std::size_t items = count;
  Word word = 0;
  void* memory = nullptr;
  Context no_context;
  Kernel no_kernel;
  Mem no_mem;
  Program no_program;
  Queue no_queue;
  Sampler no_sampler;

  expect_failure(urContextCreate(1, nullptr, nullptr, no_context.out()));
  expect_failure(urContextRetain(nullptr));
  expect_failure(urQueueCreate(nullptr, session.device, nullptr, no_queue.out()));
  expect_failure(urQueueCreate(context, session.device, nullptr, nullptr));
  expect_failure(urQueueFinish(nullptr));
  expect_failure(urQueueRelease(nullptr));
  expect_failure(urQueueGetInfo(queue, UR_QUEUE_INFO_EMPTY, 1, nullptr, nullptr));
  expect_failure(urEventWait(1, nullptr));
  expect_failure(urEventRelease(nullptr));
  expect_failure(urUSMSharedAlloc(nullptr, session.device, nullptr, nullptr, bytes, &memory));
  expect_failure(urUSMHostAlloc(context, nullptr, nullptr, bytes, nullptr));
  expect_failure(urUSMDeviceAlloc(context, session.device, nullptr, nullptr, 0, &memory));
  expect_failure(urUSMFree(context, nullptr));
  expect_failure(urUSMFree(nullptr, data.data()));
  expect_failure(
      urMemBufferCreate(context, UR_MEM_FLAG_USE_HOST_POINTER, bytes, nullptr, no_mem.out()));
  expect_failure(urMemBufferPartition(buffer, UR_MEM_FLAG_READ_WRITE, UR_BUFFER_CREATE_TYPE_REGION,
                                      nullptr, no_mem.out()));
  expect_failure(
      urMemImageCreate(context, UR_MEM_FLAG_READ_WRITE, nullptr, nullptr, nullptr, no_mem.out()));
  expect_failure(urSamplerCreate(context, nullptr, no_sampler.out()));
  expect_failure(urProgramCreateWithIL(context, nullptr, 100, nullptr, no_program.out()));
  expect_failure(
      urProgramCreateWithBinary(context, 1, nullptr, nullptr, nullptr, nullptr, no_program.out()));
  expect_failure(urProgramLink(context, 2, nullptr, nullptr, no_program.out()));
  expect_failure(urProgramSetSpecializationConstants(session.program, 1, nullptr));
  expect_failure(urKernelCreate(session.program, nullptr, no_kernel.out()));
  expect_failure(urKernelSetArgValue(iota, 1, sizeof word, nullptr, nullptr));
  expect_failure(urKernelSetArgPointer(nullptr, 0, nullptr, data.data()));
  expect_failure(urEnqueueKernelLaunch(nullptr, iota, 1, nullptr, &items, nullptr, 0, nullptr, 0,
                                       nullptr, nullptr));
  expect_failure(urEnqueueKernelLaunch(queue, nullptr, 1, nullptr, &items, nullptr, 0, nullptr, 0,
                                       nullptr, nullptr));
  expect_failure(urEnqueueKernelLaunch(queue, iota, 1, nullptr, nullptr, nullptr, 0, nullptr, 0,
                                       nullptr, nullptr));
  expect_failure(urEnqueueKernelLaunch(queue, iota, 1, nullptr, &items, nullptr, 0, nullptr, 3,
                                       nullptr, nullptr));
  expect_failure(urEnqueueEventsWait(queue, 1, Event().list(), nullptr));
  expect_failure(urEnqueueUSMMemcpy(queue, true, data.data(), nullptr, bytes, 0, nullptr, nullptr));
  expect_failure(urEnqueueUSMMemcpy(queue, true, nullptr, data.data(), bytes, 0, nullptr, nullptr));
  expect_failure(urEnqueueUSMFill(queue, data.data(), 4, nullptr, bytes, 0, nullptr, nullptr));
  expect_failure(urEnqueueUSMFill(queue, data.data(), 0, &word, bytes, 0, nullptr, nullptr));
  expect_failure(
      urEnqueueMemBufferWrite(queue, buffer, true, 0, bytes, nullptr, 0, nullptr, nullptr));
  expect_failure(urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_READ, 0, bytes, 0, nullptr,
                                       nullptr, nullptr));
  expect_failure(urEnqueueMemUnmap(queue, buffer, nullptr, 0, nullptr, nullptr));

  expect_failure(urDeviceGet(session.platform, UR_DEVICE_TYPE_FORCE_UINT32, 0, nullptr, &word));
  expect_failure(urQueueGetInfo(queue, UR_QUEUE_INFO_FORCE_UINT32, sizeof word, &word, nullptr));
  expect_failure(
      urMemBufferCreate(context, UR_MEM_FLAG_FORCE_UINT32, bytes, nullptr, no_mem.out()));
  expect_failure(
      urKernelSetExecInfo(iota, UR_KERNEL_EXEC_INFO_FORCE_UINT32, sizeof word, nullptr, &word));
  expect_failure(
      urEnqueueUSMAdvise(queue, data.data(), bytes, UR_USM_ADVICE_FLAG_FORCE_UINT32, nullptr));

  launch(queue, iota, count);
  session.finish();
  expect_each(data, [](Word i) { return i + 1; });
}

}  // namespace
}  // namespace urr::programs
