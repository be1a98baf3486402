#include "support/shadow.hpp"

#include <cstring>

namespace urr {
namespace {

/// Finer blocks would make sparse changes smaller, but dense ones slow to list.
constexpr std::uint64_t block_size = 256;

}  // namespace

SparseBytes::SparseBytes(std::size_t size) {
  if (size < 16 * page_size) {
    small_.resize(size);
  } else {
    large_ = Mapping::anonymous(size);
  }
}

Shadow::Shadow(std::span<std::byte> memory, std::byte fill, PageTracker* tracker)
    : memory_(memory), copy_(memory.size()) {
  if (fill != std::byte{0}) std::memset(copy(), std::to_integer<int>(fill), memory.size());
  const Address base = address_of(memory.data());
  pages_ = {round_up(base, page_size), round_down(base + memory.size(), page_size)};
  if (tracker != nullptr && !pages_.empty() && tracker->watch(pages_)) {
    tracker_ = tracker;
  }
}

Shadow::~Shadow() {
  if (tracker_ != nullptr) tracker_->forget(pages_);
}

void Shadow::suspect(const Ranges& ranges) {
  if (tracker_ != nullptr) suspects_ = suspects_ | ranges;
}

Ranges Shadow::take_candidates(const Ranges& within) {
  if (tracker_ == nullptr || within.empty()) return within;
  const Address base = address_of(memory());
  const Range hull = within.hull();
  const Range asked{round_down(base + hull.begin, page_size), round_up(base + hull.end, page_size)};
  const auto written = tracker_->take_written(asked.clipped(pages_));
  if (!written) {
    std::exchange(tracker_, nullptr)->forget(pages_);
    return within;
  }
  const Ranges ends = Ranges(whole()) - Ranges(pages_).shifted(-base);
  const Ranges suspects = suspects_ | written->shifted(-base);
  suspects_ = suspects - within;
  return (suspects | ends) & within;
}

Ranges Shadow::take_differences(const Ranges& within) {
  const std::byte* believed = copy();
  const auto differs = [&](Range range) {
    return std::memcmp(memory() + range.begin, believed + range.begin, range.size()) != 0;
  };
  const auto piece = [](std::uint64_t at, std::uint64_t step, std::uint64_t end) {
    return Range{at, std::min(round_down(at, step) + step, end)};
  };

  Ranges differences;
  for (const Range range : take_candidates(within)) {
    for (Range page{0, range.begin}; !(page = piece(page.end, page_size, range.end)).empty();) {
      if (!differs(page)) continue;
      for (Range block{0, page.begin}; !(block = piece(block.end, block_size, page.end)).empty();) {
        if (differs(block)) differences.append(block);
      }
    }
  }
  return differences;
}

}  // namespace urr
