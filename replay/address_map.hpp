#pragma once

#include <deque>
#include <set>
#include <unordered_map>

#include "replay/board.hpp"
#include "replay/expected.hpp"
#include "runtime/side_queues.hpp"
#include "support/address_index.hpp"

namespace urr::replay {

/// No pointer of a process has more.
inline constexpr int address_bits = 47;

struct Allocation;
using AllocationPointer = std::shared_ptr<Allocation>;

/// A program may have millions, so what few of them need lies apart.
struct Allocation {
  CallId made_by{};
  runtime::UsmKind kind{};
  bool is_live = true;
  runtime::Place place;
  Range recorded;
  /// Where recorded.begin lies now, and the pointer to free, which may be lower.
  Address live = 0;
  Address block = 0;
  /// References to the context, the pool or the program, with which the memory would go.
  std::shared_ptr<void> owners;
  /// For host and shared USM.
  std::unique_ptr<ExpectedMemory> expected;

  /// While kernels overlap the program: the offsets that they have changed here, and whether
  /// anything was uploaded meanwhile. `closed_by` is the command that ended the last such time.
  struct Overlap {
    Ranges touched;
    bool was_uploaded_to = false;
    CallId closed_by{};
    /// Commands::observations() when it began.
    std::optional<std::uint64_t> observations_before;
  };
  std::unique_ptr<Overlap> overlap;
  /// The host-visible allocations that have held pointers to this one, and where.
  using Holders = std::map<CallId, std::pair<std::weak_ptr<Allocation>, Range>>;
  std::unique_ptr<Holders> holders;

  Address translate(Address address) const { return address - recorded.begin + live; }
  bool is_at_an_end(Address address) const {
    return address == recorded.begin || address == recorded.end;
  }
  std::string description() const;
};

/// Translates pointers between the recorded process and this one.
class AddressMap {
 public:
  AddressMap(const trace::Summary& summary, bool lists_relocations, Board& board);

  /// Returns the freed allocations whose recorded addresses it takes over.
  std::vector<AllocationPointer> add(const AllocationPointer& allocation);
  void remove(Allocation& allocation);
  /// The allocation, live or freed, that a recorded address points into or just past.
  Allocation* find(Address address);
  AllocationPointer share(Address address);
  /// The live allocation that the ranges start in, or null. Throws if they leave it.
  Allocation* find_operand(const Ranges& ranges);

  /// A pointer given as one. It stays as it is if it points to no allocation.
  Address relocate(Address pointer);
  /// A by-value argument: the pointers that its type has at these offsets, and the rest as memory.
  void relocate_value(std::span<std::byte> value, std::span<const std::uint32_t> typed);
  /// Memory that lay at `recorded`. Nothing changes unless some kernel inspects addresses: until
  /// then, a pointer is data like any other.
  void relocate_memory(std::span<std::byte> bytes, Address recorded);
  /// The reverse, for bytes that will lie at `recorded`.
  void restore_pointers(std::span<std::byte> bytes, Address recorded);
  bool relocates_memory() const { return relocates_memory_; }

  /// Calls visit(offset, pointer, allocation) for each pointer that relocate_memory would find.
  template <typename Visit>
  void for_each_pointer(Bytes bytes, Address recorded, const Visit& visit) {
    if (!relocates_memory_) return;
    const std::size_t skew = -recorded % 8;
    scan(bytes, step_ == 1 ? 0 : skew, step_, visit);
  }
  /// Returns the live pointer, and counts and lists the change.
  Address note_relocation(Address pointer, const Allocation& allocation);

  /// Whether `actual` is what the recorded pointer `expected` has become.
  bool is_same_pointer(Address expected, Address actual);

 private:
  using Index = AddressIndex<AllocationPointer>;

  /// The visitor gets pointers as they were recorded.
  template <typename Visit>
  void scan(Bytes bytes, std::size_t first, std::size_t step, const Visit& visit) {
    scan(index_, bytes, first, step, visit);
  }
  template <typename Visit>
  void scan(Index& index, Bytes bytes, std::size_t first, std::size_t step, const Visit& visit) {
    const bool is_chance = are_hits_by_chance(index, bytes, first, step);
    std::size_t free_from = 0;
    index.scan(bytes, first, step, [&](std::size_t offset, Address pointer, auto& slot) {
      const Address recorded = &index == &index_ ? pointer : pointer - slot.entry->translate(0);
      if (offset < free_from || (is_chance && !slot.entry->is_at_an_end(recorded))) return;
      free_from = offset + sizeof pointer;
      visit(offset, recorded, *slot.entry);
    });
  }
  bool are_hits_by_chance(Index& index, Bytes bytes, std::size_t first, std::size_t step) const;
  bool is_part_of_same_pointer(Address expected, Address actual) const;
  void relocate_words(std::span<std::byte> bytes, std::size_t first, std::size_t step);

  Board* board_;
  bool relocates_memory_;
  bool lists_relocations_;
  std::size_t step_;
  /// By recorded address, and by live one.
  Index index_;
  Index live_index_;
  /// Freed allocations by how far they were moved, since dangling pointers stay in memory. The
  /// oldest are forgotten.
  std::unordered_multimap<Address, Range> freed_;
  std::deque<std::pair<Address, Range>> freed_order_;
  std::size_t frees_ = 0;
  std::uint64_t live_bytes_ = 0;
  /// The upper halves of recorded and live addresses that belong together, and allocations by
  /// how far their lower halves were moved.
  std::set<std::pair<std::uint32_t, std::uint32_t>> upper_halves_;
  std::unordered_map<std::uint32_t, Range> lower_halves_;
};

}  // namespace urr::replay
