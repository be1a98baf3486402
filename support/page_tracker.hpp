#pragma once

#include <memory>
#include <optional>

#include "support/ranges.hpp"
#include "support/system.hpp"

namespace urr {

/// Learns from the kernel which pages were written, by asynchronous userfaultfd write protection
/// and PAGEMAP_SCAN (Linux 6.7). No signal is raised, and writes by system calls are seen.
/// Writes to pinned pages by DMA are not: test a device's writes before trusting this.
class PageTracker {
 public:
  /// Null where the kernel lacks or forbids it.
  static std::unique_ptr<PageTracker> create();
  /// Whether memory of this size is worth tracking. URR_PAGE_TRACKING may say "off" or "all".
  static bool is_wanted_for(std::uint64_t size);

  /// Starts tracking whole pages. False if this kind of memory cannot be tracked.
  bool watch(Range pages);
  void forget(Range pages);
  /// The pages written since they were watched or last taken. Nothing if tracking was lost.
  std::optional<Ranges> take_written(Range pages);

 private:
  Descriptor faults_;
  Descriptor page_map_;
};

}  // namespace urr
