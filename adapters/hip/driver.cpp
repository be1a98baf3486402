// An AMD GPU, through the HIP runtime.
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <mutex>
#include <thread>

#include "adapters/hip/api.hpp"
#include "adapters/hip/code.hpp"

namespace urr::adapters::hip {
namespace {

using gpu::EventHandle;
using gpu::StreamHandle;

hipStream_t native(StreamHandle stream) {
  return reinterpret_cast<hipStream_t>(stream);
}

hipEvent_t native(EventHandle event) {
  return reinterpret_cast<hipEvent_t>(event);
}

std::string runtime_version() {
  int version = 0;
  check(api().hipRuntimeGetVersion(&version), "hipRuntimeGetVersion");
  return "HIP " + std::to_string(version / 10'000'000) + '.' +
         std::to_string(version / 100'000 % 100);
}

gpu::Properties to_properties(const hipDeviceProp_t& given, int ordinal) {
  hipUUID uuid{};
  check(api().hipDeviceGetUuid(&uuid, ordinal), "hipDeviceGetUuid");
  std::array<char, 64> address{};
  check(api().hipDeviceGetPCIBusId(address.data(), address.size() - 1, ordinal),
        "hipDeviceGetPCIBusId");
  const std::string architecture = given.gcnArchName;

  // The default grid stays: a larger one in Y or Z could overflow, which HIP does not report.
  translate::Limits limits{.max_threads = static_cast<std::uint32_t>(given.maxThreadsPerBlock),
                           .max_threads_in_x = UINT32_MAX,
                           .warp_size = static_cast<std::uint32_t>(given.warpSize)};
  std::ranges::copy(given.maxThreadsDim, limits.max_block.begin());

  // The name comes from a table of libdrm's, which a container may lack.
  return {
      .name = *given.name ? given.name : "AMD " + architecture.substr(0, architecture.find(':')),
      .vendor = "Advanced Micro Devices, Inc.",
      .vendor_id = 0x1002,
      .pci_address = address.data(),
      .uuid = std::bit_cast<std::array<char, 16>>(uuid),
      .driver_version = runtime_version(),
      .architecture = architecture,
      .target = "hip:" + architecture.substr(0, architecture.find(':')),
      .binary_target = UR_DEVICE_BINARY_TARGET_AMDGCN,
      .limits = limits,
      .compute_units = given.multiProcessorCount,
      .clock_khz = given.clockRate,
      .registers_per_group = given.regsPerBlock,
      .memory_bytes = given.totalGlobalMem,
      .memory_clock_khz = given.memoryClockRate,
      .memory_bus_bits = given.memoryBusWidth,
      .cache_bytes = given.l2CacheSize,
      .constant_bytes = static_cast<int>(std::min<std::size_t>(given.totalConstMem, INT32_MAX)),
      .local_bytes = static_cast<int>(given.sharedMemPerBlock),
      .corrects_errors = given.ECCEnabled != 0,
      .is_integrated = given.integrated != 0,
      // Without managed memory, host memory stands in.
      .has_shared_memory = true,
      .has_concurrent_shared_access = !given.managedMemory || given.concurrentManagedAccess};
}

hipMemoryAdvise to_advice(gpu::Advice advice, bool set) {
  if (advice == gpu::Advice::read_mostly) {
    return set ? hipMemAdviseSetReadMostly : hipMemAdviseUnsetReadMostly;
  }
  if (advice == gpu::Advice::accessed_by) {
    return set ? hipMemAdviseSetAccessedBy : hipMemAdviseUnsetAccessedBy;
  }
  return set ? hipMemAdviseSetPreferredLocation : hipMemAdviseUnsetPreferredLocation;
}

/// Left to find this out for a 2D copy, ROCm 5.7 counts twice the offset into pinned memory. To its
/// copy engines, all memory that it knows is the device's.
hipMemcpyKind direction_of(const backend::Copy& copy) {
  const auto is_known = [](const std::byte* memory) {
    void* start = nullptr;
    std::size_t size = 0;
    return api().hipMemGetAddressRange(&start, &size, const_cast<std::byte*>(memory)) == hipSuccess;
  };
  if (is_known(copy.from)) {
    return is_known(copy.to) ? hipMemcpyDeviceToDevice : hipMemcpyDeviceToHost;
  }
  return is_known(copy.to) ? hipMemcpyHostToDevice : hipMemcpyHostToHost;
}

bool takes_shape(hipError_t status, const char* what) {
  if (status == hipErrorInvalidValue || status == hipErrorInvalidPitchValue) return false;
  check(status, what);
  return true;
}

class Driver final : public gpu::Driver {
 public:
  explicit Driver(int ordinal) : ordinal_(ordinal) {
    hipDeviceProp_t given{};
    check(api().hipGetDeviceProperties(&given, ordinal), "hipGetDeviceProperties");
    properties = to_properties(given, ordinal);
    has_managed_memory_ = given.managedMemory != 0;
  }

  void activate() override {
    int current = 0;
    check(api().hipGetDevice(&current), "hipGetDevice");
    if (current != ordinal_) check(api().hipSetDevice(ordinal_), "hipSetDevice");
  }

  std::size_t free_bytes() override {
    std::size_t available = 0;
    std::size_t total = 0;
    check(api().hipMemGetInfo(&available, &total), "hipMemGetInfo");
    return available;
  }

  void* allocate(ur_usm_type_t type, std::size_t size) override {
    void* memory = nullptr;
    if (is_pinned(type)) {
      // Only coherent memory shows a running kernel what the host writes.
      constexpr unsigned flags =
          hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;
      check(api().hipHostMalloc(&memory, size, flags), "hipHostMalloc");
    } else if (type == UR_USM_TYPE_SHARED) {
      check(api().hipMallocManaged(&memory, size, hipMemAttachGlobal), "hipMallocManaged");
    } else {
      check(api().hipMalloc(&memory, size), "hipMalloc");
    }
    return memory;
  }

  void free(void* memory, ur_usm_type_t type) override {
    if (is_pinned(type)) return check(api().hipHostFree(memory), "hipHostFree");
    check(api().hipFree(memory), "hipFree");
  }

  // hipStreamDestroy would wait for the stream's commands, so streams are kept and used again.
  StreamHandle create_stream(bool urgent) override {
    if (!urgent) {
      const std::lock_guard lock(streams_mutex_);
      const auto idle =
          std::ranges::find_if(spare_streams_, [&](StreamHandle each) { return is_idle(each); });
      if (idle != spare_streams_.end()) {
        StreamHandle stream = *idle;
        spare_streams_.erase(idle);
        return stream;
      }
    }
    hipStream_t stream = nullptr;
    check(api().hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, urgent ? -1 : 0),
          "hipStreamCreateWithPriority");
    return reinterpret_cast<StreamHandle>(stream);
  }
  void release_stream(StreamHandle stream) override {
    const std::lock_guard lock(streams_mutex_);
    spare_streams_.push_back(stream);
  }
  bool is_idle(StreamHandle stream) override {
    return api().hipStreamQuery(native(stream)) == hipSuccess;
  }
  void finish(StreamHandle stream) override {
    check(api().hipStreamSynchronize(native(stream)), "waiting for the device");
  }

  EventHandle create_event(bool timed) override {
    hipEvent_t event = nullptr;
    check(api().hipEventCreateWithFlags(&event, timed ? hipEventDefault : hipEventDisableTiming),
          "hipEventCreateWithFlags");
    return reinterpret_cast<EventHandle>(event);
  }
  void record(StreamHandle stream, EventHandle event) override {
    check(api().hipEventRecord(native(event), native(stream)), "hipEventRecord");
  }
  void enqueue_wait(StreamHandle stream, EventHandle event) override {
    check(api().hipStreamWaitEvent(native(stream), native(event), 0), "hipStreamWaitEvent");
  }
  ur_event_status_t status(EventHandle event) override {
    const hipError_t result = api().hipEventQuery(native(event));
    if (result == hipErrorNotReady) return UR_EVENT_STATUS_SUBMITTED;
    return result == hipSuccess ? UR_EVENT_STATUS_COMPLETE : UR_EVENT_STATUS_ERROR;
  }

  // hipEventSynchronize locks the event for as long as it waits. Another thread could then neither
  // ask about it nor enqueue a command behind it, though the kernel may be waiting for that thread.
  void wait(EventHandle event) override {
    using namespace std::chrono_literals;
    const auto start = std::chrono::steady_clock::now();
    hipError_t result = hipSuccess;
    while ((result = api().hipEventQuery(native(event))) == hipErrorNotReady) {
      // A sleep oversleeps by about 50 us, which matters little by then.
      if (std::chrono::steady_clock::now() - start > 5ms) {
        std::this_thread::sleep_for(20us);
      } else {
        std::this_thread::yield();
      }
    }
    check(result, "waiting for the device");
  }

  float milliseconds_between(EventHandle from, EventHandle to) override {
    float milliseconds = 0;
    check(api().hipEventElapsedTime(&milliseconds, native(from), native(to)),
          "hipEventElapsedTime");
    return milliseconds;
  }

  void copy(StreamHandle stream, std::byte* to, const std::byte* from, std::size_t size) override {
    check(api().hipMemcpyAsync(to, from, size, hipMemcpyDefault, native(stream)), "hipMemcpyAsync");
  }

  bool copy_rows(StreamHandle stream, const backend::Copy& rows) override {
    return takes_shape(
        api().hipMemcpy2DAsync(rows.to, rows.to_pitch, rows.from, rows.from_pitch, rows.width,
                               rows.rows, direction_of(rows), native(stream)),
        "hipMemcpy2DAsync");
  }

  void fill(StreamHandle stream, std::byte* to, std::uint32_t value, std::size_t size,
            std::size_t count) override {
    const auto set = [&](auto function) {
      check(function(to, value, count, native(stream)), "a fill");
    };
    if (size == 1) return set(api().hipMemsetD8Async);
    size == 2 ? set(api().hipMemsetD16Async) : set(api().hipMemsetD32Async);
  }

  // HIP fills rows with bytes only.
  bool fill_rows(StreamHandle stream, const backend::Fill& rows, std::uint32_t value) override {
    return rows.pattern.size() == 1 &&
           takes_shape(api().hipMemset2DAsync(rows.to, rows.pitch, value, rows.width, rows.rows,
                                              native(stream)),
                       "a fill");
  }

  void prefetch(StreamHandle stream, const backend::Hint& hint) override {
    if (!has_managed_memory_) return;
    static_cast<void>(api().hipMemPrefetchAsync(hint.memory, hint.size, ordinal_, native(stream)));
  }
  void advise(const backend::Hint& hint, gpu::Advice advice, bool set, bool for_host) override {
    if (!has_managed_memory_) return;
    static_cast<void>(api().hipMemAdvise(hint.memory, hint.size, to_advice(advice, set),
                                         for_host ? hipCpuDeviceId : ordinal_));
  }

  std::unique_ptr<gpu::Code> load(const std::string& code, std::string& /*log*/) override {
    return load_code(code, properties.architecture);
  }
  std::string link(std::span<const std::string> /*binaries*/, std::string& /*log*/) override {
    fail(UR_RESULT_ERROR_PROGRAM_LINK_FAILURE, "HIP cannot link code objects with one another");
  }

  void launch(StreamHandle stream, gpu::FunctionHandle entry, translate::Launch& plan) override {
    std::size_t size = plan.parameters.size();
    std::array<void*, 5> extra{HIP_LAUNCH_PARAM_BUFFER_POINTER, plan.parameters.data(),
                               HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    const hipError_t result = api().hipModuleLaunchKernel(
        reinterpret_cast<hipFunction_t>(entry), plan.grid[0], plan.grid[1], plan.grid[2],
        plan.block[0], plan.block[1], plan.block[2], plan.dynamic_shared_bytes, native(stream),
        nullptr, size ? extra.data() : nullptr);
    check(result, result == hipErrorIllegalState
                      ? "the launch, which needs PCIe atomics if the kernel has printf or assert,"
                      : "hipModuleLaunchKernel");
  }

 private:
  bool is_pinned(ur_usm_type_t type) const override {
    return type == UR_USM_TYPE_HOST || (type == UR_USM_TYPE_SHARED && !has_managed_memory_);
  }

  int ordinal_;
  bool has_managed_memory_ = false;

  std::mutex streams_mutex_;
  std::vector<StreamHandle> spare_streams_;
};

std::string why_no_gpu() {
  constexpr const char* kernel_driver = "/dev/kfd";
  const std::string found = "AMD's runtime, " + runtime_version() + ", found no GPU";
  if (access(kernel_driver, F_OK) != 0) {
    return found +
           ": there is no /dev/kfd; load the amdgpu driver, or give the container that file";
  }
  if (access(kernel_driver, R_OK | W_OK) != 0) {
    return found + ": /dev/kfd is closed to this user; join its group, which is render or video";
  }
  return found + "; see rocminfo, HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES";
}

}  // namespace
}  // namespace urr::adapters::hip

namespace urr::adapters::backend {

ur_backend_t identity(bool under_loader) {
  return gpu::identity(under_loader, UR_BACKEND_HIP, "URR_HIP_IDENTITY", "hip");
}

std::vector<std::unique_ptr<Platform>> discover() {
  using hip::api;
  int count = 0;
  // With no GPU, ROCm 5 answers its first call with the second of these.
  if (const hipError_t status = api().hipInit(0);
      status != hipErrorNoDevice && status != hipErrorInvalidDevice) {
    hip::check(status, "starting AMD's runtime");
    hip::check(api().hipGetDeviceCount(&count), "hipGetDeviceCount");
  }
  if (count == 0) throw Error(UR_RESULT_ERROR_DEVICE_NOT_FOUND, hip::why_no_gpu());

  std::vector<std::unique_ptr<gpu::Driver>> drivers(count);
  for (int i = 0; i < count; ++i) drivers[i] = std::make_unique<hip::Driver>(i);
  return gpu::make_platforms("HIP", std::move(drivers));
}

std::vector<bool> reserve_addresses(std::span<const AddressRange> /*ranges*/) {
  fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
       "the HIP adapter cannot choose an allocation's address");
}

}  // namespace urr::adapters::backend
