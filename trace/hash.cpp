#include "trace/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support/fast_paths.hpp"

namespace urr::trace {

Hash hash(const void* data, std::size_t size, std::uint64_t seed) {
  static const VectorCode code = vector_code();
  if (code == VectorCode::avx512) return detail::hash_avx512(data, size, seed);
  if (code == VectorCode::avx2) return detail::hash_avx2(data, size, seed);
  const XXH128_hash_t value = XXH3_128bits_withSeed(data, size, seed);
  return {value.low64, value.high64};
}

}  // namespace urr::trace
