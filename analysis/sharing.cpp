#include "analysis/sharing.hpp"

#include "analysis/pairing.hpp"
#include "trace/hash.hpp"

namespace urr::analysis {

std::span<const Region> Sharing::regions_of(ItemId item) {
  if (!footprints_) {
    footprints_.emplace(run_->reader);
    for (const Item& each : run_->items) regions_.push_back(footprints_->of(each.call));
  }
  return item < regions_.size() ? regions_[item] : std::span<const Region>();
}

Ranges Sharing::used_by(ItemId item, const Allocation& allocation, const Ranges& within) {
  return bytes_in(regions_of(item), run_->items[allocation.item].call, within);
}

std::optional<std::uint64_t> Sharing::hash_of_turns(const Allocation& allocation) {
  Contents contents(*run_, allocation);
  std::set<std::uint32_t> threads;
  std::uint64_t sum = 0;
  for (auto block = allocation.changes.begin(); block != allocation.changes.end(); ++block) {
    contents.apply(*block);
    const auto next = std::next(block);
    const bool goes_on =
        next != allocation.changes.end() && next->item == block->item && next->role == block->role;
    if (goes_on || block->role != Block::Role::result || block->item >= run_->items.size())
      continue;
    threads.insert(run_->items[block->item].thread);
    for (const Range run : used_by(block->item, allocation, Range{0, contents.bytes().size()})) {
      sum += trace::hash(contents.bytes().data() + run.begin, run.size(), run.begin).low;
    }
  }
  return threads.size() > 1 ? std::optional(sum) : std::nullopt;
}

}  // namespace urr::analysis
