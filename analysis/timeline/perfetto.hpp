#pragma once

#include "analysis/timeline/timeline.hpp"

namespace urr::timeline {

struct ExportedTrace {
  std::shared_ptr<const Timeline> timeline;
  /// Picks the calls; an arrow needs both its ends.
  std::function<bool(CallId)> wanted;
};

/// Writes the lanes, the arrows and the allocated memory as Chrome trace events in JSON, which
/// Perfetto opens. Several traces are put on one clock, as by align(). The text goes to `write`
/// in pieces. Returns the number of slices, and throws Error for a damaged trace.
std::uint64_t write_perfetto(std::span<const ExportedTrace> traces,
                             const std::function<void(std::string_view)>& write);

}  // namespace urr::timeline
