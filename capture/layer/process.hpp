// Where this process stands among others: what lines their traces up, and who else can write its
// memory.
#pragma once

#include "capture/rank.hpp"

namespace urr::capture {

struct ProcessPlace {
  Rank rank;
  /// One moment, on CLOCK_MONOTONIC and on the wall clock.
  std::uint64_t start = 0;
  std::uint64_t start_date = 0;
  std::uint32_t start_nanoseconds = 0;
  /// The same in processes that share a CLOCK_MONOTONIC, or zero if that cannot be told.
  std::uint64_t boot = 0;
};

ProcessPlace find_process_place();

/// Whether this is one of several ranks that pass messages. Another rank or a network card may then
/// write its memory at any time, with no thread of its own running. Page tracking would miss some
/// of that: both pin pages first and write them later, process_vm_writev too.
bool has_outside_writers();

}  // namespace urr::capture
