#pragma once

#include <chrono>

#include "runtime/runtime.hpp"

namespace urr::runtime {

/// Whether a command has ended, well or badly. Never blocks.
bool has_finished(const Runtime& runtime, Handle event);

/// Waits for a command, but gives up after the limit, which urEventWait cannot do.
bool wait_at_most(const Runtime& runtime, Handle event, std::chrono::nanoseconds limit);

struct DeviceTimes {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};
/// For a finished command on a queue with profiling. In the device's own nanoseconds.
std::optional<DeviceTimes> device_times(const Runtime& runtime, Handle event);

}  // namespace urr::runtime
