// For diff: what is a command's own in host-visible memory that other threads write too.
#pragma once

#include "analysis/footprints.hpp"
#include "analysis/outline.hpp"

namespace urr::analysis {

/// Of one run. The first question reads its trace again, and may throw Damaged.
class Sharing {
 public:
  explicit Sharing(const Outline& run) : run_(&run) {}

  /// Those of the offsets that the item is sure to use.
  Ranges used_by(ItemId item, const Allocation& allocation, const Ranges& within);
  /// A hash of what each command left in its part of the allocation, whatever their order. Nothing
  /// unless several threads gave those commands.
  std::optional<std::uint64_t> hash_of_turns(const Allocation& allocation);

 private:
  std::span<const Region> regions_of(ItemId item);

  const Outline* run_;
  std::optional<Footprints> footprints_;
  std::vector<std::vector<Region>> regions_;
};

}  // namespace urr::analysis
