#pragma once

#include "schema/record.hpp"
#include "trace/frames.hpp"

namespace urr::trace {

/// Spreads a payload over `into`. `take(offset, room)` deals with the bytes from that offset of the
/// data stream on, and returns how many: at least one, and at most the room's. Throws Damaged
/// unless the payload fills `into` exactly.
template <typename Take>
void spread(schema::Extents extents, std::span<std::byte> into, const Take& take) {
  for (schema::Extent extent : extents) {
    if (extent.size > into.size()) throw Damaged("a payload is longer than what it fills");
    while (extent.size != 0) {
      const std::uint64_t count = take(extent.offset, into.first(extent.size));
      into = into.subspan(count);
      extent = {extent.offset + count, extent.size - count};
    }
  }
  if (!into.empty()) throw Damaged("a payload is shorter than what it fills");
}

}  // namespace urr::trace
