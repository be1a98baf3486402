#include "runtime/chunk_hash.hpp"

#include <catch2/catch_test_macros.hpp>

#include <set>
#include <vector>

namespace urr::runtime {
namespace {

std::vector<std::byte> random_bytes(std::size_t size) {
  std::vector<std::byte> bytes(size);
  fill_at_random(bytes);
  return bytes;
}

TEST_CASE("a chunk's hash is the same with and without vector code, at any alignment") {
  const std::vector<std::byte> bytes = random_bytes(chunk::size + 3);
  for (std::size_t start = 0; start < 4; ++start) {
    CHECK(hash_chunk(&bytes[start]) == hash_chunk_plainly(&bytes[start], hash_key()));
  }
}

TEST_CASE("each pass of a chunk's hash has its own part of the key") {
  std::vector<std::uint32_t> words(chunk::size / 4);
  HashKey key{};
  words[5] = 0xffffffff;
  words[5 + chunk::lanes] = 0xfffffffe;
  for (std::size_t pass = 0; pass < chunk::passes; ++pass) key[pass * chunk::row_words + 5] = pass;
  // Words wrap around when the key is added, and products do not.
  const Digest expected{0xfffffffd00000002, 0, 0xfffffffe, 0x1fffffffc};
  CHECK(hash_chunk(std::as_bytes(std::span(words)).data(), key) == expected);
}

TEST_CASE("every word of a chunk, and its place, counts in every pass of the hash") {
  std::vector<std::byte> bytes(chunk::size);
  std::array<std::set<std::uint64_t>, chunk::passes> seen;
  const Digest zeros = hash_chunk(bytes.data());
  std::size_t unnoticed = 0;
  for (std::size_t at = 0; at < bytes.size(); at += 4) {
    bytes[at] = std::byte{1};
    const Digest digest = hash_chunk(bytes.data());
    for (std::size_t pass = 0; pass < chunk::passes; ++pass) seen[pass].insert(digest[pass]);
    if (digest == zeros) ++unnoticed;
    bytes[at] = std::byte{0};
  }
  CHECK(unnoticed == 0);
  // Each digest is that of zeros plus one word of the key, and two of those may be equal by chance.
  for (const auto& sums : seen) CHECK(sums.size() > bytes.size() / 4 - 8);
}

}  // namespace
}  // namespace urr::runtime
