#pragma once

#include <vector>

#include "support/ranges.hpp"
#include "support/shadow.hpp"

namespace urr::replay {

/// Stands in for ordinary host memory of the recorded program, which a command reads or writes.
class Staging {
 public:
  /// Marks what a download has yet to write, and the padding that it must leave alone.
  static constexpr std::byte unwritten{0xcd};

  /// Room for the spans of recorded addresses, each as aligned as it was.
  explicit Staging(const Ranges& spans);
  /// Memory that a map gave.
  Staging(Range recorded, Address live) {
    parts_.push_back({recorded, pointer_to(live), SparseBytes(0)});
  }

  /// Where a recorded range lies now. Throws Damaged if it is not inside one span.
  std::byte* at(Range range) const;
  /// After an unmap, no range lies anywhere.
  void revoke() { parts_.clear(); }
  /// Gives back the memory of a large range that will not be read again, unless a map gave it.
  void discard(Range range) const;
  void mark_unwritten(const Ranges& ranges) const;
  /// The first of the ranges' bytes that is no longer marked, or zero.
  Address first_written(const Ranges& ranges) const;

 private:
  struct Part {
    Range recorded;
    std::byte* data;
    SparseBytes storage;
  };
  std::vector<Part> parts_;
  bool owns_memory_ = false;
};

}  // namespace urr::replay
