#pragma once

#include <algorithm>
#include <cstdint>

namespace urr::capture {

/// One thread's now(), at a third of the cost. For up to 50 us after it has read the real clock, it
/// counts the CPU's ticks instead, which keeps it within about 50 ns. No two readings are equal.
class CallClock {
 public:
  CallClock();

  std::uint64_t read() {
    const std::uint64_t ticks = span_ != 0 ? __builtin_ia32_rdtsc() - anchor_.ticks : 0;
    const std::uint64_t time = ticks < span_ ? anchor_.time + (ticks * scale_ >> 32) : set();
    return last_ = std::max(last_ + 1, time);
  }

 private:
  struct Reading {
    std::uint64_t ticks = 0;
    std::uint64_t time = 0;
  };
  /// Reads the real clock.
  std::uint64_t set();

  bool counts_ticks_;
  /// Where the measuring of the rate began.
  Reading origin_;
  Reading anchor_;
  /// Nanoseconds a tick, times 2^32.
  std::uint64_t scale_ = 0;
  /// The ticks for which the anchor holds.
  std::uint64_t span_ = 0;
  std::uint64_t last_ = 0;
};

}  // namespace urr::capture
