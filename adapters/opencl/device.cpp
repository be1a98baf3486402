#include <cstdlib>
#include <string_view>

#include "adapters/core/reply.hpp"
#include "adapters/opencl/backend.hpp"

namespace urr::adapters::opencl {
namespace {

struct SameProperty {
  ur_device_info_t ur;
  cl_device_info cl;
  /// Of UR's type. Zero where the bytes pass as they are.
  std::size_t size;
};

#define URR_SAME(name, size) {UR_DEVICE_INFO_##name, CL_DEVICE_##name, size}
constexpr SameProperty same_properties[] = {
    URR_SAME(VENDOR_ID, 4),
    URR_SAME(MAX_COMPUTE_UNITS, 4),
    URR_SAME(MAX_WORK_ITEM_SIZES, 0),
    URR_SAME(MAX_WORK_GROUP_SIZE, 8),
    URR_SAME(PREFERRED_VECTOR_WIDTH_CHAR, 4),
    URR_SAME(PREFERRED_VECTOR_WIDTH_SHORT, 4),
    URR_SAME(PREFERRED_VECTOR_WIDTH_INT, 4),
    URR_SAME(PREFERRED_VECTOR_WIDTH_LONG, 4),
    URR_SAME(PREFERRED_VECTOR_WIDTH_FLOAT, 4),
    URR_SAME(PREFERRED_VECTOR_WIDTH_DOUBLE, 4),
    URR_SAME(PREFERRED_VECTOR_WIDTH_HALF, 4),
    URR_SAME(NATIVE_VECTOR_WIDTH_CHAR, 4),
    URR_SAME(NATIVE_VECTOR_WIDTH_SHORT, 4),
    URR_SAME(NATIVE_VECTOR_WIDTH_INT, 4),
    URR_SAME(NATIVE_VECTOR_WIDTH_LONG, 4),
    URR_SAME(NATIVE_VECTOR_WIDTH_FLOAT, 4),
    URR_SAME(NATIVE_VECTOR_WIDTH_DOUBLE, 4),
    URR_SAME(NATIVE_VECTOR_WIDTH_HALF, 4),
    URR_SAME(MAX_CLOCK_FREQUENCY, 4),
    URR_SAME(MAX_MEM_ALLOC_SIZE, 8),
    URR_SAME(IMAGE_SUPPORT, 1),
    URR_SAME(MAX_READ_IMAGE_ARGS, 4),
    URR_SAME(MAX_WRITE_IMAGE_ARGS, 4),
    URR_SAME(MAX_READ_WRITE_IMAGE_ARGS, 4),
    URR_SAME(IMAGE2D_MAX_WIDTH, 8),
    URR_SAME(IMAGE2D_MAX_HEIGHT, 8),
    URR_SAME(IMAGE3D_MAX_WIDTH, 8),
    URR_SAME(IMAGE3D_MAX_HEIGHT, 8),
    URR_SAME(IMAGE3D_MAX_DEPTH, 8),
    URR_SAME(IMAGE_MAX_BUFFER_SIZE, 8),
    URR_SAME(IMAGE_MAX_ARRAY_SIZE, 8),
    URR_SAME(MAX_SAMPLERS, 4),
    URR_SAME(MAX_PARAMETER_SIZE, 8),
    URR_SAME(MEM_BASE_ADDR_ALIGN, 4),
    URR_SAME(GLOBAL_MEM_CACHE_TYPE, 4),
    URR_SAME(GLOBAL_MEM_CACHELINE_SIZE, 4),
    URR_SAME(GLOBAL_MEM_CACHE_SIZE, 8),
    URR_SAME(GLOBAL_MEM_SIZE, 8),
    URR_SAME(MAX_CONSTANT_BUFFER_SIZE, 8),
    URR_SAME(MAX_CONSTANT_ARGS, 4),
    URR_SAME(LOCAL_MEM_TYPE, 4),
    URR_SAME(LOCAL_MEM_SIZE, 8),
    URR_SAME(ERROR_CORRECTION_SUPPORT, 1),
    URR_SAME(HOST_UNIFIED_MEMORY, 1),
    URR_SAME(PROFILING_TIMER_RESOLUTION, 8),
    URR_SAME(IL_VERSION, 0),
    URR_SAME(NAME, 0),
    URR_SAME(VENDOR, 0),
    URR_SAME(VERSION, 0),
    URR_SAME(EXTENSIONS, 0),
    URR_SAME(PRINTF_BUFFER_SIZE, 8),
    URR_SAME(PARTITION_MAX_SUB_DEVICES, 4),
    URR_SAME(PARTITION_AFFINITY_DOMAIN, 4),
    URR_SAME(MAX_NUM_SUB_GROUPS, 4),
    URR_SAME(SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, 1),
    {UR_DEVICE_INFO_DRIVER_VERSION, CL_DRIVER_VERSION, 0},
    {UR_DEVICE_INFO_UUID, CL_DEVICE_UUID_KHR, 0},
};

using FlagPairs = std::initializer_list<std::pair<std::uint64_t, std::uint32_t>>;

std::uint32_t convert_flags(std::uint64_t from, FlagPairs pairs) {
  std::uint32_t flags = 0;
  for (const auto& [cl_flag, ur_flag] : pairs) {
    if (from & cl_flag) flags |= ur_flag;
  }
  return flags;
}

std::uint32_t floating_point(std::uint64_t config) {
  return convert_flags(config,
                       {{CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
                         UR_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT},
                        {CL_FP_ROUND_TO_NEAREST, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST},
                        {CL_FP_ROUND_TO_ZERO, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO},
                        {CL_FP_ROUND_TO_INF, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF},
                        {CL_FP_INF_NAN, UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN},
                        {CL_FP_DENORM, UR_DEVICE_FP_CAPABILITY_FLAG_DENORM},
                        {CL_FP_FMA, UR_DEVICE_FP_CAPABILITY_FLAG_FMA},
                        {CL_FP_SOFT_FLOAT, UR_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT}});
}

std::uint32_t memory_orders(std::uint64_t capabilities) {
  constexpr auto acquire_release = UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE |
                                   UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE |
                                   UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL;
  return UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED |
         convert_flags(capabilities,
                       {{CL_DEVICE_ATOMIC_ORDER_ACQ_REL, acquire_release},
                        {CL_DEVICE_ATOMIC_ORDER_SEQ_CST, UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST}});
}

std::uint32_t memory_scopes(std::uint64_t capabilities) {
  return UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_ITEM | UR_MEMORY_SCOPE_CAPABILITY_FLAG_SUB_GROUP |
         UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP |
         convert_flags(
             capabilities,
             {{CL_DEVICE_ATOMIC_SCOPE_DEVICE, UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE},
              {CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES, UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM}});
}

bool svm_is_asked_for() {
  const char* memory = std::getenv("URR_OPENCL_MEMORY");
  return memory && std::string_view(memory) == "svm";
}

/// Returns null, and adds to `problems`, if none of the platform's devices will do.
std::unique_ptr<Platform> open_platform(cl_platform_id id, std::string& problems) {
  auto platform = std::make_unique<Platform>(id);
  const auto text = [&](cl_platform_info property) {
    return query_text(cl().clGetPlatformInfo, id, property);
  };
  platform->name = text(CL_PLATFORM_NAME);
  platform->vendor = text(CL_PLATFORM_VENDOR);
  platform->version = text(CL_PLATFORM_VERSION);
  platform->extensions = text(CL_PLATFORM_EXTENSIONS);

  cl_uint count = 0;
  cl().clGetDeviceIDs(id, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  std::vector<cl_device_id> ids(count);
  if (count != 0) {
    check(cl().clGetDeviceIDs(id, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr),
          "clGetDeviceIDs");
  } else {
    problems += "; " + platform->name + " has no device";
  }

  platform->usm = !svm_is_asked_for();
  for (auto* each : ids) {
    auto device = std::make_unique<Device>(*platform, each);
    const bool has_usm = device->has("cl_intel_unified_shared_memory");
    const char* lack = nullptr;
    if (!has_usm && device->number(CL_DEVICE_SVM_CAPABILITIES) == 0)
      lack = " has neither USM nor SVM";
    if (query_text(cl().clGetDeviceInfo, each, CL_DEVICE_IL_VERSION).empty())
      lack = " takes no SPIR-V";
    if (lack) {
      problems += "; " + query_text(cl().clGetDeviceInfo, each, CL_DEVICE_NAME) + lack;
      continue;
    }
    platform->usm = platform->usm && has_usm;
    platform->devices.push_back(std::move(device));
  }
  return platform->devices.empty() ? nullptr : std::move(platform);
}

}  // namespace

Device::Device(const Platform& owner, cl_device_id device)
    : platform_(owner),
      device_(device),
      extensions_(' ' + query_text(cl().clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS) + ' ') {
  constexpr std::uint64_t intel = 0x8086;
  if (number(CL_DEVICE_VENDOR_ID) == intel) {
    binary_targets.emplace_back(number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU
                                    ? UR_DEVICE_BINARY_TARGET_SPIRV64_GEN
                                    : UR_DEVICE_BINARY_TARGET_SPIRV64_X86_64);
  }
  binary_targets.emplace_back(UR_DEVICE_BINARY_TARGET_SPIRV64);
}

bool Device::has(const std::string& extension) const {
  return extensions_.find(' ' + extension + ' ') != std::string::npos;
}

std::uint64_t Device::number(cl_device_info property) const {
  std::uint64_t value = 0;
  return cl().clGetDeviceInfo(id(), property, sizeof value, &value, nullptr) == CL_SUCCESS ? value
                                                                                           : 0;
}

// UR's access flags have the values of Intel's.
std::uint32_t Device::usm_access(cl_device_info usm_property,
                                 cl_device_svm_capabilities svm_needs) const {
  if (platform_.usm) return number(usm_property);
  const std::uint64_t svm = number(CL_DEVICE_SVM_CAPABILITIES);
  if (!(svm & svm_needs)) return 0;
  const bool concurrent = svm_needs != CL_DEVICE_SVM_COARSE_GRAIN_BUFFER;
  return UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS |
         UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS |
         (concurrent ? UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS : 0) |
         (concurrent && (svm & CL_DEVICE_SVM_ATOMICS)
              ? UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS
              : 0);
}

bool Device::describe(ur_device_info_t property, const Answer& answer) {
  if (const auto* same = std::ranges::find(same_properties, property, &SameProperty::ur);
      same != std::end(same_properties)) {
    auto bytes = query_list<std::byte>(cl().clGetDeviceInfo, id(), same->cl);
    if (same->size != 0) bytes.resize(same->size);
    if (bytes.empty()) return false;
    answer.list<std::byte>(bytes);
    return true;
  }

  const Reply reply(answer);
  constexpr auto fine = CL_DEVICE_SVM_FINE_GRAIN_BUFFER;
  switch (property) {
    case UR_DEVICE_INFO_TYPE: {
      const std::uint64_t type = number(CL_DEVICE_TYPE);
      if (type & CL_DEVICE_TYPE_CPU) return reply.u32(UR_DEVICE_TYPE_CPU);
      return reply.u32(type & CL_DEVICE_TYPE_GPU ? UR_DEVICE_TYPE_GPU : UR_DEVICE_TYPE_FPGA);
    }
    case UR_DEVICE_INFO_SINGLE_FP_CONFIG:
      return reply.u32(floating_point(number(CL_DEVICE_SINGLE_FP_CONFIG)));
    case UR_DEVICE_INFO_DOUBLE_FP_CONFIG:
      return reply.u32(floating_point(number(CL_DEVICE_DOUBLE_FP_CONFIG)));
    case UR_DEVICE_INFO_HALF_FP_CONFIG:
      return reply.u32(has("cl_khr_fp16") ? floating_point(number(CL_DEVICE_HALF_FP_CONFIG)) : 0);
    case UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES:
      return reply.u32(memory_orders(number(CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES)));
    case UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES:
      return reply.u32(memory_orders(number(CL_DEVICE_ATOMIC_FENCE_CAPABILITIES)));
    case UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES:
      return reply.u32(memory_scopes(number(CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES)));
    case UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES:
      return reply.u32(memory_scopes(number(CL_DEVICE_ATOMIC_FENCE_CAPABILITIES)));
    case UR_DEVICE_INFO_USM_DEVICE_SUPPORT:
      return reply.u32(
          usm_access(CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER));
    case UR_DEVICE_INFO_USM_HOST_SUPPORT:
      return reply.u32(usm_access(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, fine));
    case UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT:
      return reply.u32(usm_access(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, fine));
    case UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT:
      return reply.u32(usm_access(CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL, fine));
    case UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT:
      return reply.u32(usm_access(CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL,
                                  CL_DEVICE_SVM_FINE_GRAIN_SYSTEM));
    case UR_DEVICE_INFO_ATOMIC_64:
      return reply.truth(has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"));
    case UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT:
      return reply.truth(platform_.functions.clGetDeviceGlobalVariablePointerINTEL);
    case UR_DEVICE_INFO_USE_NATIVE_ASSERT: return reply.truth(has("cl_intel_devicelib_assert"));
    case UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION: {
      // The version reads "OpenCL 3.0 ...".
      const std::string version = query_text(cl().clGetDeviceInfo, id(), CL_DEVICE_VERSION);
      answer.text(version.substr(version.find(' ') + 1, 3));
      return true;
    }
    case UR_DEVICE_INFO_MAX_WORK_GROUPS_3D:
      answer.set<backend::Size3>({SIZE_MAX, SIZE_MAX, SIZE_MAX});
      return true;
    case UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL: {
      const auto sizes =
          query_list<std::size_t>(cl().clGetDeviceInfo, id(), CL_DEVICE_SUB_GROUP_SIZES_INTEL);
      answer.list<std::uint32_t>(std::vector<std::uint32_t>(sizes.begin(), sizes.end()));
      return true;
    }
    case UR_DEVICE_INFO_SUPPORTED_PARTITIONS: {
      // UR's kinds of partition have the values of OpenCL's.
      std::vector<ur_device_partition_t> kinds;
      for (const auto kind : query_list<cl_device_partition_property>(
               cl().clGetDeviceInfo, id(), CL_DEVICE_PARTITION_PROPERTIES)) {
        if (kind >= CL_DEVICE_PARTITION_EQUALLY && kind <= CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN) {
          kinds.push_back(static_cast<ur_device_partition_t>(kind));
        }
      }
      answer.list<ur_device_partition_t>(kinds);
      return true;
    }
    default: return false;
  }
}

backend::Clocks Device::read_clocks() {
  backend::Clocks clocks;
  check(cl().clGetDeviceAndHostTimer(id(), &clocks.device, &clocks.host),
        "clGetDeviceAndHostTimer");
  return clocks;
}

std::vector<std::unique_ptr<backend::Device>> Device::partition(
    std::span<const ur_device_partition_property_t> properties) {
  static_assert(UR_DEVICE_PARTITION_EQUALLY == CL_DEVICE_PARTITION_EQUALLY &&
                UR_DEVICE_PARTITION_BY_COUNTS == CL_DEVICE_PARTITION_BY_COUNTS &&
                UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN == CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN);
  std::vector<cl_device_partition_property> list{properties.front().type};
  for (const auto& property : properties) list.push_back(property.value.count);
  list.insert(list.end(), {0, 0});

  cl_uint count = 0;
  check(cl().clCreateSubDevices(id(), list.data(), 0, nullptr, &count), "clCreateSubDevices");
  std::vector<cl_device_id> ids(count);
  check(cl().clCreateSubDevices(id(), list.data(), count, ids.data(), nullptr),
        "clCreateSubDevices");
  std::vector<std::unique_ptr<backend::Device>> parts(count);
  for (cl_uint i = 0; i < count; ++i) parts[i] = std::make_unique<Device>(platform_, ids[i]);
  return parts;
}

}  // namespace urr::adapters::opencl

namespace urr::adapters::backend {

ur_backend_t identity(bool /*under_loader*/) {
  return UR_BACKEND_OPENCL;
}

std::vector<std::unique_ptr<Platform>> discover() {
  using opencl::cl;
  cl_uint count = 0;
  cl().clGetPlatformIDs(0, nullptr, &count);
  require(count != 0, UR_RESULT_ERROR_DEVICE_NOT_FOUND,
          "the OpenCL ICD loader found no driver; install one, or name the folder of its .icd file "
          "in OCL_ICD_VENDORS");
  std::vector<cl_platform_id> ids(count);
  opencl::check(cl().clGetPlatformIDs(count, ids.data(), nullptr), "clGetPlatformIDs");

  std::vector<std::unique_ptr<Platform>> platforms;
  std::string problems;
  for (auto* id : ids) {
    if (auto platform = opencl::open_platform(id, problems))
      platforms.push_back(std::move(platform));
  }
  if (platforms.empty()) {
    throw Error(UR_RESULT_ERROR_DEVICE_NOT_FOUND,
                "no OpenCL device takes SPIR-V and has USM or SVM" + problems);
  }
  return platforms;
}

std::vector<bool> reserve_addresses(std::span<const AddressRange> /*ranges*/) {
  fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "OpenCL cannot choose an allocation's address");
}

}  // namespace urr::adapters::backend
