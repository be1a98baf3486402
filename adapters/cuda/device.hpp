// An NVIDIA GPU, with its primary context, its events and its clock.
#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "adapters/cuda/api.hpp"

namespace urr::adapters::cuda {

/// Nanoseconds on CLOCK_MONOTONIC.
std::uint64_t host_time();

/// Lasts as long as the process, and so do the driver's objects that it holds.
class Device : public backend::Device {
 public:
  explicit Device(int ordinal);

  bool describe(ur_device_info_t property, const Answer& answer) override;
  backend::Clocks read_clocks() override;

  /// Makes the device's context the calling thread's. Most driver calls need that.
  void activate();
  int attribute(CUdevice_attribute which) const;
  CUdevice id() const { return device_; }

  /// Making an event costs more than a launch, so they are used again.
  CUevent take_event(bool timed);
  void return_event(CUevent event, bool timed);

  /// Puts a command on the device's clock, from its completed events and a host_time().
  backend::Times times(std::uint64_t submitted_on_host, CUevent start, CUevent end);

 private:
  /// CUDA tells only the time between two events, as a float. So that it stays precise, times
  /// are measured from a recent event.
  struct Anchor {
    CUevent event = nullptr;
    backend::Clocks clocks;
  };

  backend::Clocks sample_clocks();

  CUdevice device_ = 0;
  std::once_flag opened_;
  CUcontext context_ = nullptr;

  std::mutex events_mutex_;
  std::array<std::vector<CUevent>, 2> spare_events_;

  std::mutex clock_mutex_;
  CUstream clock_stream_ = nullptr;
  CUevent probe_ = nullptr;
  Anchor anchor_;
};

}  // namespace urr::adapters::cuda
