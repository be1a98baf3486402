#include "runtime/chunk_hash.hpp"

#include <immintrin.h>
#include <sys/random.h>

#include <cerrno>

#include "support/error.hpp"
#include "support/fast_paths.hpp"
#include "support/system.hpp"

namespace urr::runtime {
namespace {

using chunk::lanes;
using chunk::passes;
using chunk::row_words;

[[gnu::target("avx2")]] __m256i eight_words(const void* start, std::size_t word) {
  return _mm256_loadu_si256(
      reinterpret_cast<const __m256i*>(static_cast<const std::byte*>(start) + 4 * word));
}

[[gnu::target("avx2")]] Digest hash_with_avx2(const std::byte* bytes, const HashKey& key) {
  __m256i sums[passes] = {};
  for (std::size_t row = 0; row < chunk::rows; ++row) {
    for (std::size_t at = row * row_words; at < row * row_words + lanes; at += 8) {
      const __m256i left = eight_words(bytes, at);
      const __m256i right = eight_words(bytes, at + lanes);
#pragma GCC unroll 4
      for (std::size_t pass = 0; pass < passes; ++pass) {
        const std::size_t keyed = at + pass * row_words;
        const __m256i a = _mm256_add_epi32(left, eight_words(key.data(), keyed));
        const __m256i b = _mm256_add_epi32(right, eight_words(key.data(), keyed + lanes));
        const __m256i even = _mm256_mul_epu32(a, b);
        const __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(a, 32), _mm256_srli_epi64(b, 32));
        sums[pass] = _mm256_add_epi64(sums[pass], _mm256_add_epi64(even, odd));
      }
    }
  }
  Digest digest{};
  for (std::size_t pass = 0; pass < passes; ++pass) {
    for (const auto share : load<std::array<std::uint64_t, 4>>(&sums[pass])) digest[pass] += share;
  }
  return digest;
}

}  // namespace

void fill_at_random(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t given = getrandom(bytes.data(), bytes.size(), 0);
    if (given < 0 && errno != EINTR) throw Error("cannot get random bytes: {}", last_error());
    if (given > 0) bytes = bytes.subspan(given);
  }
}

const HashKey& hash_key() {
  alignas(64) static HashKey key;
  [[maybe_unused]] static const bool is_drawn = [] {
    fill_at_random(std::as_writable_bytes(std::span(key)));
    return true;
  }();
  return key;
}

Digest hash_chunk_plainly(const std::byte* bytes, const HashKey& key) {
  Digest digest{};
  for (std::size_t row = 0; row < chunk::rows; ++row) {
    for (std::size_t pass = 0; pass < passes; ++pass) {
      const std::byte* words = bytes + 4 * row * row_words;
      const std::uint32_t* keys = &key[(row + pass) * row_words];
      std::uint64_t sum = 0;
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        const auto keyed = [&](std::size_t at) -> std::uint32_t {
          return load<std::uint32_t>(words + 4 * at) + keys[at];
        };
        sum += std::uint64_t{keyed(lane)} * keyed(lane + lanes);
      }
      digest[pass] += sum;
    }
  }
  return digest;
}

Digest hash_chunk(const std::byte* bytes, const HashKey& key) {
  static const bool has_vectors =
      takes_fast_path(FastPath::vectors) && __builtin_cpu_supports("avx2");
  return has_vectors ? hash_with_avx2(bytes, key) : hash_chunk_plainly(bytes, key);
}

}  // namespace urr::runtime
