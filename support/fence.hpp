#pragma once

#include <cstdint>

namespace urr {

/// Recording keeps allocations this far from every multiple of 2^32, where an address reads like
/// two small integers. So replay knows that such a number is no pointer.
inline constexpr std::uint32_t fence_margin = 32 << 20;

}  // namespace urr
