// Built with -mavx512f, so it must not use any inline function that other files also use.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "trace/hash.hpp"

namespace urr::trace::detail {

Hash hash_avx512(const void* data, std::size_t size, std::uint64_t seed) {
  const XXH128_hash_t value = XXH3_128bits_withSeed(data, size, seed);
  return {value.low64, value.high64};
}

}  // namespace urr::trace::detail
