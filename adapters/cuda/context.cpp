// Memory and streams.
#include "adapters/cuda/context.hpp"

#include <atomic>
#include <cstring>
#include <optional>

#include "adapters/cuda/addresses.hpp"

namespace urr::adapters::cuda {
namespace {

CUmemLocation location(CUmemLocationType type, int id = 0) {
  return {type, id};
}

/// A stream, and how far it is known to have got. Asking the driver about an event costs a third
/// of a launch, so one question about the stream answers for all the events in it.
class Progress {
 public:
  Progress() { check(cu().cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "cuStreamCreate"); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { cu().cuStreamDestroy(stream_); }

  CUstream stream() const { return stream_; }
  /// Numbers an event that has just been recorded.
  std::uint64_t count_event() { return ++recorded_; }

  /// False means that only the event itself can tell.
  bool has_passed(std::uint64_t event) {
    constexpr std::uint64_t worth_asking = 8;
    if (event <= passed_) return true;
    const std::uint64_t last = recorded_;
    if (last - event < worth_asking || cu().cuStreamQuery(stream_) != CUDA_SUCCESS) return false;
    passed_ = last;
    return true;
  }

 private:
  CUstream stream_ = nullptr;
  std::atomic<std::uint64_t> recorded_ = 0;
  std::atomic<std::uint64_t> passed_ = 0;
};

class Signal : public backend::Signal {
 public:
  Signal(Device& device, std::shared_ptr<Progress> progress, bool timed)
      : device_(device),
        progress_(std::move(progress)),
        timed_(timed),
        end_(device.take_event(timed)) {
    if (timed) submitted_ = host_time();
  }
  ~Signal() override {
    if (start_) device_.return_event(start_, true);
    device_.return_event(end_, timed_);
  }

  void record_start(CUstream stream) {
    start_ = device_.take_event(true);
    check(cu().cuEventRecord(start_, stream), "cuEventRecord");
  }
  void record_end(CUstream stream) {
    check(cu().cuEventRecord(end_, stream), "cuEventRecord");
    number_ = progress_->count_event();
  }
  CUevent end() const { return end_; }

  ur_event_status_t status() override {
    const CUresult status = cu().cuEventQuery(end_);
    if (status == CUDA_ERROR_NOT_READY) return UR_EVENT_STATUS_SUBMITTED;
    return status == CUDA_SUCCESS ? UR_EVENT_STATUS_COMPLETE : UR_EVENT_STATUS_ERROR;
  }

  void wait() override {
    if (progress_->has_passed(number_)) return;
    check(cu().cuEventSynchronize(end_), "waiting for the device");
  }

  // Kept, since asking again after the clock's anchor has moved would round differently.
  backend::Times times() override {
    const std::lock_guard lock(mutex_);
    if (!times_) times_ = device_.times(submitted_, start_ ? start_ : end_, end_);
    return *times_;
  }

 private:
  Device& device_;
  std::shared_ptr<Progress> progress_;
  std::uint64_t number_ = 0;
  bool timed_;
  CUevent start_ = nullptr;
  CUevent end_;
  std::uint64_t submitted_ = 0;
  std::mutex mutex_;
  std::optional<backend::Times> times_;
};

class Stream : public backend::Stream {
 public:
  Stream(Device& device, bool timed) : device_(device), timed_(timed) {
    device.activate();
    progress_ = std::make_shared<Progress>();
    stream_ = progress_->stream();
  }

  backend::SignalPtr submit(const backend::Command& command,
                            std::span<backend::Signal* const> waits, bool signal) override {
    device_.activate();
    for (auto* wait : waits) {
      check(cu().cuStreamWaitEvent(stream_, static_cast<Signal*>(wait)->end(), 0),
            "cuStreamWaitEvent");
    }
    const auto result = signal ? std::make_shared<Signal>(device_, progress_, timed_) : nullptr;
    if (signal && timed_ && !std::holds_alternative<backend::Marker>(command)) {
      result->record_start(stream_);
    }
    std::visit([this](const auto& each) { this->run(each); }, command);
    if (signal) result->record_end(stream_);
    return result;
  }

  void finish() override { check(cu().cuStreamSynchronize(stream_), "waiting for the device"); }

 private:
  static void run(const backend::Marker& /*marker*/) {}
  static void run(const backend::ImageCopy& /*copy*/) {
    fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "this device has no images");
  }

  void run(const backend::Launch& launch) { launch_kernel(stream_, launch, scratch_); }

  void run(const backend::Copy& copy) {
    const CUdeviceptr to = device_address(copy.to);
    const CUdeviceptr from = device_address(copy.from);
    if (copy.rows > 1) {
      const CUDA_MEMCPY2D rows{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                               .srcDevice = from,
                               .srcPitch = copy.from_pitch,
                               .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                               .dstDevice = to,
                               .dstPitch = copy.to_pitch,
                               .WidthInBytes = copy.width,
                               .Height = copy.rows};
      // The driver refuses some pitches. Then the rows go one by one.
      const CUresult status = cu().cuMemcpy2DAsync(&rows, stream_);
      if (status != CUDA_ERROR_INVALID_VALUE) return check(status, "cuMemcpy2DAsync");
    }
    for (std::size_t row = 0; row < copy.rows; ++row) {
      check(cu().cuMemcpyAsync(to + row * copy.to_pitch, from + row * copy.from_pitch, copy.width,
                               stream_),
            "cuMemcpyAsync");
    }
  }

  void run(const backend::Fill& fill) {
    std::uint32_t value = 0;
    std::memcpy(&value, fill.pattern.data(), fill.pattern.size());
    const CUdeviceptr to = device_address(fill.to);
    const std::size_t count = fill.width / fill.pattern.size();
    const auto set = [&](auto line, auto rows) {
      check(fill.rows == 1 ? line(to, value, count, stream_)
                           : rows(to, fill.pitch, value, count, fill.rows, stream_),
            "a fill");
    };
    switch (fill.pattern.size()) {
      case 1: return set(cu().cuMemsetD8Async, cu().cuMemsetD2D8Async);
      case 2: return set(cu().cuMemsetD16Async, cu().cuMemsetD2D16Async);
      default: return set(cu().cuMemsetD32Async, cu().cuMemsetD2D32Async);
    }
  }

  // The driver refuses a hint that does not suit the device or the memory, which does no harm.
  void run(const backend::Hint& hint) {
    const CUdeviceptr memory = device_address(hint.memory);
    const CUmemLocation device = location(CU_MEM_LOCATION_TYPE_DEVICE, device_.id());
    const CUmemLocation host = location(CU_MEM_LOCATION_TYPE_HOST);
    if (hint.prefetch) cu().cuMemPrefetchAsync_v2(memory, hint.size, device, 0, stream_);

    const auto advise = [&](ur_usm_advice_flags_t flag, CUmem_advise advice, CUmemLocation where) {
      if (hint.advice & flag) cu().cuMemAdvise_v2(memory, hint.size, advice, where);
    };
    advise(UR_USM_ADVICE_FLAG_SET_READ_MOSTLY, CU_MEM_ADVISE_SET_READ_MOSTLY, device);
    advise(UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY, CU_MEM_ADVISE_UNSET_READ_MOSTLY, device);
    advise(UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, device);
    advise(UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST, CU_MEM_ADVISE_SET_PREFERRED_LOCATION,
           host);
    advise(UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION |
               UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION_HOST,
           CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, device);
    advise(UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_DEVICE, CU_MEM_ADVISE_SET_ACCESSED_BY, device);
    advise(UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_DEVICE, CU_MEM_ADVISE_UNSET_ACCESSED_BY, device);
    advise(UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_HOST, CU_MEM_ADVISE_SET_ACCESSED_BY, host);
    advise(UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_HOST, CU_MEM_ADVISE_UNSET_ACCESSED_BY, host);
  }

  Device& device_;
  bool timed_;
  std::shared_ptr<Progress> progress_;
  CUstream stream_ = nullptr;
  LaunchScratch scratch_;
};

}  // namespace

Context::Context(std::span<backend::Device* const> members) {
  for (auto* member : members) devices_.push_back(&activate(member));
  // cuMemFree waits for one device at most, and unmapping waits for nothing.
  abilities = {.rows = true, .free_waits = false, .max_pattern = 4, .alignment = 256};
}

Device& Context::activate(backend::Device* device) {
  Device& chosen = device ? static_cast<Device&>(*device) : *devices_.front();
  chosen.activate();
  return chosen;
}

void* Context::allocate(ur_usm_type_t type, backend::Device* device, std::size_t size) {
  activate(device);
  if (type == UR_USM_TYPE_SHARED) return allocate_managed(size);
  if (type == UR_USM_TYPE_HOST) {
    void* memory = nullptr;
    check(cu().cuMemHostAlloc(&memory, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP),
          "cuMemHostAlloc");
    return memory;
  }
  CUdeviceptr memory = 0;
  check(cu().cuMemAlloc(&memory, size), "cuMemAlloc");
  return reinterpret_cast<void*>(memory);
}

// The driver grants more managed memory than the GPU has, and using it can hang the GPU. What has
// been granted may not have moved there yet, so it counts against what is free.
void* Context::allocate_managed(std::size_t size) {
  const std::lock_guard lock(managed_mutex_);
  std::size_t available = 0;
  std::size_t total = 0;
  check(cu().cuMemGetInfo(&available, &total), "cuMemGetInfo");
  require(managed_total_ + size <= available, UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
          "the shared memory asked for is more than the GPU has free");

  CUdeviceptr address = 0;
  check(cu().cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL), "cuMemAllocManaged");
  void* memory = reinterpret_cast<void*>(address);
  managed_total_ += managed_[memory] = size;
  return memory;
}

void* Context::allocate_at(std::uint64_t address, ur_usm_type_t type, backend::Device* device,
                           std::size_t size) {
  const Device& owner = activate(device);
  // Managed memory cannot be placed, so host memory stands in for it.
  std::vector users{type == UR_USM_TYPE_DEVICE ? location(CU_MEM_LOCATION_TYPE_DEVICE, owner.id())
                                               : location(CU_MEM_LOCATION_TYPE_HOST_NUMA)};
  if (type != UR_USM_TYPE_DEVICE) {
    for (const Device* each : devices_)
      users.push_back(location(CU_MEM_LOCATION_TYPE_DEVICE, each->id()));
  }
  const bool placed = Addresses::instance().place({address, size}, users.front(), users);
  return placed ? reinterpret_cast<void*>(address) : nullptr;
}

void Context::free(void* memory, ur_usm_type_t type) {
  activate(nullptr);
  const CUdeviceptr address = device_address(memory);
  if (Addresses::instance().is_placed(address)) return Addresses::instance().remove(address);
  if (type == UR_USM_TYPE_HOST) return check(cu().cuMemFreeHost(memory), "cuMemFreeHost");
  if (type == UR_USM_TYPE_SHARED) {
    const std::lock_guard lock(managed_mutex_);
    managed_total_ -= managed_.extract(memory).mapped();
  }
  check(cu().cuMemFree(address), "cuMemFree");
}

std::unique_ptr<backend::Stream> Context::create_stream(backend::Device& device, bool timed) {
  return std::make_unique<Stream>(static_cast<Device&>(device), timed);
}

}  // namespace urr::adapters::cuda
