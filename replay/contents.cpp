#include "replay/contents.hpp"

#include <cstring>

namespace urr::replay {

Ranges ranges_of(const flatbuffers::Vector<const fb::Run*>* runs) {
  Ranges ranges;
  for (const fb::Run& run : trace::span_of(runs)) {
    const Range range{run.address(), run.address() + run.size()};
    if (range.empty() || range.begin < ranges.hull().end) {
      throw trace::Damaged("a note's runs of memory are out of order");
    }
    ranges.append(range);
  }
  return ranges;
}

Contents::Contents(trace::Reader& reader, const fb::Contents* contents)
    : Contents(contents != nullptr ? ranges_of(contents->runs()) : Ranges(),
               contents != nullptr ? reader.read(trace::extents_of(*contents))
                                   : std::vector<std::byte>()) {}

Contents::Contents(Ranges ranges, std::vector<std::byte> bytes, schema::Extents source)
    : ranges_(std::move(ranges)), bytes_(std::move(bytes)), source_(source) {
  if (bytes_.size() != ranges_.bytes()) throw trace::Damaged("a note's data does not fit its runs");
}

void Contents::overlay(Contents other) {
  const Ranges both = ranges_ | other.ranges_;
  std::vector<std::byte> bytes(both.bytes());
  for (Contents* layer : {this, &other}) {
    auto outer = both.begin();
    std::uint64_t before = 0;
    layer->for_each([&](Range run, Bytes part) {
      for (; outer->end < run.end; ++outer) before += outer->size();
      std::memcpy(&bytes[before + run.begin - outer->begin], part.data(), part.size());
    });
  }
  *this = {both, std::move(bytes)};
}

}  // namespace urr::replay
