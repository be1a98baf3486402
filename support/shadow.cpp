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
    : memory_(memory), copy_(memory.size()), pages_(memory, tracker) {
  if (fill != std::byte{0}) std::memset(copy(), std::to_integer<int>(fill), memory.size());
}

Ranges Shadow::take_differences(const Ranges& within) {
  const std::byte* believed = copy();
  const auto differs = [&](Range range) {
    return std::memcmp(memory() + range.begin, believed + range.begin, range.size()) != 0;
  };

  Ranges differences;
  for (const Range range : pages_.take(within)) {
    for_each_part(range, page_size, [&](Range page) {
      if (!differs(page)) return;
      for_each_part(page, block_size, [&](Range block) {
        if (differs(block)) differences.append(block);
      });
    });
  }
  return differences;
}

}  // namespace urr
