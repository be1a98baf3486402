#pragma once

#include <vector>

#include "support/written_pages.hpp"

namespace urr {

/// Zeroed bytes that take room only where they are written.
class SparseBytes {
 public:
  explicit SparseBytes(std::size_t size);
  std::byte* data() { return small_.empty() ? large_.data() : small_.data(); }

 private:
  std::vector<std::byte> small_;
  Mapping large_;
};

/// A copy of host-visible memory as it is believed to be, and the means to find where it is not.
/// All ranges are offsets. The copy is the ground truth; a page tracker only narrows the search.
class Shadow {
 public:
  /// The copy starts as all `fill`. So must the memory, if a tracker is given.
  Shadow(std::span<std::byte> memory, std::byte fill, PageTracker* tracker);

  std::byte* memory() const { return memory_.data(); }
  std::byte* copy() { return copy_.data(); }
  Range whole() const { return {0, memory_.size()}; }

  /// Small blocks that cover all differences within the ranges. The caller must make memory and
  /// copy agree there, or else call suspect(), since they may not be reported again.
  Ranges take_differences(const Ranges& within);
  /// Makes the next search look at these ranges, as after a change to the copy.
  void suspect(const Ranges& ranges) { pages_.suspect(ranges); }

 private:
  std::span<std::byte> memory_;
  SparseBytes copy_;
  WrittenPages pages_;
};

}  // namespace urr
