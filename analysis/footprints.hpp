// The bytes that a command is sure to use, which no other thread may touch while it runs.
#pragma once

#include <functional>

#include "analysis/regions.hpp"
#include "trace/cursor.hpp"

namespace urr::analysis {

/// Reads the trace on its own, and only as far as it is asked.
class Footprints {
 public:
  explicit Footprints(trace::Reader& reader) : cursor_(reader), accesses_(reader) {}

  /// Valid as long as this object. Empty unless the command follows the last one asked about, or is
  /// that one. `on_step` is called for each record that is read. Throws Damaged.
  std::vector<Region> of(CallId command, const std::function<void()>& on_step = {});

 private:
  trace::Cursor cursor_;
  Accesses accesses_;
  Regions regions_{accesses_};
  CallId latest_{};
  std::vector<Region> found_;
};

/// Those of the offsets that the regions have in the memory which that call made.
Ranges bytes_in(std::span<const Region> regions, CallId allocation, const Ranges& within);

}  // namespace urr::analysis
