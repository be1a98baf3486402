#include <catch2/catch_test_macros.hpp>

#include <cfloat>
#include <cmath>

#include "replay/bench.hpp"

namespace urr::replay {
namespace {

using enum ElementType;

template <typename T>
bool is_close(const Tolerance& tolerance, ElementType type, T expected, T actual,
              double typical = 0) {
  return tolerance.allows(type, reinterpret_cast<const std::byte*>(&expected),
                          reinterpret_cast<const std::byte*>(&actual), typical);
}

TEST_CASE("NaN, infinity and zero are close only to their like, whatever the tolerance") {
  const Tolerance none;
  const Tolerance any{.ulp = ~0ULL, .rtol = 1e300, .atol = 1e300};
  CHECK(is_close(none, f32, NAN, -NAN));
  CHECK(is_close(none, f32, 0.F, -0.F));
  CHECK(is_close(none, f64, HUGE_VAL, HUGE_VAL));
  CHECK_FALSE(is_close(none, f32, 0.F, FLT_TRUE_MIN));
  CHECK_FALSE(is_close(any, f32, 1.F, NAN));
  CHECK_FALSE(is_close(any, f32, NAN, INFINITY));
  CHECK_FALSE(is_close(any, f32, FLT_MAX, INFINITY));
  CHECK_FALSE(is_close(any, f32, INFINITY, -INFINITY));
  CHECK_FALSE(is_close<std::uint16_t>(any, f16, 0x7bff, 0x7c00));
  CHECK(is_close<std::uint16_t>(none, f16, 0x7e00, 0xfe01));
}

TEST_CASE("ulp are counted across zero") {
  CHECK(is_close({.ulp = 2}, f32, FLT_TRUE_MIN, -FLT_TRUE_MIN));
  CHECK_FALSE(is_close({.ulp = 1}, f32, FLT_TRUE_MIN, -FLT_TRUE_MIN));
  CHECK_FALSE(is_close({.ulp = 1000}, f64, DBL_MAX, -DBL_MAX));
}

TEST_CASE("the default tolerance passes rounding and fails one percent, in every type") {
  CHECK(is_close(default_tolerance(f32), f32, 1e-3F, 1.01e-3F, 1));
  CHECK_FALSE(is_close(default_tolerance(f32), f32, 1e-3F, 1.01e-3F, 1e-3));
  CHECK(is_close(default_tolerance(f32), f32, FLT_MIN / 2, 0.F));
  CHECK_FALSE(is_close(default_tolerance(f64), f64, 1.0, 1.01, 1));
  // 1 and the numbers after it, which are 0.1% apart in half and 0.8% in bfloat16.
  CHECK(is_close<std::uint16_t>(default_tolerance(f16), f16, 0x3c00, 0x3c01, 1));
  CHECK_FALSE(is_close<std::uint16_t>(default_tolerance(f16), f16, 0x3c00, 0x3c0a, 1));
  CHECK(is_close<std::uint16_t>(default_tolerance(bf16), bf16, 0x3f80, 0x3f81, 1));
  CHECK_FALSE(is_close<std::uint16_t>(default_tolerance(bf16), bf16, 0x3f80, 0x3f82, 1));
}

TEST_CASE("halves read as their values") {
  const auto text = [](std::uint16_t bits) {
    return element_text(f16, reinterpret_cast<const std::byte*>(&bits));
  };
  CHECK(text(0xc100) == "-2.5");
  CHECK(text(0x7bff) == "65504");
  CHECK(text(0x0001) == "5.9605e-08");
  CHECK(text(0x7c00) == "inf");
}

TEST_CASE("bytes that get two types, or one out of step, have none") {
  Layout record = TypeChoice::parse("7=float,i32,f64").layout;
  CHECK(record.text() == "{f32, i32, f64}");
  CHECK(record.at(-3).type == f64);
  CHECK(record.at(-3).before == 5);
  record.add(Layout(f32));
  CHECK(record.text() == "{f32, bytes[12]}");
  Layout doubles(f64);
  doubles.add(Layout(f64), 4);
  CHECK(doubles.text() == "bytes");
}

Timing timing_of(const std::vector<double>& milliseconds) {
  Timing timing;
  for (const double sample : milliseconds) timing.samples.push_back(sample * 1e6);
  timing.best = std::ranges::min(timing.samples);
  return timing;
}

TEST_CASE("a regression must pass the threshold and the noise, in the best times too") {
  const auto regresses = [](const std::vector<double>& now, double threshold = 0.1) {
    return compare(timing_of(now), timing_of({10, 10.1, 10.2, 10.3, 13}), threshold)
        .value_or(Change{})
        .is_regression;
  };
  CHECK(regresses({13, 13.1, 13.2, 13.3, 17}));
  CHECK_FALSE(regresses({13, 13.1, 13.2, 13.3, 17}, 0.35));
  CHECK_FALSE(regresses({10.5, 10.6, 10.7, 10.8, 10.9}));
  CHECK_FALSE(regresses({10, 13.1, 13.2, 13.3, 13.4}));
  CHECK_FALSE(regresses({11.1, 11.2, 13, 15, 17}));
}

}  // namespace
}  // namespace urr::replay
