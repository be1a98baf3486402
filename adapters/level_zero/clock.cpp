#include "adapters/level_zero/clock.hpp"

namespace urr::adapters::level_zero {
namespace {

constexpr std::uint64_t nanoseconds_per_second = 1'000'000'000;

/// A wider counter is treated as if it wrapped too, which keeps the sums far from overflow.
Ticks period_of(std::uint32_t valid_bits) {
  constexpr std::uint32_t enough = 44;
  return Ticks{1} << (valid_bits == 0 ? enough : std::min(valid_bits, enough));
}

Ticks first_from(Ticks start, std::uint64_t low_bits, Ticks period) {
  return start + ((low_bits - start) & (period - 1));
}

std::uint64_t scale(std::uint64_t value, std::uint64_t times, std::uint64_t over) {
  return static_cast<__uint128_t>(value) * times / over;
}

}  // namespace

Clock::Clock(ze_device_handle_t device, std::uint64_t ticks_per_second, std::uint32_t valid_bits,
             std::uint32_t kernel_valid_bits)
    : device_(device),
      frequency_(std::max<std::uint64_t>(ticks_per_second, 1)),
      period_(period_of(valid_bits)),
      kernel_period_(std::min(period_, period_of(kernel_valid_bits))) {}

std::uint64_t Clock::nanoseconds(Ticks ticks) const {
  return scale(ticks, nanoseconds_per_second, frequency_);
}

Ticks Clock::extrapolate(HostClock::time_point to) const {
  return sampled_ + scale(std::chrono::nanoseconds(to - sampled_at_).count(), frequency_,
                          nanoseconds_per_second);
}

std::uint64_t Clock::sample() {
  std::uint64_t host = 0;
  std::uint64_t low_bits = 0;
  URR_ZE(zeDeviceGetGlobalTimestamps, device_, &host, &low_bits);
  const auto now = HostClock::now();
  // The host's clock tells how often the timer has wrapped. Counting starts a period in, so that
  // no time is zero or below.
  sampled_ =
      first_from(sampled_ != 0 ? extrapolate(now) - period_ / 2 : period_, low_bits, period_);
  sampled_at_ = now;
  return host;
}

backend::Clocks Clock::read() {
  const std::lock_guard lock(mutex_);
  const std::uint64_t host = sample();
  return {nanoseconds(sampled_), host};
}

Ticks Clock::estimate_now() {
  const std::lock_guard lock(mutex_);
  if (sampled_ == 0 || HostClock::now() - sampled_at_ > std::chrono::seconds(1)) sample();
  return extrapolate(HostClock::now());
}

Ticks Clock::widen(std::uint64_t kernel_timestamp, Ticks earliest) const {
  // Estimates drift, and the host sees a command end a little after its timestamp.
  const Ticks slack = kernel_period_ / 8;
  return first_from(earliest - slack, kernel_timestamp, kernel_period_);
}

}  // namespace urr::adapters::level_zero
