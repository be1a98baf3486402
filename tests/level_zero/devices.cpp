// The driver, its device, contexts and memory.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/level_zero/driver.hpp"

namespace urr::level_zero_driver {

struct Driver : _ze_driver_handle_t {};

namespace {

Driver the_driver;
Device root;
std::array<Device, 2> tiles{{{{}, &root}, {{}, &root}}};
std::uint64_t resident_bytes = 0;

std::mutex claims_mutex;

// Never destroyed, as SYCL still calls in after static destructors.
std::set<const void*>& claimed_handles() {
  static auto* handles = new std::set<const void*>;
  return *handles;
}

std::uint64_t timer_frequency() {
  return plays("old") ? 12'500'000 : 19'200'000;
}

template <class Described>
void expect_type(const Described& described, ze_structure_type_t type) {
  rule(described.stype == type, "a structure must have its own stype");
}

void initialize(ze_init_flags_t flags) {
  require(flags != ZE_INIT_FLAG_VPU_ONLY && opencl().device, ZE_RESULT_ERROR_UNINITIALIZED);
}

void get_drivers(std::uint32_t* count, ze_driver_handle_t* drivers) {
  enumerate(1, count, drivers, [](auto& driver, int) { driver = &the_driver; });
}

void get_api_version(Driver*, ze_api_version_t* version) {
  *version = plays("old") ? ZE_API_VERSION_1_1 : ZE_API_VERSION_1_4;
}

void get_driver_properties(Driver*, ze_driver_properties_t* properties) {
  properties->uuid = {{1}};
  properties->driverVersion = 1 << 24 | 3 << 16 | 12345;
}

void get_extensions(Driver*, std::uint32_t* count, ze_driver_extension_properties_t* extensions) {
  constexpr std::array names{ZE_GLOBAL_OFFSET_EXP_NAME, ZE_MODULE_PROGRAM_EXP_NAME,
                             ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME};
  enumerate(plays("old") ? 0 : names.size(), count, extensions, [&](auto& extension, int i) {
    std::snprintf(extension.name, sizeof extension.name, "%s", names[i]);
    extension.version = ZE_API_VERSION_1_0;
  });
}

void get_devices(Driver*, std::uint32_t* count, ze_device_handle_t* devices) {
  enumerate(1, count, devices, [](auto& device, int) { device = &root; });
}

void get_sub_devices(Device* whole, std::uint32_t* count, ze_device_handle_t* devices) {
  enumerate(whole->parent ? 0 : tiles.size(), count, devices,
            [](auto& device, int i) { device = &tiles[i]; });
}

void get_properties(Device* device, ze_device_properties_t* properties) {
  const bool in_hertz = properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
  if (plays("old") || !in_hertz) expect_type(*properties, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
  *properties = {
      .stype = properties->stype,
      .pNext = properties->pNext,
      .type = ZE_DEVICE_TYPE_GPU,
      .vendorId = 0x8086,
      .flags = device->parent ? std::uint32_t{ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE} : 0,
      .coreClockRate = 1000,
      .maxMemAllocSize = usual_allocation_limit,
      .numThreadsPerEU = 8,
      .physicalEUSimdWidth = 8,
      .numEUsPerSubslice = 1,
      .numSubslicesPerSlice = 1,
      .numSlices = device->parent ? 1U : 2U,
      .timerResolution = in_hertz ? timer_frequency() : 1'000'000'000 / timer_frequency(),
      .timestampValidBits = timestamp_bits,
      .kernelTimestampValidBits = kernel_timestamp_bits};
  std::snprintf(properties->name, sizeof properties->name, "urr's stand-in for a GPU");
}

void get_compute_properties(Device*, ze_device_compute_properties_t* properties) {
  expect_type(*properties, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
  *properties = {properties->stype,
                 properties->pNext,
                 max_group_size,
                 max_group_size,
                 max_group_size,
                 max_group_size,
                 max_group_count,
                 max_group_count,
                 max_group_count,
                 local_memory_size,
                 4,
                 {4, 8, 16, 32}};
}

void get_module_properties(Device*, ze_device_module_properties_t* properties) {
  expect_type(*properties, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
  properties->spirvVersionSupported = ZE_MAKE_VERSION(1, 4);
  properties->flags =
      ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_FP64 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS;
  properties->fp16flags = properties->fp32flags = properties->fp64flags =
      ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST;
  properties->maxArgumentsSize = 2048;
  properties->printfBufferSize = 1 << 20;
}

// The first group only copies, so a caller must look for the other.
void get_queue_groups(Device*, std::uint32_t* count, ze_command_queue_group_properties_t* groups) {
  enumerate(2, count, groups, [](auto& group, std::uint32_t i) {
    expect_type(group, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
    group.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    if (i == compute_group) group.flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    group.maxMemoryFillPatternSize = i == compute_group ? max_pattern : 1;
    group.numQueues = 1;
  });
}

void get_memories(Device*, std::uint32_t* count, ze_device_memory_properties_t* memories) {
  enumerate(1, count, memories, [](auto& memory, int) {
    expect_type(memory, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
    memory.totalSize = memory_size;
  });
}

void get_caches(Device*, std::uint32_t* count, ze_device_cache_properties_t* caches) {
  enumerate(1, count, caches, [](auto& cache, int) {
    expect_type(cache, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES);
    cache.cacheSize = 1 << 20;
  });
}

void get_access(Device*, ze_device_memory_access_properties_t* access) {
  expect_type(*access, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
  constexpr auto all = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC |
                       ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT |
                       ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC;
  *access = {access->stype, access->pNext, all, all, all, 0, 0};
}

void get_timestamps(Device*, std::uint64_t* host, std::uint64_t* device) {
  cl_ulong nanoseconds = 0;
  check(clGetDeviceAndHostTimer(opencl().device, &nanoseconds, host));
  *device = timer_at(nanoseconds, timestamp_bits);
}

void create_context(Driver*, const ze_context_desc_t* description, ze_context_handle_t* result) {
  expect_type(*description, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
  cl_int status = CL_SUCCESS;
  *result =
      new Context{{}, clCreateContext(nullptr, 1, &opencl().device, nullptr, nullptr, &status)};
  check(status);
}

void destroy_context(Context* context) {
  rule(context->children == 0 && context->allocations.empty(),
       "a context must outlive its lists, pools, modules and memory");
  check(clReleaseContext(context->id));
  delete context;
}

void* allocate(Context* context, ze_memory_type_t type, const void* extension, std::size_t size,
               std::size_t alignment) {
  const auto* limits = static_cast<const ze_relaxed_allocation_limits_exp_desc_t*>(extension);
  if (limits) {
    rule(!plays("old"), "an extension may be used only if the driver has it");
    expect_type(*limits, ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC);
  }
  const bool relaxed = limits && (limits->flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE);
  require(size != 0 && size <= (relaxed ? memory_size : usual_allocation_limit),
          ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
  require(alignment <= 64 << 10, ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT);

  // The memory has no better alignment than was asked for, and does not start as zeros.
  alignment = std::max<std::size_t>(alignment, 8);
  static const auto allocate_host = URR_EXTENSION(clHostMemAllocINTEL);
  void* base = allocate_host(context->id, nullptr, size + 2 * alignment, 0, nullptr);
  require(base, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
  auto* start = static_cast<std::byte*>(base) +
                (alignment - reinterpret_cast<std::uintptr_t>(base)) % (2 * alignment);
  std::memset(start, 0xa5, std::min<std::size_t>(size, 64 << 10));
  context->allocations[start] = {base, size, type};
  return start;
}

void allocate_host(Context* context, const ze_host_mem_alloc_desc_t* host, std::size_t size,
                   std::size_t alignment, void** result) {
  expect_type(*host, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
  *result = allocate(context, ZE_MEMORY_TYPE_HOST, host->pNext, size, alignment);
}

void allocate_device(Context* context, const ze_device_mem_alloc_desc_t* device, std::size_t size,
                     std::size_t alignment, Device*, void** result) {
  expect_type(*device, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  *result = allocate(context, ZE_MEMORY_TYPE_DEVICE, device->pNext, size, alignment);
}

void allocate_shared(Context* context, const ze_device_mem_alloc_desc_t* device,
                     const ze_host_mem_alloc_desc_t* host, std::size_t size, std::size_t alignment,
                     Device* owner, void** result) {
  expect_type(*device, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  expect_type(*host, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
  rule(owner, "shared memory needs a device, unless devices can share it");
  *result = allocate(context, ZE_MEMORY_TYPE_SHARED, device->pNext, size, alignment);
}

void make_resident(Context* context, Device*, void* memory, std::size_t size) {
  Allocation* allocation = context->find(memory, size);
  require(allocation, ZE_RESULT_ERROR_INVALID_ARGUMENT);
  if (allocation->is_resident) return;
  require(resident_bytes + allocation->size <= memory_size, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
  resident_bytes += allocation->size;
  allocation->is_resident = true;
}

void free_memory(Context* context, void* memory) {
  auto found = context->allocations.extract(static_cast<std::byte*>(memory));
  rule(!found.empty(), "only the start of an allocation of the context may be freed");
  Allocation& allocation = found.mapped();
  rule(!allocation.uses.any(), "memory must outlive the commands that use it");
  if (allocation.is_resident) resident_bytes -= allocation.size;
  static const auto release = URR_EXTENSION(clMemFreeINTEL);
  check(release(context->id, allocation.base));
}

}  // namespace

bool plays(std::string_view role) {
  static const char* const chosen = std::getenv("URR_TEST_LEVEL_ZERO");
  return chosen && chosen == role;
}

std::uint64_t timer_at(cl_ulong nanoseconds, std::uint32_t bits) {
  return static_cast<__uint128_t>(nanoseconds) * timer_frequency() / 1'000'000'000 % (1 << bits);
}

void rule(bool is_kept, const char* text) {
  if (is_kept) return;
  std::fprintf(stderr, "Level Zero misuse: %s\n", text);
  std::abort();
}

void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  std::fprintf(stderr, "the Level Zero test driver got OpenCL error %d\n", status);
  std::abort();
}

const OpenCl& opencl() {
  static const OpenCl found = [] {
    OpenCl first{};
    if (clGetPlatformIDs(1, &first.platform, nullptr) == CL_SUCCESS) {
      clGetDeviceIDs(first.platform, CL_DEVICE_TYPE_ALL, 1, &first.device, nullptr);
    }
    return first;
  }();
  return found;
}

std::mutex& driver_mutex() {
  static std::mutex mutex;
  return mutex;
}

void Exclusive::enter(const void* handle) {
  const std::lock_guard lock(claims_mutex);
  rule(claimed_handles().insert(handle_ = handle).second,
       "a list, a pool or a kernel takes one thread at a time");
}

Exclusive::~Exclusive() {
  if (!handle_) return;
  const std::lock_guard lock(claims_mutex);
  claimed_handles().erase(handle_);
}

Allocation* Context::find(const void* start, std::size_t size) {
  const auto* bytes = static_cast<const std::byte*>(start);
  auto found = allocations.upper_bound(bytes);
  if (found == allocations.begin()) return nullptr;
  auto& [begin, allocation] = *--found;
  if (bytes >= begin + allocation.size) return nullptr;
  rule(bytes + size <= begin + allocation.size, "a range must lie within its allocation");
  return &allocation;
}

}  // namespace urr::level_zero_driver

using namespace urr::level_zero_driver;

URR_TABLE(Global, global) {
  install<initialize>(table->pfnInit);
  return ZE_RESULT_SUCCESS;
}

URR_TABLE(Driver, driver) {
  install<get_drivers>(table->pfnGet);
  install<get_api_version>(table->pfnGetApiVersion);
  install<get_driver_properties>(table->pfnGetProperties);
  install<get_extensions>(table->pfnGetExtensionProperties);
  return ZE_RESULT_SUCCESS;
}

URR_TABLE(Device, device) {
  install<get_devices>(table->pfnGet);
  install<get_sub_devices>(table->pfnGetSubDevices);
  install<get_properties>(table->pfnGetProperties);
  install<get_compute_properties>(table->pfnGetComputeProperties);
  install<get_module_properties>(table->pfnGetModuleProperties);
  install<get_queue_groups>(table->pfnGetCommandQueueGroupProperties);
  install<get_memories>(table->pfnGetMemoryProperties);
  install<get_access>(table->pfnGetMemoryAccessProperties);
  install<get_caches>(table->pfnGetCacheProperties);
  install<get_timestamps>(table->pfnGetGlobalTimestamps);
  return ZE_RESULT_SUCCESS;
}

URR_TABLE(Context, context) {
  install<create_context>(table->pfnCreate);
  install<destroy_context>(table->pfnDestroy);
  install<make_resident>(table->pfnMakeMemoryResident);
  return ZE_RESULT_SUCCESS;
}

URR_TABLE(Mem, mem) {
  install<allocate_host>(table->pfnAllocHost);
  install<allocate_device>(table->pfnAllocDevice);
  install<allocate_shared>(table->pfnAllocShared);
  install<free_memory>(table->pfnFree);
  return ZE_RESULT_SUCCESS;
}
