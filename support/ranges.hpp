#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "support/ids.hpp"

namespace urr {

/// Addresses or offsets from begin up to, but without, end.
struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  std::uint64_t size() const { return end - begin; }
  bool empty() const { return begin >= end; }
  bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
  Range clipped(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  bool operator==(const Range&) const = default;
};

/// A set of addresses, as sorted ranges that do not touch.
class Ranges {
 public:
  Ranges() = default;
  Ranges(Range range) { append(range); }

  /// Adds a range that begins no earlier than the last one.
  void append(Range range);

  Ranges operator|(const Ranges& other) const;
  Ranges operator&(const Ranges& other) const;
  Ranges operator-(const Ranges& other) const;
  /// The same ranges, moved by a distance that may wrap around.
  Ranges shifted(std::uint64_t distance) const;

  bool empty() const { return ranges_.empty(); }
  std::uint64_t bytes() const;
  Range hull() const {
    return empty() ? Range{} : Range{ranges_.front().begin, ranges_.back().end};
  }
  auto begin() const { return ranges_.begin(); }
  auto end() const { return ranges_.end(); }
  bool operator==(const Ranges&) const = default;

 private:
  std::vector<Range> ranges_;
};

/// Calls visit(part) for the parts of a range between multiples of the step.
template <typename Visit>
void for_each_part(Range range, std::uint64_t step, const Visit& visit) {
  while (!range.empty()) {
    const Range part{range.begin, std::min(round_down(range.begin, step) + step, range.end)};
    range.begin = part.end;
    visit(part);
  }
}

}  // namespace urr
