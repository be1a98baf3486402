#include "support/ranges.hpp"

namespace urr {

void Ranges::append(Range range) {
  if (range.empty()) return;
  if (!ranges_.empty() && range.begin <= ranges_.back().end) {
    ranges_.back().end = std::max(ranges_.back().end, range.end);
  } else {
    ranges_.push_back(range);
  }
}

Ranges Ranges::operator|(const Ranges& other) const {
  Ranges result;
  auto left = begin();
  auto right = other.begin();
  while (left != end() || right != other.end()) {
    const bool take_left = right == other.end() || (left != end() && left->begin < right->begin);
    result.append(take_left ? *left++ : *right++);
  }
  return result;
}

Ranges Ranges::operator&(const Ranges& other) const {
  Ranges result;
  auto left = begin();
  auto right = other.begin();
  while (left != end() && right != other.end()) {
    result.append(left->clipped(*right));
    ++(left->end < right->end ? left : right);
  }
  return result;
}

Ranges Ranges::operator-(const Ranges& other) const {
  Ranges result;
  auto hole = other.begin();
  for (Range rest : ranges_) {
    while (hole != other.end() && hole->begin < rest.end) {
      result.append({rest.begin, hole->begin});
      rest.begin = std::max(rest.begin, hole->end);
      if (hole->end > rest.end) break;
      ++hole;
    }
    result.append(rest);
  }
  return result;
}

Ranges Ranges::shifted(std::uint64_t distance) const {
  Ranges result = *this;
  for (Range& range : result.ranges_) range = {range.begin + distance, range.end + distance};
  return result;
}

std::uint64_t Ranges::bytes() const {
  std::uint64_t total = 0;
  for (const Range range : ranges_) total += range.size();
  return total;
}

}  // namespace urr
