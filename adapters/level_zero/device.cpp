#include "adapters/level_zero/device.hpp"

#include <bit>

#include "adapters/core/reply.hpp"

namespace urr::adapters::level_zero {
namespace {

constexpr std::uint32_t affinity_domains =
    UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA | UR_DEVICE_AFFINITY_DOMAIN_FLAG_NEXT_PARTITIONABLE;

std::string version_text(std::uint32_t version) {
  return std::to_string(ZE_MAJOR_VERSION(version)) + '.' +
         std::to_string(ZE_MINOR_VERSION(version));
}

std::uint32_t floating_point(ze_device_fp_flags_t config) {
  std::uint32_t flags = 0;
  for (const auto& [theirs, ours] :
       {std::pair{ZE_DEVICE_FP_FLAG_DENORM, UR_DEVICE_FP_CAPABILITY_FLAG_DENORM},
        {ZE_DEVICE_FP_FLAG_INF_NAN, UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN},
        {ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST},
        {ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO},
        {ZE_DEVICE_FP_FLAG_ROUND_TO_INF, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF},
        {ZE_DEVICE_FP_FLAG_FMA, UR_DEVICE_FP_CAPABILITY_FLAG_FMA},
        {ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT,
         UR_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT},
        {ZE_DEVICE_FP_FLAG_SOFT_FLOAT, UR_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT}}) {
    if (config & theirs) flags |= ours;
  }
  return flags;
}

}  // namespace

Platform::Platform(ze_driver_handle_t driver) : id(driver) {
  ze_driver_properties_t properties{ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
  URR_ZE(zeDriverGetProperties, id, &properties);
  URR_ZE(zeDriverGetApiVersion, id, &api_version);
  // The specification only says that the number grows. This is how Intel's driver packs it.
  const std::uint32_t packed = properties.driverVersion;
  driver_version = std::to_string(packed >> 24) + '.' + std::to_string(packed >> 16 & 0xff) + '.' +
                   std::to_string(packed & 0xffff);
  name = "urr on Level Zero";
  vendor = "Intel(R) Corporation";
  version = version_text(api_version);
  for (const auto& extension :
       query_list(ze_driver_extension_properties_t{}, ze().zeDriverGetExtensionProperties, id)) {
    extensions += (extensions.empty() ? "" : " ") + std::string(extension.name);
  }
}

bool Platform::has(const std::string& extension) const {
  return (' ' + extensions + ' ').find(' ' + extension + ' ') != std::string::npos;
}

Device::Device(const Platform& owner, ze_device_handle_t device) : platform(owner), id(device) {
  // From version 1.2 on a driver can give the timer's frequency. Its period in whole nanoseconds,
  // 52 for 19.2 MHz, would be 0.16% off.
  const bool tells_frequency = platform.api_version >= ZE_API_VERSION_1_2;
  if (tells_frequency) properties.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
  URR_ZE(zeDeviceGetProperties, id, &properties);
  URR_ZE(zeDeviceGetComputeProperties, id, &compute);
  URR_ZE(zeDeviceGetModuleProperties, id, &modules);
  URR_ZE(zeDeviceGetMemoryAccessProperties, id, &access_);
  const std::uint64_t resolution = std::max<std::uint64_t>(properties.timerResolution, 1);
  clock =
      std::make_shared<Clock>(id, tells_frequency ? resolution : 1'000'000'000 / resolution,
                              properties.timestampValidBits, properties.kernelTimestampValidBits);

  const auto groups = query_list(
      ze_command_queue_group_properties_t{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES},
      ze().zeDeviceGetCommandQueueGroupProperties, id);
  for (std::uint32_t i = 0; i < groups.size() && !queue_group; ++i) {
    if (!(groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE)) continue;
    queue_group = i;
    max_pattern = std::bit_floor(groups[i].maxMemoryFillPatternSize);
  }
  binary_targets = {UR_DEVICE_BINARY_TARGET_SPIRV64_GEN, UR_DEVICE_BINARY_TARGET_SPIRV64};
}

std::vector<ze_device_handle_t> Device::sub_devices() const {
  return query_list(ze_device_handle_t{}, ze().zeDeviceGetSubDevices, id);
}

std::uint64_t Device::memory_size() const {
  std::uint64_t total = 0;
  for (const auto& memory :
       query_list(ze_device_memory_properties_t{ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES},
                  ze().zeDeviceGetMemoryProperties, id)) {
    total += memory.totalSize;
  }
  return total;
}

// SYCL reads these OpenCL names on every backend.
std::string Device::extensions() const {
  std::string names =
      "cl_khr_il_program cl_khr_subgroups cl_intel_subgroups cl_intel_subgroups_short "
      "cl_intel_required_subgroup_size";
  if (modules.flags & ZE_DEVICE_MODULE_FLAG_FP16) names += " cl_khr_fp16";
  if (modules.flags & ZE_DEVICE_MODULE_FLAG_FP64) names += " cl_khr_fp64";
  if (modules.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS) {
    names += " cl_khr_int64_base_atomics cl_khr_int64_extended_atomics";
  }
  return names;
}

bool Device::describe(ur_device_info_t property, const Answer& answer) {
  const Reply reply(answer);
  const auto has = [&](ze_device_module_flag_t flag) { return (modules.flags & flag) != 0; };
  const auto sub_group_sizes = std::span(compute.subGroupSizes).first(compute.numSubGroupSizes);

  switch (property) {
    case UR_DEVICE_INFO_TYPE: return reply.u32(UR_DEVICE_TYPE_GPU);
    case UR_DEVICE_INFO_VENDOR_ID: return reply.u32(properties.vendorId);
    case UR_DEVICE_INFO_DEVICE_ID: return reply.u32(properties.deviceId);
    case UR_DEVICE_INFO_VENDOR: return reply.text(platform.vendor);
    case UR_DEVICE_INFO_NAME: return reply.text(properties.name);
    case UR_DEVICE_INFO_UUID: return reply.give(properties.uuid);
    case UR_DEVICE_INFO_DRIVER_VERSION: return reply.text(platform.driver_version);
    case UR_DEVICE_INFO_VERSION:
    case UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION: return reply.text(platform.version);
    case UR_DEVICE_INFO_EXTENSIONS: return reply.text(extensions());
    case UR_DEVICE_INFO_IL_VERSION:
      return reply.text("SPIR-V_" + version_text(modules.spirvVersionSupported));

    case UR_DEVICE_INFO_MAX_COMPUTE_UNITS:
      return reply.u32(properties.numSlices * properties.numSubslicesPerSlice *
                       properties.numEUsPerSubslice);
    case UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY: return reply.u32(properties.coreClockRate);
    case UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE: return reply.u64(compute.maxTotalGroupSize);
    case UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES:
      return reply.give(
          backend::Size3{compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ});
    case UR_DEVICE_INFO_MAX_WORK_GROUPS_3D:
      return reply.give(
          backend::Size3{compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ});
    case UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS:
      return reply.u32(sub_group_sizes.empty()
                           ? 0
                           : compute.maxTotalGroupSize / std::ranges::min(sub_group_sizes));
    case UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL:
      answer.list<std::uint32_t>(sub_group_sizes);
      return true;
    case UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS:
    case UR_DEVICE_INFO_USE_NATIVE_ASSERT: return reply.truth(false);
    case UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT: return reply.truth(true);
    case UR_DEVICE_INFO_ATOMIC_64: return reply.truth(has(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS));
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_SHORT:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_INT:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_FLOAT:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT: return reply.u32(1);
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF: return reply.u32(has(ZE_DEVICE_MODULE_FLAG_FP16));
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE:
      return reply.u32(has(ZE_DEVICE_MODULE_FLAG_FP64));
    case UR_DEVICE_INFO_HALF_FP_CONFIG: return reply.u32(floating_point(modules.fp16flags));
    case UR_DEVICE_INFO_SINGLE_FP_CONFIG: return reply.u32(floating_point(modules.fp32flags));
    case UR_DEVICE_INFO_DOUBLE_FP_CONFIG: return reply.u32(floating_point(modules.fp64flags));
    // Level Zero's SPIR-V environment has every order and scope: all flags up to the last.
    case UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES:
    case UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES:
      return reply.u32(UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST * 2 - 1);
    case UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES:
    case UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES:
      return reply.u32(UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM * 2 - 1);
    case UR_DEVICE_INFO_MAX_PARAMETER_SIZE: return reply.u64(modules.maxArgumentsSize);
    case UR_DEVICE_INFO_PRINTF_BUFFER_SIZE: return reply.u64(modules.printfBufferSize);
    case UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION:
      return reply.u64(std::max<std::uint64_t>(clock->nanoseconds(1), 1));

    case UR_DEVICE_INFO_GLOBAL_MEM_SIZE: return reply.u64(memory_size());
    case UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE:
      return reply.u64(platform.has(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME)
                           ? std::max(memory_size(), properties.maxMemAllocSize)
                           : properties.maxMemAllocSize);
    case UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE: return reply.u64(properties.maxMemAllocSize);
    case UR_DEVICE_INFO_MAX_CONSTANT_ARGS: return reply.u32(8);
    // In bits: the size of the largest type. A sub-buffer needs no more.
    case UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN: return reply.u32(128 * 8);
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE:
      return reply.u32(UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE);
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE: return reply.u32(64);
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE: {
      const auto caches =
          query_list(ze_device_cache_properties_t{ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES},
                     ze().zeDeviceGetCacheProperties, id);
      return reply.u64(caches.empty() ? 0 : caches.front().cacheSize);
    }
    case UR_DEVICE_INFO_LOCAL_MEM_TYPE: return reply.u32(UR_DEVICE_LOCAL_MEM_TYPE_LOCAL);
    case UR_DEVICE_INFO_LOCAL_MEM_SIZE: return reply.u64(compute.maxSharedLocalMemory);
    case UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT:
      return reply.truth(properties.flags & ZE_DEVICE_PROPERTY_FLAG_ECC);
    case UR_DEVICE_INFO_HOST_UNIFIED_MEMORY:
      return reply.truth(properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED);
    // UR's access flags have the values of Level Zero's.
    case UR_DEVICE_INFO_USM_HOST_SUPPORT: return reply.u32(access_.hostAllocCapabilities);
    case UR_DEVICE_INFO_USM_DEVICE_SUPPORT: return reply.u32(access_.deviceAllocCapabilities);
    case UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT:
      return reply.u32(access_.sharedSingleDeviceAllocCapabilities);
    case UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT:
      return reply.u32(access_.sharedCrossDeviceAllocCapabilities);
    case UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT:
      return reply.u32(access_.sharedSystemAllocCapabilities);

    case UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES: return reply.u32(sub_devices().size());
    case UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN:
      return !sub_devices().empty() && reply.u32(affinity_domains);
    case UR_DEVICE_INFO_SUPPORTED_PARTITIONS:
      return !sub_devices().empty() && reply.give(UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN);
    default: return false;
  }
}

std::vector<std::unique_ptr<backend::Device>> Device::partition(
    std::span<const ur_device_partition_property_t> how) {
  const auto handles = sub_devices();
  require(!handles.empty() && how.front().type == UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN &&
              (how.front().value.affinity_domain & affinity_domains),
          UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
          "a Level Zero device splits only into its tiles, by the NUMA affinity domain");
  std::vector<std::unique_ptr<backend::Device>> parts;
  parts.reserve(handles.size());
  for (auto* handle : handles) parts.push_back(std::make_unique<Device>(platform, handle));
  return parts;
}

}  // namespace urr::adapters::level_zero

namespace urr::adapters::backend {

ur_backend_t identity(bool /*under_loader*/) {
  return UR_BACKEND_LEVEL_ZERO;
}

std::vector<std::unique_ptr<Platform>> discover() {
  using level_zero::query_list;
  using level_zero::ze;
  const ze_result_t status = ze().zeInit(ZE_INIT_FLAG_GPU_ONLY);
  require(status != ZE_RESULT_ERROR_UNINITIALIZED, UR_RESULT_ERROR_DEVICE_NOT_FOUND,
          "the Level Zero loader found no GPU; install Intel's GPU compute runtime, and check that "
          "you may open /dev/dri/renderD*");
  level_zero::check(status, "starting the GPU's driver");

  std::vector<std::unique_ptr<Platform>> platforms;
  for (auto* driver : query_list(ze_driver_handle_t{}, ze().zeDriverGet)) {
    auto platform = std::make_unique<level_zero::Platform>(driver);
    for (auto* handle : query_list(ze_device_handle_t{}, ze().zeDeviceGet, driver)) {
      // If something else in the process has started an NPU's driver, that is listed too.
      ze_device_properties_t about{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, nullptr,
                                   ZE_DEVICE_TYPE_GPU};
      level_zero::check(ze().zeDeviceGetProperties(handle, &about), "zeDeviceGetProperties");
      if (about.type != ZE_DEVICE_TYPE_GPU) continue;
      auto device = std::make_unique<level_zero::Device>(*platform, handle);
      if (device->queue_group && device->modules.spirvVersionSupported != 0) {
        platform->devices.push_back(std::move(device));
      }
    }
    if (!platform->devices.empty()) platforms.push_back(std::move(platform));
  }
  require(!platforms.empty(), UR_RESULT_ERROR_DEVICE_NOT_FOUND,
          "no Level Zero driver has a GPU that runs SPIR-V; see ZE_AFFINITY_MASK");
  return platforms;
}

std::vector<bool> reserve_addresses(std::span<const AddressRange> /*ranges*/) {
  fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
       "the Level Zero adapter cannot choose an allocation's address");
}

}  // namespace urr::adapters::backend
