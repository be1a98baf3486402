#pragma once

#include <unordered_map>

#include "runtime/chunk_hash.hpp"

namespace urr::capture {

/// What a chunk of device memory held when it was last read back, and where the trace has that.
/// Nothing ever outdates it: a digest proves the contents, whatever lies at the address by now.
struct StoredChunk {
  runtime::Digest digest{};
  std::uint64_t offset = 0;
};

/// By runtime::chunk_slot.
using StoredChunks = std::unordered_map<std::uint32_t, StoredChunk>;

}  // namespace urr::capture
