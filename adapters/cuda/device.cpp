#include "adapters/cuda/device.hpp"

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "adapters/cuda/context.hpp"

namespace urr::adapters::cuda {
namespace {

// A float holds this many milliseconds to about 60 ns.
constexpr std::uint64_t anchor_life = 1'000'000'000;

constexpr const char* extensions =
    "cl_khr_il_program cl_khr_fp16 cl_khr_fp64 cl_khr_subgroups cl_khr_int64_base_atomics "
    "cl_khr_int64_extended_atomics cl_intel_devicelib_assert";

std::int64_t nanoseconds_between(CUevent from, CUevent to) {
  float milliseconds = 0;
  check(cu().elapsed_time(&milliseconds, from, to), "cuEventElapsedTime");
  return std::llround(milliseconds * 1e6);
}

std::string driver_version() {
  int version = 0;
  check(cu().cuDriverGetVersion(&version), "cuDriverGetVersion");
  return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

class Platform : public backend::Platform {
 public:
  std::unique_ptr<backend::Context> create_context(
      std::span<backend::Device* const> members) override {
    return std::make_unique<Context>(members);
  }
};

}  // namespace

std::uint64_t host_time() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Device::Device(int ordinal) {
  check(cu().cuDeviceGet(&device_, ordinal), "cuDeviceGet");
  binary_targets = {UR_DEVICE_BINARY_TARGET_NVPTX64, UR_DEVICE_BINARY_TARGET_SPIRV64};
}

void Device::activate() {
  // Not before it is needed: a context takes addresses that a replay may want.
  std::call_once(opened_, [&] {
    check(cu().cuDevicePrimaryCtxRetain(&context_, device_), "cuDevicePrimaryCtxRetain");
  });
  CUcontext current = nullptr;
  check(cu().cuCtxGetCurrent(&current), "cuCtxGetCurrent");
  if (current != context_) check(cu().cuCtxSetCurrent(context_), "cuCtxSetCurrent");
}

int Device::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(cu().cuDeviceGetAttribute(&value, which, device_), "cuDeviceGetAttribute");
  return value;
}

CUevent Device::take_event(bool timed) {
  CUevent event = nullptr;
  if (const std::lock_guard lock(events_mutex_); !spare_events_[timed].empty()) {
    event = spare_events_[timed].back();
    spare_events_[timed].pop_back();
    return event;
  }
  check(cu().cuEventCreate(&event, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING),
        "cuEventCreate");
  return event;
}

void Device::return_event(CUevent event, bool timed) {
  const std::lock_guard lock(events_mutex_);
  spare_events_[timed].push_back(event);
}

backend::Clocks Device::sample_clocks() {
  activate();
  if (!clock_stream_) {
    // The driver turns this into its highest priority.
    constexpr int priority = -100;
    check(cu().cuStreamCreateWithPriority(&clock_stream_, CU_STREAM_NON_BLOCKING, priority),
          "cuStreamCreateWithPriority");
  }
  if (!probe_) probe_ = take_event(true);
  check(cu().cuEventRecord(probe_, clock_stream_), "cuEventRecord");
  check(cu().cuEventSynchronize(probe_), "cuEventSynchronize");

  const std::uint64_t host = host_time();
  const backend::Clocks now{
      anchor_.event ? anchor_.clocks.device + nanoseconds_between(anchor_.event, probe_) : host,
      host};
  if (!anchor_.event || host - anchor_.clocks.host > anchor_life) {
    std::swap(anchor_.event, probe_);
    anchor_.clocks = now;
  }
  return now;
}

backend::Clocks Device::read_clocks() {
  const std::lock_guard lock(clock_mutex_);
  return sample_clocks();
}

backend::Times Device::times(std::uint64_t submitted_on_host, CUevent start, CUevent end) {
  const std::lock_guard lock(clock_mutex_);
  activate();
  if (!anchor_.event || host_time() - anchor_.clocks.host > anchor_life) sample_clocks();
  const std::uint64_t started = anchor_.clocks.device + nanoseconds_between(anchor_.event, start);
  const std::uint64_t submitted =
      std::min(started, submitted_on_host + (anchor_.clocks.device - anchor_.clocks.host));
  return {submitted, submitted, started, started + nanoseconds_between(start, end)};
}

bool Device::describe(ur_device_info_t property, const Answer& answer) {
  const auto give = [&]<class T>(T value) {
    answer.set<T>(value);
    return true;
  };
  const auto u32 = [&](std::uint32_t value) { return give(value); };
  const auto u64 = [&](std::uint64_t value) { return give(value); };
  const auto truth = [&](bool value) { return give(ur_bool_t{value}); };
  const auto text = [&](const std::string& value) {
    answer.text(value);
    return true;
  };
  const auto usm = [&](bool atomic, bool concurrent) {
    return u32(
        UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS |
        (atomic ? UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS : 0) |
        (concurrent ? UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS : 0) |
        (atomic && concurrent ? UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS : 0));
  };
  std::array<char, 256> chars{};
  std::size_t available = 0;
  std::size_t total = 0;

#define URR_GET(name) attribute(CU_DEVICE_ATTRIBUTE_##name)
  switch (property) {
    case UR_DEVICE_INFO_TYPE: return u32(UR_DEVICE_TYPE_GPU);
    case UR_DEVICE_INFO_VENDOR_ID: return u32(0x10de);
    case UR_DEVICE_INFO_VENDOR: return text("NVIDIA Corporation");
    case UR_DEVICE_INFO_NAME:
      check(cu().cuDeviceGetName(chars.data(), chars.size() - 1, device_), "cuDeviceGetName");
      return text(chars.data());
    case UR_DEVICE_INFO_PCI_ADDRESS:
      check(cu().cuDeviceGetPCIBusId(chars.data(), chars.size() - 1, device_),
            "cuDeviceGetPCIBusId");
      return text(chars.data());
    case UR_DEVICE_INFO_UUID: {
      CUuuid uuid{};
      check(cu().cuDeviceGetUuid(&uuid, device_), "cuDeviceGetUuid");
      return give(uuid);
    }
    case UR_DEVICE_INFO_DRIVER_VERSION: return text("CUDA " + driver_version());
    case UR_DEVICE_INFO_VERSION:
    case UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION:
      return text(std::to_string(URR_GET(COMPUTE_CAPABILITY_MAJOR)) + '.' +
                  std::to_string(URR_GET(COMPUTE_CAPABILITY_MINOR)));
    case UR_DEVICE_INFO_EXTENSIONS: return text(extensions);
    case UR_DEVICE_INFO_IL_VERSION:
      return text("SPIR-V_1.0 SPIR-V_1.1 SPIR-V_1.2 SPIR-V_1.3 SPIR-V_1.4");

    case UR_DEVICE_INFO_MAX_COMPUTE_UNITS: return u32(URR_GET(MULTIPROCESSOR_COUNT));
    case UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY: return u32(URR_GET(CLOCK_RATE) / 1000);
    case UR_DEVICE_INFO_MAX_REGISTERS_PER_WORK_GROUP: return u32(URR_GET(MAX_REGISTERS_PER_BLOCK));
    case UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE: return u64(URR_GET(MAX_THREADS_PER_BLOCK));
    // Translated kernels go past the hardware's limits in Y and Z.
    case UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES: {
      const std::size_t most = URR_GET(MAX_THREADS_PER_BLOCK);
      return give(backend::Size3{most, most, most});
    }
    case UR_DEVICE_INFO_MAX_WORK_GROUPS_3D: {
      const std::size_t most = URR_GET(MAX_GRID_DIM_X);
      return give(backend::Size3{most, most, most});
    }
    case UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS:
      return u32(URR_GET(MAX_THREADS_PER_BLOCK) / URR_GET(WARP_SIZE));
    case UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL:
      return give(std::array<std::uint32_t, 6>{1, 2, 4, 8, 16, 32});
    case UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS:
    case UR_DEVICE_INFO_ATOMIC_64:
    case UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT:
    case UR_DEVICE_INFO_USE_NATIVE_ASSERT: return truth(true);
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_SHORT:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_INT:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_FLOAT:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE:
    case UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE:
    case UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF: return u32(1);
    case UR_DEVICE_INFO_HALF_FP_CONFIG:
    case UR_DEVICE_INFO_SINGLE_FP_CONFIG:
    case UR_DEVICE_INFO_DOUBLE_FP_CONFIG:
      return u32(UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST |
                 UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO |
                 UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF | UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN |
                 UR_DEVICE_FP_CAPABILITY_FLAG_DENORM | UR_DEVICE_FP_CAPABILITY_FLAG_FMA);
    case UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES:
    case UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES:
      return u32(UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED | UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE |
                 UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE | UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL |
                 UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST);
    case UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES:
    case UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES:
      return u32(UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_ITEM |
                 UR_MEMORY_SCOPE_CAPABILITY_FLAG_SUB_GROUP |
                 UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP |
                 UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE | UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM);
    case UR_DEVICE_INFO_MAX_PARAMETER_SIZE: return u64(4000);
    case UR_DEVICE_INFO_PRINTF_BUFFER_SIZE: return u64(1 << 20);
    case UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION: return u64(500);

    case UR_DEVICE_INFO_GLOBAL_MEM_SIZE:
    case UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE:
      check(cu().cuDeviceTotalMem(&total, device_), "cuDeviceTotalMem");
      return u64(total);
    case UR_DEVICE_INFO_GLOBAL_MEM_FREE:
      activate();
      check(cu().cuMemGetInfo(&available, &total), "cuMemGetInfo");
      return u64(available);
    case UR_DEVICE_INFO_MEMORY_CLOCK_RATE: return u32(URR_GET(MEMORY_CLOCK_RATE) / 1000);
    case UR_DEVICE_INFO_MEMORY_BUS_WIDTH: return u32(URR_GET(GLOBAL_MEMORY_BUS_WIDTH));
    // In bits: the size of the largest type. A sub-buffer needs no more.
    case UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN: return u32(128 * 8);
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE:
      return u32(UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE);
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE: return u32(128);
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE: return u64(URR_GET(L2_CACHE_SIZE));
    case UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE: return u64(URR_GET(TOTAL_CONSTANT_MEMORY));
    case UR_DEVICE_INFO_MAX_CONSTANT_ARGS: return u32(8);
    case UR_DEVICE_INFO_LOCAL_MEM_TYPE: return u32(UR_DEVICE_LOCAL_MEM_TYPE_LOCAL);
    case UR_DEVICE_INFO_LOCAL_MEM_SIZE: return u64(URR_GET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
    case UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT: return truth(URR_GET(ECC_ENABLED));
    case UR_DEVICE_INFO_HOST_UNIFIED_MEMORY: return truth(URR_GET(INTEGRATED));
    case UR_DEVICE_INFO_USM_DEVICE_SUPPORT: return usm(true, true);
    case UR_DEVICE_INFO_USM_HOST_SUPPORT: return usm(URR_GET(HOST_NATIVE_ATOMIC_SUPPORTED), true);
    case UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT:
    case UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT:
      return URR_GET(MANAGED_MEMORY) ? usm(true, URR_GET(CONCURRENT_MANAGED_ACCESS)) : u32(0);
    default: return false;
  }
#undef URR_GET
}

}  // namespace urr::adapters::cuda

namespace urr::adapters::backend {

// SYCL refuses to hand SPIR-V to a backend that calls itself CUDA.
ur_backend_t identity(bool under_loader) {
  const char* name = std::getenv("URR_CUDA_IDENTITY");
  const bool is_cuda = name ? std::string_view(name) == "cuda" : !under_loader;
  return is_cuda ? UR_BACKEND_CUDA : UR_BACKEND_OPENCL;
}

std::vector<std::unique_ptr<Platform>> discover() {
  using cuda::cu;
  int count = 0;
  if (const CUresult status = cu().cuInit(0); status != CUDA_ERROR_NO_DEVICE) {
    cuda::check(status, "starting NVIDIA's driver");
    cuda::check(cu().cuDeviceGetCount(&count), "cuDeviceGetCount");
  }
  require(count != 0, UR_RESULT_ERROR_DEVICE_NOT_FOUND,
          "NVIDIA's driver found no GPU; see nvidia-smi and CUDA_VISIBLE_DEVICES");

  std::vector<std::unique_ptr<Platform>> platforms;
  Platform& platform = *platforms.emplace_back(std::make_unique<cuda::Platform>());
  // SYCL hides an OpenCL platform whose name holds "NVIDIA CUDA".
  platform.name = "urr on CUDA";
  platform.vendor = "NVIDIA Corporation";
  platform.version = "CUDA " + cuda::driver_version();
  for (int i = 0; i < count; ++i) platform.devices.push_back(std::make_unique<cuda::Device>(i));
  return platforms;
}

}  // namespace urr::adapters::backend
