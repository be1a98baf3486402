// When two floating-point numbers count as the same.
#pragma once

#include <array>
#include <string>

#include "support/elements.hpp"
#include "support/ids.hpp"

namespace urr::replay {

inline constexpr std::array floating_types{ElementType::f16, ElementType::bf16, ElementType::f32,
                                           ElementType::f64};

/// A pair is close if it is within `ulp`, or within `atol` plus `rtol` times the expected value.
/// NaN is close to any NaN and to nothing else, zeros of either sign are close, and an infinity is
/// close to itself alone.
struct Tolerance {
  std::uint64_t ulp = 0;
  double rtol = 0;
  double atol = 0;
  /// Adds this share of the typical size of the numbers around to `atol`, since a
  /// sum that cancels keeps the error of its terms.
  double scaled = 0;

  bool allows(ElementType type, const std::byte* expected, const std::byte* actual,
              double typical_size) const;
  std::string text() const;
};

/// For another device's rounding. In every type it passes 1 ulp, and fails 1%.
Tolerance default_tolerance(ElementType type);

/// How many steps lie between two floating-point numbers that are not NaN.
std::uint64_t ulp_distance(ElementType type, const std::byte* one, const std::byte* other);

/// What --as says.
struct TypeChoice {
  /// The call that made the memory; none for all memory.
  CallId memory{};
  Layout layout;

  /// Takes "f32", "12=f16" or "12=f32,f32,i32". Throws Error.
  static TypeChoice parse(std::string_view text);
};

}  // namespace urr::replay
