#include "replay/staging.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "support/red_zone.hpp"
#include "trace/frames.hpp"

namespace urr::replay {

Staging::Staging(const Ranges& spans) : owns_memory_(true) {
  for (const Range span : spans) {
    const std::uint64_t alignment = span.size() < page_size ? 128 : page_size;
    if (span.size() > (1ULL << 47)) throw trace::Damaged("a copy is larger than any memory");
    SparseBytes storage(span.size() + alignment);
    std::byte* data = storage.data() + (span.begin - address_of(storage.data())) % alignment;
    if (span.size() < 8 * page_size) {
      mark_red_zone({storage.data(), data});
      mark_red_zone({data + span.size(), storage.data() + span.size() + alignment});
    }
    parts_.push_back({span, data, std::move(storage)});
  }
}

std::byte* Staging::at(Range range) const {
  const auto after = std::ranges::upper_bound(parts_, range.begin, {},
                                              [](const Part& part) { return part.recorded.begin; });
  if (after == parts_.begin() || !std::prev(after)->recorded.contains(range)) {
    throw trace::Damaged("a note names host memory that its command does not use");
  }
  return std::prev(after)->data + (range.begin - std::prev(after)->recorded.begin);
}

void Staging::discard(Range range) const {
  constexpr std::uint64_t smallest = 1 << 20;
  if (!owns_memory_ || range.size() < smallest) return;
  const Address begin = address_of(at(range));
  const Range pages{round_up(begin, page_size), round_down(begin + range.size(), page_size)};
  madvise(pointer_to(pages.begin), pages.size(), MADV_DONTNEED);
}

void Staging::mark_unwritten(const Ranges& ranges) const {
  for (const Range range : ranges) std::fill_n(at(range), range.size(), unwritten);
}

Address Staging::first_written(const Ranges& ranges) const {
  for (const Range range : ranges) {
    const std::span bytes(at(range), range.size());
    const auto found =
        std::ranges::find_if(bytes, [](std::byte byte) { return byte != unwritten; });
    if (found != bytes.end()) return range.begin + (found - bytes.begin());
  }
  return 0;
}

}  // namespace urr::replay
