// The bytes that commands were seen to change, where a trace holds their outputs.
#pragma once

#include <bitset>

#include "analysis/regions.hpp"

namespace urr::analysis {

/// A set of offsets, with a bit for each.
class ChangedBytes {
 public:
  void add(std::uint64_t offset);
  /// Empty if the set is.
  Range hull() const { return hull_; }
  /// The first offset that lies in both.
  std::optional<std::uint64_t> first_in(const ChangedBytes& other) const;
  std::optional<std::uint64_t> first_in(const Region& region) const;

 private:
  static constexpr std::uint64_t block_size = 4096;

  std::map<std::uint64_t, std::bitset<block_size>> blocks_;
  Range hull_;
};

/// By the command, and by the call that made the memory.
using Changes = std::map<std::pair<CallId, CallId>, std::optional<ChangedBytes>>;

/// Reads the trace, and fills in those entries for which it is sure that the command, and nothing
/// else, made the changes. It holds a copy of each memory that is asked about. Throws Damaged.
void find_changes(trace::Reader& reader, Changes& changes);

}  // namespace urr::analysis
