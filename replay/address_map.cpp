#include "replay/address_map.hpp"

#include <algorithm>

#include "support/fence.hpp"
#include "support/text.hpp"

namespace urr::replay {
namespace {

constexpr std::size_t max_freed = 1 << 17;

}  // namespace

std::string Allocation::description() const {
  constexpr std::array kinds = {"device", "host", "shared"};
  return format("the {} USM from call {} ({})", kinds.at(static_cast<int>(kind)), made_by,
                byte_count(recorded.size()));
}

AddressMap::AddressMap(const trace::Summary& summary, bool lists_relocations, Board& board)
    : board_(&board),
      relocates_memory_(summary.inspects_addresses),
      lists_relocations_(lists_relocations),
      step_(summary.unaligned_pointers ? 1 : 8) {}

std::vector<AllocationPointer> AddressMap::add(const AllocationPointer& allocation) {
  live_bytes_ += allocation->recorded.size();
  if (relocates_memory_) {
    for (const Address end : {allocation->recorded.begin, allocation->recorded.end}) {
      upper_halves_.emplace(end >> 32, allocation->translate(end) >> 32);
    }
    live_index_.insert({allocation->live, allocation->translate(allocation->recorded.end)},
                       allocation);
    if (lower_halves_.size() > max_freed) lower_halves_.clear();
    lower_halves_[static_cast<std::uint32_t>(allocation->translate(0))] = allocation->recorded;
  }
  return index_.insert(allocation->recorded, allocation);
}

void AddressMap::remove(Allocation& allocation) {
  allocation.is_live = false;
  live_bytes_ -= allocation.recorded.size();
  allocation.expected.reset();
  freed_order_.emplace_back(allocation.translate(0), allocation.recorded);
  freed_.insert(freed_order_.back());
  if (freed_order_.size() > max_freed) {
    const auto [shift, range] = freed_order_.front();
    const auto [first, last] = freed_.equal_range(shift);
    freed_.erase(std::find_if(first, last, [&](const auto& item) { return item.second == range; }));
    freed_order_.pop_front();
  }
  if (++frees_ % max_freed == 0 && index_.size() > 2 * max_freed) {
    for (Index* index : {&index_, &live_index_}) {
      index->erase_if([](const AllocationPointer& entry) { return !entry->is_live; });
    }
  }
}

Allocation* AddressMap::find(Address address) {
  auto* slot = index_.find(address);
  return slot != nullptr ? slot->entry.get() : nullptr;
}

AllocationPointer AddressMap::share(Address address) {
  auto* slot = index_.find(address);
  return slot != nullptr ? slot->entry : nullptr;
}

Allocation* AddressMap::find_operand(const Ranges& ranges) {
  const Range hull = ranges.hull();
  Allocation* allocation = find(hull.begin);
  if (allocation == nullptr || !allocation->is_live || hull.begin == allocation->recorded.end) {
    return nullptr;
  }
  if (!allocation->recorded.contains(hull)) {
    throw Unsupported("it reaches {} past the end of {}",
                      byte_count(hull.end - allocation->recorded.end), allocation->description());
  }
  return allocation;
}

Address AddressMap::note_relocation(Address pointer, const Allocation& allocation) {
  if (lists_relocations_) {
    tell(format("near call {}: relocated {:#x} to {:#x}, {} into {}", board_->issuing.call, pointer,
                allocation.translate(pointer), byte_count(pointer - allocation.recorded.begin),
                allocation.description()));
  }
  ++board_->relocations;
  return allocation.translate(pointer);
}

Address AddressMap::relocate(Address pointer) {
  const Allocation* allocation = find(pointer);
  return allocation != nullptr ? note_relocation(pointer, *allocation) : pointer;
}

void AddressMap::relocate_words(std::span<std::byte> bytes, std::size_t first, std::size_t step) {
  scan(bytes, first, step, [&](std::size_t offset, Address pointer, const Allocation& allocation) {
    if (allocation.is_live) store(&bytes[offset], note_relocation(pointer, allocation));
  });
}

void AddressMap::relocate_value(std::span<std::byte> value, std::span<const std::uint32_t> typed) {
  std::size_t done = 0;
  for (const std::size_t offset : typed) {
    if (offset < done || offset + 8 > value.size()) continue;
    relocate_memory(value.subspan(done, offset - done), done);
    relocate_words(value.subspan(offset, 8), 0, 8);
    done = offset + 8;
  }
  relocate_memory(value.subspan(done), done);
}

/// Enough numbers of an address's size hit some allocation. Their hits are told from pointers by
/// being about as few as chance predicts from the misses.
bool AddressMap::are_hits_by_chance(Index& index, Bytes bytes, std::size_t first,
                                    std::size_t step) const {
  constexpr double address_space = 0x1p47;
  constexpr double least_likelihood = 0.005;
  const double hit_rate = static_cast<double>(live_bytes_) / address_space;
  if (static_cast<double>(bytes.size()) * hit_rate < least_likelihood) return false;
  double hits = 0;
  index.scan(bytes, first, step, [&](std::size_t, Address, auto&) { ++hits; });
  if (hits == 0) return false;

  double candidates = 0;
  for (std::size_t offset = first; offset + 8 <= bytes.size(); offset += step) {
    const auto word = load<Address>(&bytes[offset]);
    const bool is_fenced_off = static_cast<std::uint32_t>(word + fence_margin) < 2 * fence_margin;
    if (word >> 40 != 0 && word >> address_bits == 0 && !is_fenced_off) ++candidates;
  }
  const double expected = (candidates - hits) * hit_rate;
  return expected >= least_likelihood && hits <= 8 + 10 * expected;
}

/// A kernel may overwrite half of a pointer, as in a union, and leave the other half as it was.
bool AddressMap::is_part_of_same_pointer(Address expected, Address actual) const {
  const auto lower = [](Address address) { return static_cast<std::uint32_t>(address); };
  if (lower(expected) == lower(actual))
    return upper_halves_.contains({expected >> 32, actual >> 32});
  const auto moved = lower_halves_.find(lower(actual - expected));
  return expected >> 32 == actual >> 32 && moved != lower_halves_.end() &&
         lower(expected - moved->second.begin) <= moved->second.size();
}

void AddressMap::relocate_memory(std::span<std::byte> bytes, Address recorded) {
  if (!relocates_memory_) return;
  relocate_words(bytes, 0, step_);
  // Bytes at an odd address may be aligned either where they were or where they go.
  if (step_ != 1 && recorded % 8 != 0) relocate_words(bytes, -recorded % 8, step_);
}

void AddressMap::restore_pointers(std::span<std::byte> bytes, Address recorded) {
  if (!relocates_memory_) return;
  const auto restore = [&](std::size_t offset, Address pointer, const Allocation&) {
    store(&bytes[offset], pointer);
  };
  scan(live_index_, bytes, 0, step_, restore);
  if (step_ != 1 && recorded % 8 != 0) scan(live_index_, bytes, -recorded % 8, step_, restore);
}

bool AddressMap::is_same_pointer(Address expected, Address actual) {
  if (const Allocation* allocation = find(expected)) {
    if (allocation->translate(expected) == actual) return true;
  }
  if (is_part_of_same_pointer(expected, actual)) return true;
  const auto [first, last] = freed_.equal_range(actual - expected);
  return std::any_of(first, last, [&](const auto& item) {
    return item.second.begin <= expected && expected <= item.second.end;
  });
}

}  // namespace urr::replay
