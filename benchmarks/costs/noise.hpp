#pragma once

#include <cstdint>
#include <random>
#include <vector>

/// Bytes that no compressor can shrink.
inline std::vector<std::uint64_t> noise(std::size_t bytes) {
  std::vector<std::uint64_t> words(bytes / sizeof(std::uint64_t));
  std::mt19937_64 random(bytes);
  for (std::uint64_t& word : words) word = random();
  return words;
}

/// Makes every page differ from all that it was before, at next to no cost.
inline void renew(std::vector<std::uint64_t>& words) {
  for (std::size_t at = 0; at < words.size(); at += 512) ++words[at];
}
