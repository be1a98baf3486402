// A GPU, with its events and its clock.
#pragma once

#include <mutex>

#include "adapters/gpu/driver.hpp"

namespace urr::adapters::gpu {

/// Nanoseconds on CLOCK_MONOTONIC.
std::uint64_t host_time();

/// Lasts as long as the process, and so do the driver's objects that it holds.
class Device : public backend::Device {
 public:
  explicit Device(std::unique_ptr<Driver> driver);

  bool describe(ur_device_info_t property, const Answer& answer) override;
  backend::Clocks read_clocks() override;

  Driver& driver() const { return *driver_; }

  /// Making an event costs more than a launch, so they are used again.
  EventHandle take_event(bool timed);
  void return_event(EventHandle event, bool timed);

  /// Puts a command on the device's clock, from its completed events and a host_time().
  backend::Times times(std::uint64_t submitted_on_host, EventHandle start, EventHandle end);

 private:
  /// The driver tells only the time between two events, as a float. So that it stays precise,
  /// times are measured from a recent event.
  struct Anchor {
    EventHandle event = nullptr;
    backend::Clocks clocks;
  };

  std::int64_t nanoseconds_between(EventHandle from, EventHandle to);
  backend::Clocks sample_clocks();

  std::unique_ptr<Driver> driver_;

  std::mutex events_mutex_;
  std::array<std::vector<EventHandle>, 2> spare_events_;

  std::mutex clock_mutex_;
  StreamHandle clock_stream_ = nullptr;
  EventHandle probe_ = nullptr;
  Anchor anchor_;
};

}  // namespace urr::adapters::gpu
