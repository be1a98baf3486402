#include "adapters/core/platform.hpp"

#include <string_view>

namespace urr::adapters {

Platform::Platform(std::unique_ptr<backend::Platform> platform) : driver(std::move(platform)) {
  for (auto& device : std::exchange(driver->devices, {})) {
    devices.push_back(Ref<Device>::make(*this, std::move(device)));
  }
}

Adapter& Adapter::instance() {
  // Never destroyed, because SYCL releases its handles after static destructors have run.
  static auto* adapter = new Adapter;
  return *adapter;
}

const std::vector<Ref<Platform>>& Adapter::platforms() {
  std::call_once(discovered_, [this] {
    try {
      for (auto& platform : backend::discover()) {
        platforms_.push_back(Ref<Platform>::make(std::move(platform)));
      }
    } catch (const Error& error) {
      why_no_device_ = error.what();
      report_current_exception();
    }
  });
  return platforms_;
}

const std::string& Adapter::why_no_device() {
  platforms();
  return why_no_device_;
}

std::vector<std::uint32_t> Device::sub_group_sizes() {
  std::size_t size = 0;
  describe(UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL, Answer(0, nullptr, &size));
  std::vector<std::uint32_t> sizes(size / sizeof(std::uint32_t));
  if (size) describe(UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL, Answer(size, sizes.data(), nullptr));
  return sizes;
}

void Device::describe(ur_device_info_t property, const Answer& answer) {
  if (driver->describe(property, answer)) return;

  switch (property) {
    case UR_DEVICE_INFO_PLATFORM: return answer.set<ur_platform_handle_t>(platform.handle());
    case UR_DEVICE_INFO_REFERENCE_COUNT: return answer.set<uint32_t>(references());
    case UR_DEVICE_INFO_PARENT_DEVICE:
      return answer.set<ur_device_handle_t>(parent ? parent->handle() : nullptr);
    case UR_DEVICE_INFO_PARTITION_TYPE:
      return answer.list<ur_device_partition_property_t>(partition);
    case UR_DEVICE_INFO_NUM_COMPUTE_UNITS:
      return describe(UR_DEVICE_INFO_MAX_COMPUTE_UNITS, answer);
    case UR_DEVICE_INFO_PROFILE: return answer.text("FULL_PROFILE");
    case UR_DEVICE_INFO_BUILT_IN_KERNELS: return answer.text("");
    case UR_DEVICE_INFO_SUPPORTED_PARTITIONS: return answer.bytes(nullptr, 0);
    case UR_DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS: return answer.set<uint32_t>(3);
    case UR_DEVICE_INFO_ADDRESS_BITS: return answer.set<uint32_t>(64);
    case UR_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES: return answer.set<uint32_t>(1);
    case UR_DEVICE_INFO_EXECUTION_CAPABILITIES:
      return answer.set<uint32_t>(UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL);
    case UR_DEVICE_INFO_QUEUE_PROPERTIES:
    case UR_DEVICE_INFO_QUEUE_ON_HOST_PROPERTIES:
      return answer.set<ur_queue_flags_t>(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE |
                                          UR_QUEUE_FLAG_PROFILING_ENABLE);
    case UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP:
      return answer.set<uint32_t>(
          UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_ARGUMENTS |
          UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_LOCAL_WORK_SIZE |
          UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_GLOBAL_WORK_SIZE |
          UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_GLOBAL_WORK_OFFSET |
          UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_HANDLE);

    case UR_DEVICE_INFO_AVAILABLE:
    case UR_DEVICE_INFO_ENDIAN_LITTLE:
    case UR_DEVICE_INFO_COMPILER_AVAILABLE:
    case UR_DEVICE_INFO_LINKER_AVAILABLE:
    case UR_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC:
    case UR_DEVICE_INFO_BUILD_ON_SUBDEVICE:
    case UR_DEVICE_INFO_USM_POOL_SUPPORT:
    case UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS:
    case UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP:
    case UR_DEVICE_INFO_TIMESTAMP_RECORDING_SUPPORT_EXP:
    case UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP:
    case UR_DEVICE_INFO_MULTI_DEVICE_COMPILE_SUPPORT_EXP:
    case UR_DEVICE_INFO_USM_CONTEXT_MEMCPY_SUPPORT_EXP: return answer.set<ur_bool_t>(true);

    case UR_DEVICE_INFO_IMAGE_SUPPORT:
    case UR_DEVICE_INFO_IMAGE_SRGB:
    case UR_DEVICE_INFO_KERNEL_SET_SPECIALIZATION_CONSTANTS:
    case UR_DEVICE_INFO_ASYNC_BARRIER:
    case UR_DEVICE_INFO_MEM_CHANNEL_SUPPORT:
    case UR_DEVICE_INFO_HOST_PIPE_READ_WRITE_SUPPORT:
    case UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT:
    case UR_DEVICE_INFO_ESIMD_SUPPORT:
    case UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE:
    case UR_DEVICE_INFO_COMMAND_BUFFER_EVENT_SUPPORT_EXP:
    case UR_DEVICE_INFO_COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_IMAGES_1D_USM_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_IMAGES_GATHER_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP:
    case UR_DEVICE_INFO_BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP:
    case UR_DEVICE_INFO_MIPMAP_SUPPORT_EXP:
    case UR_DEVICE_INFO_MIPMAP_ANISOTROPY_SUPPORT_EXP:
    case UR_DEVICE_INFO_MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP:
    case UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP:
    case UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP:
    case UR_DEVICE_INFO_CUBEMAP_SUPPORT_EXP:
    case UR_DEVICE_INFO_CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP:
    case UR_DEVICE_INFO_IMAGE_ARRAY_SUPPORT_EXP:
    case UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP:
    case UR_DEVICE_INFO_LOW_POWER_EVENTS_SUPPORT_EXP:
    case UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP:
    case UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP:
      return answer.set<ur_bool_t>(false);

    case UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES:
    case UR_DEVICE_INFO_QUEUE_ON_DEVICE_PROPERTIES:
    case UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES:
    case UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN:
    case UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT:
    case UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT:
    case UR_DEVICE_INFO_MAX_READ_IMAGE_ARGS:
    case UR_DEVICE_INFO_MAX_WRITE_IMAGE_ARGS:
    case UR_DEVICE_INFO_MAX_READ_WRITE_IMAGE_ARGS:
    case UR_DEVICE_INFO_MAX_SAMPLERS:
    case UR_DEVICE_INFO_2D_BLOCK_ARRAY_CAPABILITIES_EXP: return answer.set<uint32_t>(0);

    case UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH:
    case UR_DEVICE_INFO_IMAGE2D_MAX_HEIGHT:
    case UR_DEVICE_INFO_IMAGE3D_MAX_WIDTH:
    case UR_DEVICE_INFO_IMAGE3D_MAX_HEIGHT:
    case UR_DEVICE_INFO_IMAGE3D_MAX_DEPTH:
    case UR_DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE:
    case UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE: return answer.set<size_t>(0);

    default:
      if (property > UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP) unknown_property();
      unsupported_property();
  }
}

}  // namespace urr::adapters

using namespace urr::adapters;

ur_result_t urLoaderInit(ur_device_init_flags_t, ur_loader_config_handle_t) {
  return UR_RESULT_SUCCESS;
}

ur_result_t urLoaderTearDown() {
  return UR_RESULT_SUCCESS;
}

ur_result_t urAdapterGet(uint32_t capacity, ur_adapter_handle_t* adapters, uint32_t* count) {
  return guarded([&] {
    const std::array found{Adapter::instance().handle()};
    enumerate<ur_adapter_handle_t>(found, capacity, adapters, count);
    if (adapters) ++Adapter::instance().users;
  });
}

ur_result_t urAdapterRetain(ur_adapter_handle_t adapter) {
  return guarded([&] { ++Adapter::from(adapter).users; });
}

ur_result_t urAdapterRelease(ur_adapter_handle_t adapter) {
  return guarded([&] { --Adapter::from(adapter).users; });
}

ur_result_t urAdapterGetInfo(ur_adapter_handle_t handle, ur_adapter_info_t property,
                             size_t capacity, void* value, size_t* size) {
  return guarded([&] {
    const Adapter& adapter = Adapter::from(handle);
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_ADAPTER_INFO_BACKEND: return answer.set<ur_backend_t>(adapter.identity());
      case UR_ADAPTER_INFO_REFERENCE_COUNT: return answer.set<uint32_t>(adapter.users);
      case UR_ADAPTER_INFO_VERSION: return answer.set<uint32_t>(1);
      default: unknown_property();
    }
  });
}

ur_result_t urPlatformGet(ur_adapter_handle_t adapter, uint32_t capacity,
                          ur_platform_handle_t* platforms, uint32_t* count) {
  return guarded([&] {
    std::vector<ur_platform_handle_t> found;
    for (const auto& each : Adapter::from(adapter).platforms()) found.push_back(each->handle());
    require(platforms || count, UR_RESULT_ERROR_INVALID_VALUE, "both outputs are null");
    enumerate<ur_platform_handle_t>(found, capacity, platforms, count);
  });
}

ur_result_t urPlatformGetInfo(ur_platform_handle_t handle, ur_platform_info_t property,
                              size_t capacity, void* value, size_t* size) {
  return guarded([&] {
    const backend::Platform& platform = *Platform::from(handle).driver;
    const Answer answer(capacity, value, size);
    Adapter& adapter = Adapter::instance();
    switch (property) {
      case UR_PLATFORM_INFO_NAME: return answer.text(platform.name);
      case UR_PLATFORM_INFO_VENDOR_NAME: return answer.text(platform.vendor);
      case UR_PLATFORM_INFO_VERSION: return answer.text(platform.version);
      case UR_PLATFORM_INFO_EXTENSIONS: return answer.text(platform.extensions);
      case UR_PLATFORM_INFO_PROFILE: return answer.text("FULL_PROFILE");
      case UR_PLATFORM_INFO_BACKEND: return answer.set<ur_backend_t>(adapter.identity());
      case UR_PLATFORM_INFO_ADAPTER: return answer.set<ur_adapter_handle_t>(adapter.handle());
      default: unknown_property();
    }
  });
}

ur_result_t urPlatformGetApiVersion(ur_platform_handle_t platform, ur_api_version_t* version) {
  return guarded([&] {
    Platform::from(platform);
    *not_null(version) = UR_API_VERSION_CURRENT;
  });
}

ur_result_t urPlatformGetBackendOption(ur_platform_handle_t platform, const char* option,
                                       const char** translated) {
  return guarded([&] {
    Platform::from(platform);
    const std::string_view name = not_null(option);
    require(name.empty() || name == "-O0" || name == "-O1" || name == "-O2" || name == "-O3" ||
                name == "-ftarget-compile-fast" || name == "-foffload-fp32-prec-div" ||
                name == "-foffload-fp32-prec-sqrt",
            UR_RESULT_ERROR_INVALID_VALUE, "the compiler option is unknown");
    *not_null(translated) = name == "-O0" ? "-cl-opt-disable"
                            : name.starts_with("-foffload-fp32-prec")
                                ? "-cl-fp32-correctly-rounded-divide-sqrt"
                                : "";
  });
}

ur_result_t urDeviceGet(ur_platform_handle_t handle, ur_device_type_t type, uint32_t capacity,
                        ur_device_handle_t* devices, uint32_t* count) {
  return guarded([&] {
    const Platform& platform = Platform::from(handle);
    require(type <= UR_DEVICE_TYPE_VPU, UR_RESULT_ERROR_INVALID_ENUMERATION,
            "the device type is unknown");
    std::vector<ur_device_handle_t> found;
    for (const auto& device : platform.devices) {
      if (type == UR_DEVICE_TYPE_ALL || (type == UR_DEVICE_TYPE_DEFAULT && found.empty()) ||
          type == device->number(UR_DEVICE_INFO_TYPE)) {
        found.push_back(device->handle());
      }
    }
    enumerate<ur_device_handle_t>(found, capacity, devices, count);
  });
}

ur_result_t urDeviceGetInfo(ur_device_handle_t handle, ur_device_info_t property, size_t capacity,
                            void* value, size_t* size) {
  return guarded([&] {
    Device& device = Device::from(handle);
    device.describe(property, Answer(capacity, value, size));
  });
}

// UR counts references to sub-devices only.
ur_result_t urDeviceRetain(ur_device_handle_t handle) {
  return guarded([&] {
    if (Device& device = Device::from(handle); device.parent) device.retain();
  });
}

ur_result_t urDeviceRelease(ur_device_handle_t handle) {
  return guarded([&] {
    if (Device& device = Device::from(handle); device.parent) device.release();
  });
}

ur_result_t urDevicePartition(ur_device_handle_t handle,
                              const ur_device_partition_properties_t* properties, uint32_t capacity,
                              ur_device_handle_t* devices, uint32_t* count) {
  return guarded([&] {
    Device& device = Device::from(handle);
    not_null(not_null(properties)->pProperties);
    const std::span how(properties->pProperties, properties->PropCount);
    require(!how.empty(), UR_RESULT_ERROR_INVALID_VALUE, "the partition has no properties");

    auto parts = device.driver->partition(how);
    if (count) *count = parts.size();
    for (std::size_t i = 0; devices && i < std::min<std::size_t>(capacity, parts.size()); ++i) {
      auto part = Ref<Device>::make(device.platform, std::move(parts[i]), &device);
      part->partition.assign(how.begin(), how.end());
      devices[i] = part.hand_over();
    }
  });
}

ur_result_t urDeviceSelectBinary(ur_device_handle_t handle, const ur_device_binary_t* binaries,
                                 uint32_t count, uint32_t* selected) {
  return guarded([&] {
    const Device& device = Device::from(handle);
    not_null(binaries);
    not_null(selected);
    require(count != 0, UR_RESULT_ERROR_INVALID_SIZE, "there is no binary to select");
    for (const std::string& target : device.driver->binary_targets) {
      for (uint32_t i = 0; i < count; ++i) {
        if (binaries[i].pDeviceTargetSpec && target == binaries[i].pDeviceTargetSpec) {
          *selected = i;
          return;
        }
      }
    }
    fail(UR_RESULT_ERROR_INVALID_BINARY, "none of the binaries is for this device");
  });
}

ur_result_t urDeviceGetGlobalTimestamps(ur_device_handle_t device, uint64_t* device_time,
                                        uint64_t* host_time) {
  return guarded([&] {
    const backend::Clocks clocks = Device::from(device).driver->read_clocks();
    if (device_time) *device_time = clocks.device;
    if (host_time) *host_time = clocks.host;
  });
}
