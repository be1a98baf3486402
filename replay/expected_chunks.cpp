#include "replay/expected_chunks.hpp"

#include "replay/nan.hpp"

namespace urr::replay {
namespace {

constexpr std::uint64_t chunk_size = runtime::chunk::size;
constexpr std::size_t word_size = sizeof(std::uint64_t);
/// For 16 GiB of device memory, in about 80 MB.
constexpr std::uint32_t slots = 1 << 18;
/// Random bytes have three places in a chunk that may be a NaN, each of which takes two or three.
constexpr std::size_t most_words = 40;

}  // namespace

std::optional<ExpectedChunks::Chunk> ExpectedChunks::summarise(Bytes bytes, std::uint64_t offset,
                                                               const runtime::Digest& digest) {
  Chunk chunk{offset, digest};
  const auto keep = [&](Range part) {
    for (std::uint64_t index = part.begin / word_size; index * word_size < part.end; ++index) {
      if (!chunk.words.empty() && index <= chunk.words.back().first) continue;
      chunk.words.emplace_back(index, load<std::uint64_t>(&bytes[index * word_size]));
    }
  };
  // A number may start in one chunk and end in the next.
  keep({0, word_size});
  for (std::uint64_t at = next_possible_nan(bytes, 0, true); at < bytes.size();
       at = next_possible_nan(bytes, at + 2, true)) {
    keep(Range{at - std::min(at, word_size - 1), at + word_size}.clipped({0, bytes.size()}));
    if (chunk.words.size() > most_words) return std::nullopt;
  }
  keep({bytes.size() - word_size, bytes.size()});
  chunk.words.shrink_to_fit();
  return chunk;
}

std::vector<schema::Extent> ExpectedChunks::extents_of(Range part) const {
  std::vector<schema::Extent> found;
  auto at = std::ranges::upper_bound(extents_, part.begin, {},
                                     [](const auto& item) { return item.first; });
  for (std::uint64_t next = part.begin; next < part.end; ++at) {
    const auto& [end, extent] = *at;
    const std::uint64_t size = std::min(end, part.end) - next;
    found.push_back({extent.offset + extent.size - (end - next), size});
    next += size;
  }
  return found;
}

void ExpectedChunks::read(Range part) {
  unpacker_->read(extents_of(part), std::span(bytes_).subspan(part.begin, part.size()));
}

ExpectedChunks::Result ExpectedChunks::compare(Location start, std::uint64_t size,
                                               schema::Extents extents,
                                               std::span<const runtime::Digest> digests) {
  extents_.clear();
  std::uint64_t covered = 0;
  for (const schema::Extent extent : extents) {
    if (extent.size > size - covered || extent.offset + extent.size < extent.offset) {
      throw trace::Damaged("a note's data does not fit its runs");
    }
    extents_.emplace_back(covered += extent.size, extent);
  }
  if (covered != size) throw trace::Damaged("a note's data does not fit its runs");
  if (bytes_.size() < size) bytes_.resize(size);

  const auto part_at = [](std::size_t index) {
    return Range{index * chunk_size, (index + 1) * chunk_size};
  };
  const auto slot_at = [&](std::size_t index) {
    return runtime::chunk_slot(start.mem, start.address + index * chunk_size, slots);
  };
  const Range tail{digests.size() * chunk_size, size};

  // What is not known is read first, in long stretches that all cores can unpack.
  std::vector<const Chunk*> known(digests.size());
  read_ = {};
  for (std::size_t index = 0; index < digests.size(); ++index) {
    const std::vector<schema::Extent> places = extents_of(part_at(index));
    const auto found = chunks_.find(slot_at(index));
    if (places.size() == 1 && found != chunks_.end() &&
        found->second.offset == places.front().offset && found->second.digest == digests[index]) {
      known[index] = &found->second;
    } else {
      read_.append(part_at(index));
    }
  }
  read_.append(tail);
  for (const Range part : read_) read(part);

  Result result{.bytes = std::span(bytes_).first(size)};
  for (std::size_t index = 0; index < digests.size(); ++index) {
    const Range part = part_at(index);
    if (known[index] == nullptr) {
      const Bytes bytes = result.bytes.subspan(part.begin, chunk_size);
      const std::vector<schema::Extent> places = extents_of(part);
      if (runtime::hash_chunk(bytes.data()) != digests[index]) {
        result.unproven.append(part);
      } else if (auto chunk = summarise(bytes, places.front().offset, digests[index]);
                 chunk && places.size() == 1) {
        known[index] = &(chunks_[slot_at(index)] = std::move(*chunk));
      }
    }
    if (known[index] == nullptr) {
      result.searched.append(part);
      continue;
    }
    for (const auto& [position, word] : known[index]->words) {
      const std::uint64_t at = part.begin + position * word_size;
      store(&bytes_[at], word);
      result.searched.append({at, at + word_size});
    }
  }
  result.unproven.append(tail);
  result.searched.append(tail);
  return result;
}

void ExpectedChunks::complete(const Result& result) {
  const Ranges whole(Range{0, result.bytes.size()});
  for (const Range part : whole - std::exchange(read_, whole)) read(part);
}

}  // namespace urr::replay
