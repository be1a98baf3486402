// An NVIDIA GPU, through its primary context.
#include <bit>

#include "adapters/cuda/addresses.hpp"
#include "adapters/cuda/code.hpp"

namespace urr::adapters::cuda {
namespace {

using gpu::EventHandle;
using gpu::StreamHandle;

CUstream native(StreamHandle stream) {
  return reinterpret_cast<CUstream>(stream);
}

CUevent native(EventHandle event) {
  return reinterpret_cast<CUevent>(event);
}

gpu::Properties read_properties(CUdevice device) {
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    check(cu().cuDeviceGetAttribute(&value, which, device), "cuDeviceGetAttribute");
    return value;
  };
  const auto text = [&](auto query, const char* what) {
    std::array<char, 256> chars{};
    check(query(chars.data(), chars.size() - 1, device), what);
    return std::string(chars.data());
  };
  CUuuid uuid{};
  check(cu().cuDeviceGetUuid(&uuid, device), "cuDeviceGetUuid");
  std::size_t memory = 0;
  check(cu().cuDeviceTotalMem(&memory, device), "cuDeviceTotalMem");
  int version = 0;
  check(cu().cuDriverGetVersion(&version), "cuDriverGetVersion");

#define URR_GET(name) attribute(CU_DEVICE_ATTRIBUTE_##name)
  const std::string major = std::to_string(URR_GET(COMPUTE_CAPABILITY_MAJOR));
  const std::string minor = std::to_string(URR_GET(COMPUTE_CAPABILITY_MINOR));
  return {.name = text(cu().cuDeviceGetName, "cuDeviceGetName"),
          .vendor = "NVIDIA Corporation",
          .vendor_id = 0x10de,
          .pci_address = text(cu().cuDeviceGetPCIBusId, "cuDeviceGetPCIBusId"),
          .uuid = std::bit_cast<std::array<char, 16>>(uuid),
          .driver_version =
              "CUDA " + std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10),
          .architecture = major + '.' + minor,
          .target = "cuda:sm_" + major + minor,
          .binary_target = UR_DEVICE_BINARY_TARGET_NVPTX64,
          .compute_units = URR_GET(MULTIPROCESSOR_COUNT),
          .clock_khz = URR_GET(CLOCK_RATE),
          .registers_per_group = URR_GET(MAX_REGISTERS_PER_BLOCK),
          .independent_sub_groups = true,
          .memory_bytes = memory,
          .memory_clock_khz = URR_GET(MEMORY_CLOCK_RATE),
          .memory_bus_bits = URR_GET(GLOBAL_MEMORY_BUS_WIDTH),
          .cache_bytes = URR_GET(L2_CACHE_SIZE),
          .constant_bytes = URR_GET(TOTAL_CONSTANT_MEMORY),
          .local_bytes = URR_GET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
          .corrects_errors = URR_GET(ECC_ENABLED) != 0,
          .is_integrated = URR_GET(INTEGRATED) != 0,
          .has_host_atomics = URR_GET(HOST_NATIVE_ATOMIC_SUPPORTED) != 0,
          .has_shared_memory = URR_GET(MANAGED_MEMORY) != 0,
          .has_concurrent_shared_access = URR_GET(CONCURRENT_MANAGED_ACCESS) != 0};
#undef URR_GET
}

CUmem_advise to_advice(gpu::Advice advice, bool set) {
  if (advice == gpu::Advice::read_mostly) {
    return set ? CU_MEM_ADVISE_SET_READ_MOSTLY : CU_MEM_ADVISE_UNSET_READ_MOSTLY;
  }
  if (advice == gpu::Advice::accessed_by) {
    return set ? CU_MEM_ADVISE_SET_ACCESSED_BY : CU_MEM_ADVISE_UNSET_ACCESSED_BY;
  }
  return set ? CU_MEM_ADVISE_SET_PREFERRED_LOCATION : CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION;
}

class Driver final : public gpu::Driver {
 public:
  explicit Driver(int ordinal) {
    check(cu().cuDeviceGet(&device_, ordinal), "cuDeviceGet");
    properties = read_properties(device_);
  }

  void activate() override {
    // Not before it is needed: a context takes addresses that a replay may want.
    std::call_once(opened_, [&] {
      check(cu().cuDevicePrimaryCtxRetain(&context_, device_), "cuDevicePrimaryCtxRetain");
    });
    CUcontext current = nullptr;
    check(cu().cuCtxGetCurrent(&current), "cuCtxGetCurrent");
    if (current != context_) check(cu().cuCtxSetCurrent(context_), "cuCtxSetCurrent");
  }

  std::size_t free_bytes() override {
    std::size_t available = 0;
    std::size_t total = 0;
    check(cu().cuMemGetInfo(&available, &total), "cuMemGetInfo");
    return available;
  }

  void* allocate(ur_usm_type_t type, std::size_t size) override {
    if (type == UR_USM_TYPE_HOST) {
      constexpr unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
      void* memory = nullptr;
      check(cu().cuMemHostAlloc(&memory, size, flags), "cuMemHostAlloc");
      return memory;
    }
    CUdeviceptr address = 0;
    if (type == UR_USM_TYPE_SHARED) {
      check(cu().cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL), "cuMemAllocManaged");
    } else {
      check(cu().cuMemAlloc(&address, size), "cuMemAlloc");
    }
    return reinterpret_cast<void*>(address);
  }

  void* allocate_at(std::uint64_t address, ur_usm_type_t type, std::size_t size,
                    std::span<gpu::Driver* const> users) override {
    std::vector places{location()};
    if (type != UR_USM_TYPE_DEVICE) {
      // Managed memory cannot be placed, so host memory stands in for it.
      places = {{CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}};
      for (const auto* user : users) places.push_back(static_cast<const Driver*>(user)->location());
    }
    const bool placed = Addresses::instance().place({address, size}, places.front(), places);
    return placed ? reinterpret_cast<void*>(address) : nullptr;
  }

  void free(void* memory, ur_usm_type_t type) override {
    const CUdeviceptr address = device_address(memory);
    if (Addresses::instance().is_placed(address)) return Addresses::instance().remove(address);
    if (type == UR_USM_TYPE_HOST) return check(cu().cuMemFreeHost(memory), "cuMemFreeHost");
    check(cu().cuMemFree(address), "cuMemFree");
  }

  StreamHandle create_stream(bool urgent) override {
    // The driver turns this into its highest priority.
    constexpr int highest = -100;
    CUstream stream = nullptr;
    check(cu().cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, urgent ? highest : 0),
          "cuStreamCreateWithPriority");
    return reinterpret_cast<StreamHandle>(stream);
  }
  void release_stream(StreamHandle stream) override { cu().cuStreamDestroy(native(stream)); }
  bool is_idle(StreamHandle stream) override {
    return cu().cuStreamQuery(native(stream)) == CUDA_SUCCESS;
  }
  void finish(StreamHandle stream) override {
    check(cu().cuStreamSynchronize(native(stream)), "waiting for the device");
  }

  EventHandle create_event(bool timed) override {
    CUevent event = nullptr;
    check(cu().cuEventCreate(&event, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING),
          "cuEventCreate");
    return reinterpret_cast<EventHandle>(event);
  }
  void record(StreamHandle stream, EventHandle event) override {
    check(cu().cuEventRecord(native(event), native(stream)), "cuEventRecord");
  }
  void enqueue_wait(StreamHandle stream, EventHandle event) override {
    check(cu().cuStreamWaitEvent(native(stream), native(event), 0), "cuStreamWaitEvent");
  }
  ur_event_status_t status(EventHandle event) override {
    const CUresult result = cu().cuEventQuery(native(event));
    if (result == CUDA_ERROR_NOT_READY) return UR_EVENT_STATUS_SUBMITTED;
    return result == CUDA_SUCCESS ? UR_EVENT_STATUS_COMPLETE : UR_EVENT_STATUS_ERROR;
  }
  void wait(EventHandle event) override {
    check(cu().cuEventSynchronize(native(event)), "waiting for the device");
  }
  float milliseconds_between(EventHandle from, EventHandle to) override {
    float milliseconds = 0;
    check(cu().elapsed_time(&milliseconds, native(from), native(to)), "cuEventElapsedTime");
    return milliseconds;
  }

  void copy(StreamHandle stream, std::byte* to, const std::byte* from, std::size_t size) override {
    check(cu().cuMemcpyAsync(device_address(to), device_address(from), size, native(stream)),
          "cuMemcpyAsync");
  }

  bool copy_rows(StreamHandle stream, const backend::Copy& rows) override {
    const CUDA_MEMCPY2D shape{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .srcDevice = device_address(rows.from),
                              .srcPitch = rows.from_pitch,
                              .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .dstDevice = device_address(rows.to),
                              .dstPitch = rows.to_pitch,
                              .WidthInBytes = rows.width,
                              .Height = rows.rows};
    const CUresult result = cu().cuMemcpy2DAsync(&shape, native(stream));
    if (result == CUDA_ERROR_INVALID_VALUE) return false;
    check(result, "cuMemcpy2DAsync");
    return true;
  }

  void fill(StreamHandle stream, std::byte* to, std::uint32_t value, std::size_t size,
            std::size_t count) override {
    const auto set = [&](auto function) {
      check(function(device_address(to), value, count, native(stream)), "a fill");
    };
    if (size == 1) return set(cu().cuMemsetD8Async);
    size == 2 ? set(cu().cuMemsetD16Async) : set(cu().cuMemsetD32Async);
  }

  bool fill_rows(StreamHandle stream, const backend::Fill& rows, std::uint32_t value) override {
    const std::size_t size = rows.pattern.size();
    const auto set = [&](auto function) {
      check(function(device_address(rows.to), rows.pitch, value, rows.width / size, rows.rows,
                     native(stream)),
            "a fill");
      return true;
    };
    if (size == 1) return set(cu().cuMemsetD2D8Async);
    return size == 2 ? set(cu().cuMemsetD2D16Async) : set(cu().cuMemsetD2D32Async);
  }

  void prefetch(StreamHandle stream, const backend::Hint& hint) override {
    cu().cuMemPrefetchAsync_v2(device_address(hint.memory), hint.size, location(), 0,
                               native(stream));
  }
  void advise(const backend::Hint& hint, gpu::Advice advice, bool set, bool for_host) override {
    cu().cuMemAdvise_v2(device_address(hint.memory), hint.size, to_advice(advice, set),
                        for_host ? CUmemLocation{CU_MEM_LOCATION_TYPE_HOST, 0} : location());
  }

  std::unique_ptr<gpu::Code> load(const std::string& code, std::string& log) override {
    return load_code(code, properties.local_bytes, log);
  }
  std::string link(std::span<const std::string> binaries, std::string& log) override {
    return link_code(binaries, log);
  }

  void launch(StreamHandle stream, gpu::FunctionHandle entry, translate::Launch& plan) override {
    std::size_t size = plan.parameters.size();
    std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, plan.parameters.data(),
                               CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    check(cu().cuLaunchKernel(reinterpret_cast<CUfunction>(entry), plan.grid[0], plan.grid[1],
                              plan.grid[2], plan.block[0], plan.block[1], plan.block[2],
                              plan.dynamic_shared_bytes, native(stream), nullptr,
                              size ? extra.data() : nullptr),
          "cuLaunchKernel");
  }

 private:
  CUmemLocation location() const { return {CU_MEM_LOCATION_TYPE_DEVICE, device_}; }

  CUdevice device_ = 0;
  std::once_flag opened_;
  CUcontext context_ = nullptr;
};

}  // namespace
}  // namespace urr::adapters::cuda

namespace urr::adapters::backend {

ur_backend_t identity(bool under_loader) {
  return gpu::identity(under_loader, UR_BACKEND_CUDA, "URR_CUDA_IDENTITY", "cuda");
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

  std::vector<std::unique_ptr<gpu::Driver>> drivers(count);
  for (int i = 0; i < count; ++i) drivers[i] = std::make_unique<cuda::Driver>(i);
  return gpu::make_platforms("CUDA", std::move(drivers));
}

}  // namespace urr::adapters::backend
