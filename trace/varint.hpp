// Variable-length integers (LEB128), for columns of small differences.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace urr::trace {

inline constexpr std::size_t longest_varint = 10;

/// Returns the end of what it wrote.
inline std::uint8_t* put_varint(std::uint8_t* to, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *to++ = static_cast<std::uint8_t>(value | 0x80);
  *to = static_cast<std::uint8_t>(value);
  return to + 1;
}

/// Returns false if the column ends first.
inline bool take_varint(std::span<const std::uint8_t>& column, std::uint64_t& value) {
  value = 0;
  for (unsigned shift = 0; shift < 64 && !column.empty(); shift += 7) {
    const std::uint8_t byte = column.front();
    column = column.subspan(1);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

/// Keeps a difference small whichever its sign.
constexpr std::uint64_t zigzag(std::uint64_t difference) {
  return difference << 1 ^ -(difference >> 63);
}
constexpr std::uint64_t unzigzag(std::uint64_t value) {
  return value >> 1 ^ -(value & 1);
}

}  // namespace urr::trace
