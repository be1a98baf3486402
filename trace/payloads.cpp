#include "trace/payloads.hpp"

#include "trace/hash.hpp"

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

}  // namespace

PayloadStore::PayloadStore(std::function<void(Bytes)> append)
    : append_(std::move(append)), table_(Mapping::anonymous(buckets * ways * sizeof(Known))) {}

std::uint64_t PayloadStore::place(Bytes chunk) {
  if (chunk.size() >= smallest_shared_chunk) {
    const Hash contents = hash(chunk.data(), chunk.size());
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

void PayloadStore::store(Bytes bytes, std::vector<schema::Extent>& extents) {
  while (!bytes.empty()) {
    const Bytes chunk = bytes.first(std::min(bytes.size(), chunk_size));
    const std::uint64_t offset = place(chunk);
    if (!extents.empty() && extents.back().offset + extents.back().size == offset) {
      extents.back().size += chunk.size();
    } else {
      extents.push_back({offset, chunk.size()});
    }
    bytes = bytes.subspan(chunk.size());
  }
}

}  // namespace urr::trace
