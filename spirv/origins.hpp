// Where the bits of a value may have come from: what the flow analysis knows about a value.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "spirv/module.hpp"

namespace urr::spirv {

/// The byte offsets from `first` to `last`, both included.
struct Offsets {
  std::int64_t first = 0;
  std::int64_t last = 0;

  static constexpr Offsets any() { return {-size_limit, size_limit}; }
  static constexpr Offsets at(std::int64_t offset) { return {offset, offset}; }

  bool is_exact() const { return first == last; }
  bool contains(Offsets other) const { return first <= other.first && other.last <= last; }
  bool overlaps(Offsets other) const { return first <= other.last && other.first <= last; }
  /// The bytes that an access of this size touches, when it starts at one of these offsets.
  Offsets extent(std::int64_t size) const {
    return size < size_limit ? *this + Offsets{0, size - 1} : any();
  }

  Offsets operator+(Offsets other) const {
    if (first + other.first <= -size_limit || last + other.last >= size_limit) return any();
    if (*this == any() || other == any()) return any();
    return {first + other.first, last + other.last};
  }
  bool operator==(const Offsets&) const = default;
};

struct Origin {
  enum class Kind : std::uint8_t {
    /// The pointer or image that parameter `index` is.
    argument,
    /// The bytes of by-value parameter `index`, from `offsets` on.
    argument_bytes,
    /// A pointer to `offsets` in the private or local object `index`.
    object,
    /// A pointer to a variable of the module in global memory.
    device_global,
    /// A pointer to a constant or a built-in variable.
    constant,
    /// Bytes read from global memory, and moved only by accesses aligned to 8.
    loaded,
    loaded_unaligned,
    /// A number, or the result of arithmetic.
    computed,
    /// No place, but a mark beside one: the value is known to be a global address.
    address,
  };

  Kind kind;
  std::uint32_t index = 0;
  Offsets offsets;

  bool has_offsets() const { return kind == Kind::argument_bytes || kind == Kind::object; }
  bool is_loaded() const { return kind == Kind::loaded || kind == Kind::loaded_unaligned; }
  bool same_place(const Origin& other) const { return kind == other.kind && index == other.index; }
  bool covers(const Origin& other) const {
    return same_place(other) && offsets.contains(other.offsets);
  }

  /// The origin of the bytes that lie `distance` further on in the same value.
  Origin further(Offsets distance) const {
    if (kind != Kind::argument_bytes) return *this;
    return {kind, index, distance.is_exact() ? offsets + distance : Offsets::any()};
  }
  /// After it was moved by an access with this alignment.
  Origin moved(std::int64_t alignment) const {
    return kind == Kind::loaded && alignment % 8 != 0 ? Origin{Kind::loaded_unaligned} : *this;
  }
  Origin anywhere() const { return has_offsets() ? Origin{kind, index, Offsets::any()} : *this; }
};

/// A set that only grows. Null and undefined values have no origin.
class Origins {
 public:
  /// Returns whether the set grew.
  bool add(Origin origin) {
    std::size_t variants = 0;
    for (const Origin& known : origins_) {
      if (known.covers(origin)) return false;
      variants += known.same_place(origin) ? 1 : 0;
    }
    // A pointer that a loop advances would gain an offset in every round.
    if (variants >= (origin.kind == Origin::Kind::object ? 4U : 16U)) origin = origin.anywhere();
    std::erase_if(origins_, [&](const Origin& known) { return origin.covers(known); });
    origins_.push_back(origin);
    return true;
  }

  bool has(Origin::Kind kind) const {
    return std::ranges::any_of(origins_, [&](const Origin& known) { return known.kind == kind; });
  }
  std::size_t size() const { return origins_.size(); }
  auto begin() const { return origins_.begin(); }
  auto end() const { return origins_.end(); }

 private:
  std::vector<Origin> origins_;
};

}  // namespace urr::spirv
