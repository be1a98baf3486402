#pragma once

#include <cstddef>
#include <cstdint>

namespace urr::trace {

struct Hash {
  std::uint64_t low;
  std::uint64_t high;
};

/// XXH3-128, with the widest vector code that this CPU has.
Hash hash(const void* data, std::size_t size, std::uint64_t seed = 0);

namespace detail {
Hash hash_avx2(const void* data, std::size_t size, std::uint64_t seed);
Hash hash_avx512(const void* data, std::size_t size, std::uint64_t seed);
}  // namespace detail

}  // namespace urr::trace
