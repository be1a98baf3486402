#pragma once

#include "support/page_tracker.hpp"

namespace urr {

/// Where host-visible memory may have changed since it was last looked at. Without a tracker, that
/// is everywhere. All ranges are offsets.
class WrittenPages {
 public:
  WrittenPages(std::span<std::byte> memory, PageTracker* tracker);
  WrittenPages(const WrittenPages&) = delete;
  WrittenPages& operator=(const WrittenPages&) = delete;
  ~WrittenPages();

  /// The parts of the ranges to look at. They may not be reported again.
  Ranges take(const Ranges& within);
  /// Makes the next take() report these ranges.
  void suspect(const Ranges& ranges);

 private:
  Range memory_;
  PageTracker* tracker_ = nullptr;
  /// The addresses of the whole pages. The partial ones at the ends are always reported.
  Range pages_;
  Ranges suspects_;
};

}  // namespace urr
