#include "reproduce/pieces.hpp"

#include "replay/contents.hpp"
#include "support/limits.hpp"

namespace urr::reproduce {

template <typename Visit>
void Pieces::for_each(Range range, const Visit& visit) const {
  auto at = pieces_.upper_bound(range.begin);
  if (at != pieces_.begin()) --at;
  for (; at != pieces_.end() && at->first < range.end; ++at) {
    const Range part = range.clipped({at->first, at->second.end});
    if (!part.empty()) visit(part, at->second.source + (part.begin - at->first));
  }
}

std::map<std::uint64_t, Pieces::Piece>::iterator Pieces::split(std::uint64_t place) {
  const auto after = pieces_.lower_bound(place);
  if (after == pieces_.begin()) return after;
  auto& [begin, piece] = *std::prev(after);
  if (piece.end <= place) return after;
  const Piece rest{std::exchange(piece.end, place), piece.source + (place - begin), piece.is_new};
  return pieces_.emplace_hint(after, place, rest);
}

void Pieces::erase(Range range) {
  if (range.empty()) return;
  const auto last = split(range.end);
  pieces_.erase(split(range.begin), last);
}

void Pieces::put(Range range, std::uint64_t source) {
  if (range.empty()) throw trace::Damaged("a note names bytes outside their memory");
  erase(range);
  pieces_.emplace(range.begin, Piece{range.end, source});
}

Ranges Pieces::put(const fb::Contents& contents, std::uint64_t shift) {
  Ranges ranges = replay::ranges_of(contents.runs()).shifted(shift);
  schema::Extents extents = trace::extents_of(contents);
  std::uint64_t used = 0;
  for (const Range run : ranges) {
    for (std::uint64_t place = run.begin; place != run.end;) {
      if (extents.empty()) throw trace::Damaged("a note's data does not fit its runs");
      const std::uint64_t size = std::min(run.end - place, extents[0].size - used);
      if (size != 0) put({place, place + size}, extents[0].offset + used);
      place += size;
      used += size;
      if (used < extents[0].size) continue;
      extents = extents.subspan(1);
      used = 0;
    }
  }
  return ranges;
}

void Pieces::put(const Pieces& source, Range from, std::uint64_t to) {
  source.for_each(from, [&](Range part, std::uint64_t place) {
    put({part.begin - from.begin + to, part.end - from.begin + to}, place);
  });
}

Ranges Pieces::held(const Ranges& within) const {
  Ranges found;
  for (const Range range : within) {
    for_each(range, [&](Range part, std::uint64_t) { found.append(part); });
  }
  return found;
}

Ranges Pieces::take_new(const Ranges& within) {
  Ranges found;
  for (const Range range : within) {
    const auto last = split(range.end);
    for (auto at = split(range.begin); at != last; ++at) {
      if (std::exchange(at->second.is_new, false)) found.append({at->first, at->second.end});
    }
  }
  return found;
}

std::vector<std::byte> Pieces::read(trace::Reader& reader, Range range, std::byte fill) const {
  limits::require_memory(range.size(), "a memory of the trace");
  std::vector<std::byte> bytes(range.size(), fill);
  for_each(range, [&](Range part, std::uint64_t source) {
    const schema::Extent extent{source, part.size()};
    reader.read({&extent, 1}, std::span(bytes).subspan(part.begin - range.begin, part.size()));
  });
  return bytes;
}

std::vector<Ranges> in_portions(const Ranges& ranges) {
  constexpr std::uint64_t step = 8 << 20;
  std::vector<Ranges> portions;
  std::uint64_t size = step;
  for (Range rest : ranges) {
    while (!rest.empty()) {
      if (size >= step) {
        portions.emplace_back();
        size = 0;
      }
      const Range part{rest.begin, rest.begin + std::min(rest.size(), step)};
      portions.back().append(part);
      size += part.size() + sizeof(fb::Run);
      rest.begin = part.end;
    }
  }
  return portions;
}

}  // namespace urr::reproduce
