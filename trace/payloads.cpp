#include "trace/payloads.hpp"

#include "support/fast_paths.hpp"

namespace urr::trace {
namespace {

/// zstd finds smaller repeats for less than a reference to them would cost.
constexpr std::size_t smallest_shared_chunk = 512;

struct Known {
  Hash contents;
  /// Where the chunk ends in the stream; zero marks a free entry.
  std::uint64_t end;
};
constexpr std::size_t ways = 8;
constexpr std::size_t buckets = 1 << 17;

/// Chunks are hashed a stretch at a time, which each core takes a few of. Waking the cores costs
/// more than they save on a short one.
constexpr std::size_t longest_stretch = 256;
constexpr std::size_t shortest_stretch = 32;
constexpr std::size_t chunks_in_a_task = 4;

}  // namespace

PayloadStore::PayloadStore(std::function<void(Bytes)> append)
    : append_(std::move(append)), table_(Mapping::anonymous(buckets * ways * sizeof(Known))) {}

std::uint64_t PayloadStore::find_or_append(Bytes chunk, Hash contents) {
  if (chunk.size() >= smallest_shared_chunk) {
    Known* bucket = reinterpret_cast<Known*>(table_.data()) + contents.low % buckets * ways;
    Known* oldest = bucket;
    for (Known& known : std::span(bucket, ways)) {
      if (known.end != 0 && known.contents.low == contents.low &&
          known.contents.high == contents.high) {
        return known.end - chunk.size();
      }
      if (known.end < oldest->end) oldest = &known;
    }
    *oldest = {contents, stream_size_ + chunk.size()};
  }
  append_(chunk);
  return std::exchange(stream_size_, stream_size_ + chunk.size());
}

void PayloadStore::place(Bytes chunk, Hash contents, std::vector<schema::Extent>& extents) {
  const std::uint64_t offset = find_or_append(chunk, contents);
  if (!extents.empty() && extents.back().offset + extents.back().size == offset) {
    extents.back().size += chunk.size();
  } else {
    extents.push_back({offset, chunk.size()});
  }
}

void PayloadStore::store(Bytes bytes, std::vector<schema::Extent>& extents) {
  const auto chunk = [&](std::size_t index) {
    return bytes.subspan(index * chunk_size, chunk_size);
  };
  while (workers_.threads() > 1 && bytes.size() >= 2 * chunk_size &&
         takes_fast_path(FastPath::threads, bytes.size() >= shortest_stretch * chunk_size)) {
    const std::size_t count = std::min(bytes.size() / chunk_size, longest_stretch);
    std::vector<Hash> hashes(count);
    workers_.for_each((count + chunks_in_a_task - 1) / chunks_in_a_task, [&](std::size_t task) {
      const std::size_t first = task * chunks_in_a_task;
      for (std::size_t at = first; at < std::min(count, first + chunks_in_a_task); ++at) {
        hashes[at] = hash(chunk(at).data(), chunk_size);
      }
    });
    for (std::size_t at = 0; at < count; ++at) place(chunk(at), hashes[at], extents);
    bytes = bytes.subspan(count * chunk_size);
  }
  while (!bytes.empty()) {
    const Bytes part = bytes.first(std::min(bytes.size(), chunk_size));
    place(part, part.size() >= smallest_shared_chunk ? hash(part.data(), part.size()) : Hash{},
          extents);
    bytes = bytes.subspan(part.size());
  }
}

}  // namespace urr::trace
