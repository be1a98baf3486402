#include "capture/layer/call_clock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string_view>

#include "support/fast_paths.hpp"
#include "support/system.hpp"

namespace urr::capture {
namespace {

constexpr std::uint64_t span_nanoseconds = 50'000;
constexpr std::uint64_t calibration_nanoseconds = 2'000'000;
/// A reading that took longer was interrupted, so its ticks and its time do not belong together.
constexpr std::uint64_t longest_reading_ticks = 500;

/// The kernel uses the ticks only if they are steady, and agree between cores.
bool kernel_counts_ticks() {
  const Descriptor file(open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                             O_RDONLY | O_CLOEXEC));
  std::array<char, 8> name{};
  return read(file.get(), name.data(), name.size() - 1) > 0 &&
         std::string_view(name.data()) == "tsc\n";
}

}  // namespace

CallClock::CallClock() {
  static const bool can_count = takes_fast_path(FastPath::calls) && kernel_counts_ticks();
  counts_ticks_ = can_count;
}

std::uint64_t CallClock::set() {
  if (!counts_ticks_) return now();
  const std::uint64_t before = __builtin_ia32_rdtsc();
  const std::uint64_t time = now();
  const std::uint64_t taken = __builtin_ia32_rdtsc() - before;
  span_ = 0;
  if (taken > longest_reading_ticks) return time;
  anchor_ = {before + taken / 2, time};
  if (origin_.time == 0) origin_ = anchor_;
  if (const std::uint64_t passed = time - origin_.time; passed >= calibration_nanoseconds) {
    const auto scale = static_cast<std::uint64_t>(
        static_cast<double>(passed) / static_cast<double>(anchor_.ticks - origin_.ticks) * 0x1p32);
    // Two rates that differ show a jump, as when the machine has slept.
    const bool agrees =
        scale_ == 0 || std::max(scale, scale_) - std::min(scale, scale_) < scale >> 9;
    scale_ = agrees ? scale : 0;
    origin_ = anchor_;
  }
  if (scale_ != 0) span_ = (span_nanoseconds << 32) / scale_;
  return time;
}

}  // namespace urr::capture
