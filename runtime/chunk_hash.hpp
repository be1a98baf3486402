// A keyed hash of 64 KiB that a device computes about as fast as it reads them.
//
// It is NH, the inner hash of UMAC. A chunk is 128 rows of 128 words. Each word of a row's first
// half is paired with the one 64 further on, a word of the key is added to both, and the 64-bit
// products of all pairs are summed. Four passes do so, each with the key moved on by a row.
//
// Two different chunks have the same digest for at most 2^-128 of all keys, whatever they hold: a
// pass agrees for at most 2^-32 of the key's values at the last pair that differs, and no earlier
// pass has used those for a pair that differs. The same bound holds for digests that are any given
// amount apart. Each process draws its own key, so no digest may be stored or sent.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "support/ids.hpp"

namespace urr::runtime {

using Digest = std::array<std::uint64_t, 4>;

namespace chunk {
// chunk_hash.cl has the same numbers.
inline constexpr std::size_t lanes = 64;
inline constexpr std::size_t row_words = 2 * lanes;
inline constexpr std::size_t rows = 128;
inline constexpr std::size_t passes = std::tuple_size_v<Digest>;
inline constexpr std::uint64_t size = rows * row_words * sizeof(std::uint32_t);
}  // namespace chunk

/// A place for a chunk of a buffer, or of USM where `mem` is zero, in a table of bounded size.
/// Neighbours never share one.
inline std::uint32_t chunk_slot(std::uint64_t mem, Address address, std::uint32_t slots) {
  return ((mem * 0x9e3779b97f4a7c15 >> 32) + address / chunk::size) % slots;
}

using HashKey = std::array<std::uint32_t, (chunk::rows + chunk::passes - 1) * chunk::row_words>;

/// Throws Error if the system gives no random bytes.
void fill_at_random(std::span<std::byte> bytes);
/// This process's key. Throws likewise.
const HashKey& hash_key();

/// Of the chunk::size bytes from `bytes` on.
Digest hash_chunk(const std::byte* bytes, const HashKey& key = hash_key());
/// The same, without vector code.
Digest hash_chunk_plainly(const std::byte* bytes, const HashKey& key);

}  // namespace urr::runtime
