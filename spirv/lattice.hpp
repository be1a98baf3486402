// Sets of integers of the kind that index arithmetic makes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace urr::spirv {

/// The numbers low + i * stride + j * stride' + ..., with i < count, j < count' and so on. Each
/// stride is longer than the axes before it together.
struct Lattice {
  struct Axis {
    std::int64_t stride;
    std::int64_t count;
  };
  static constexpr std::int64_t limit = std::int64_t{1} << 62;

  std::int64_t low = 0;
  std::int64_t high = 0;
  std::array<Axis, 3> axes{};
  std::uint8_t rank = 0;
  /// Each member occurs. Otherwise the set only covers those that do.
  bool is_exact = true;
  /// It counts on for as long as a loop runs, and one end is only a large number.
  bool is_endless = false;
  /// What it varies with, one bit for each. A sum is exact only if its parts vary apart.
  std::uint64_t sources = 0;
  /// See Term::bases.
  std::uint64_t bases = 0;

  static Lattice any();
  static Lattice only(std::int64_t value) { return strided(value, 1, 1); }
  static Lattice strided(std::int64_t first, std::int64_t stride, std::int64_t count);
  /// Some of the numbers from one to the other.
  static Lattice between(std::int64_t first, std::int64_t last);

  bool is_single() const { return rank == 0; }
  bool is_dense() const { return rank == 0 || (rank == 1 && axes[0].stride == 1); }
  bool lies_in(std::int64_t first, std::int64_t last) const { return first <= low && high <= last; }
  /// Any two members differ by a multiple of this.
  std::int64_t grain() const;
  /// Takes the flags and sources of a set that this one was computed from.
  Lattice derived_from(const Lattice& origin) const;

  Lattice operator+(const Lattice& other) const;
  Lattice operator*(const Lattice& other) const;
  Lattice operator|(const Lattice& other) const;
  /// Both round down, and need a positive divisor.
  Lattice operator/(std::int64_t divisor) const;
  Lattice operator%(std::int64_t divisor) const;
  /// Nothing if no member lies between the two.
  std::optional<Lattice> clipped(std::int64_t first, std::int64_t last) const;
};

/// Rounds down. The divisor must be positive.
inline std::int64_t floor_divide(std::int64_t value, std::int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
inline std::int64_t floor_remainder(std::int64_t value, std::int64_t divisor) {
  return value % divisor + (value % divisor < 0 ? divisor : 0);
}

}  // namespace urr::spirv
