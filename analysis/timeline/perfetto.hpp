#pragma once

#include "analysis/timeline/timeline.hpp"

namespace urr::timeline {

/// Writes the lanes, the arrows and the allocated memory as Chrome trace events in JSON, which
/// Perfetto opens. `wanted` picks the calls; an arrow needs both its ends. The text goes to `write`
/// in pieces. Returns the number of slices, and throws trace::Damaged.
std::uint64_t write_perfetto(const Timeline& timeline, const std::function<bool(CallId)>& wanted,
                             const std::function<void(std::string_view)>& write);

}  // namespace urr::timeline
