#pragma once

#include <map>
#include <vector>

#include "support/ids.hpp"
#include "support/ranges.hpp"
#include "support/word_search.hpp"

namespace urr {

/// Finds the allocation that an address points into, or just past. Entries never overlap.
template <typename Entry>
class AddressIndex {
 public:
  struct Slot {
    Range range;
    Entry entry;
  };

  /// Returns the entries that the new one displaced, in whole or in part. It must not start at 0.
  std::vector<Entry> insert(Range range, Entry entry) {
    std::vector<Entry> displaced;
    auto at = slots_.upper_bound(range.begin);
    if (at != slots_.begin() && std::prev(at)->second.range.end > range.begin) --at;
    while (at != slots_.end() && at->first < range.end) {
      const Slot old = std::move(at->second);
      at = slots_.erase(at);
      displaced.push_back(old.entry);
      // The addresses that are left, less one, so that the new entry keeps both its ends.
      for (const Range rest :
           {Range{old.range.begin, range.begin - 1}, Range{range.end + 1, old.range.end}}) {
        if (!rest.empty()) slots_.insert_or_assign(rest.begin, Slot{rest, old.entry});
      }
    }
    slots_.insert_or_assign(range.begin, Slot{range, std::move(entry)});
    lowest_ = std::min(lowest_, range.begin);
    highest_ = std::max(highest_, range.end);
    return displaced;
  }

  Slot* find(Address address) {
    const auto after = slots_.upper_bound(address);
    if (after == slots_.begin()) return nullptr;
    Slot& slot = std::prev(after)->second;
    return address <= slot.range.end ? &slot : nullptr;
  }

  /// Calls visit(offset, address, slot) for each 8-byte word that points to an entry. Words are
  /// read at `first` and every `step` bytes from there.
  template <typename Visit>
  void scan(Bytes bytes, std::size_t first, std::size_t step, const Visit& visit) {
    if (slots_.empty()) return;
    const Address lowest = lowest_;
    const Address span = highest_ - lowest_;
    constexpr std::size_t stretch = 512;
    for (std::size_t offset = first, skips_at = first; offset + 8 <= bytes.size(); offset += step) {
      if (step == 8 && offset >= skips_at && offset + stretch <= bytes.size()) {
        offset +=
            skip_words_outside(bytes.subspan(offset, bytes.size() - offset - 8), lowest, span);
        skips_at = offset + stretch;
      }
      const auto word = load<Address>(bytes.data() + offset);
      if (word - lowest > span) continue;
      if (Slot* slot = find(word)) visit(offset, word, *slot);
    }
  }

  template <typename Predicate>
  void erase_if(const Predicate& predicate) {
    std::erase_if(slots_, [&](const auto& item) { return predicate(item.second.entry); });
  }
  std::size_t size() const { return slots_.size(); }

 private:
  std::map<Address, Slot> slots_;
  Address lowest_ = ~Address{0};
  Address highest_ = 0;
};

}  // namespace urr
