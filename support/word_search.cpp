#include "support/word_search.hpp"

#include "support/fast_paths.hpp"

namespace urr {
namespace {

constexpr std::size_t block_size = 256;

/// The compiler turns each block into the vector code of the function that this is inlined in.
[[gnu::always_inline]] inline std::size_t skip(Bytes bytes, std::uint64_t lowest,
                                               std::uint64_t span) {
  std::size_t offset = 0;
  for (; offset + block_size <= bytes.size(); offset += block_size) {
    std::uint64_t hits = 0;
    for (std::size_t at = 0; at < block_size; at += 8) {
      hits |= load<std::uint64_t>(bytes.data() + offset + at) - lowest <= span ? 1 : 0;
    }
    if (hits != 0) break;
  }
  return offset;
}

[[gnu::target("avx2")]] std::size_t skip_avx2(Bytes bytes, std::uint64_t lowest,
                                              std::uint64_t span) {
  return skip(bytes, lowest, span);
}

[[gnu::target("avx512f")]] std::size_t skip_avx512(Bytes bytes, std::uint64_t lowest,
                                                   std::uint64_t span) {
  return skip(bytes, lowest, span);
}

}  // namespace

std::size_t skip_words_outside(Bytes bytes, std::uint64_t lowest, std::uint64_t span) {
  static const VectorCode code = vector_code();
  if (code == VectorCode::avx512) return skip_avx512(bytes, lowest, span);
  return code == VectorCode::avx2 ? skip_avx2(bytes, lowest, span) : skip(bytes, lowest, span);
}

}  // namespace urr
