#include "trace/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace urr::trace {

Hash hash(const void* data, std::size_t size, std::uint64_t seed) {
  static const bool has_avx2 = __builtin_cpu_supports("avx2") != 0;
  if (has_avx2) return detail::hash_avx2(data, size, seed);
  const XXH128_hash_t value = XXH3_128bits_withSeed(data, size, seed);
  return {value.low64, value.high64};
}

}  // namespace urr::trace
