// A device's timer, widened to 64 bits. The hardware keeps 32 to 36 bits of it, and a kernel's
// timestamps often fewer: 32 bits at 19.2 MHz wrap around every 224 seconds.
#pragma once

#include <chrono>
#include <mutex>

#include "adapters/level_zero/api.hpp"

namespace urr::adapters::level_zero {

using Ticks = std::uint64_t;

class Clock {
 public:
  Clock(ze_device_handle_t device, std::uint64_t ticks_per_second, std::uint32_t valid_bits,
        std::uint32_t kernel_valid_bits);

  backend::Clocks read();
  /// Costs no driver call, but for one a second.
  Ticks estimate_now();

  /// The first time that has these low bits and is not clearly before `earliest`.
  Ticks widen(std::uint64_t kernel_timestamp, Ticks earliest) const;
  /// To see each wrap-around of a running command, look at it this often, in nanoseconds.
  std::uint64_t watch_interval() const { return nanoseconds(kernel_period_ / 8); }

  std::uint64_t nanoseconds(Ticks ticks) const;

 private:
  using HostClock = std::chrono::steady_clock;

  /// Returns the driver's host time. The caller holds the mutex.
  std::uint64_t sample();
  Ticks extrapolate(HostClock::time_point to) const;

  ze_device_handle_t device_;
  std::uint64_t frequency_;
  Ticks period_;
  Ticks kernel_period_;

  std::mutex mutex_;
  /// Zero before the first sample.
  Ticks sampled_ = 0;
  HostClock::time_point sampled_at_;
};

}  // namespace urr::adapters::level_zero
