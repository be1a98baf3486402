// OpenCL.std's math and common functions, and SPIR-V's tests of floating-point values.
// Half is computed in float. The native_ and half_ forms are as accurate as the full ones, since
// results are compared between devices.
#pragma once

#include "adapters/translate/library/target.hpp"

namespace urr::builtins {

template <class T>
struct Math {
  using Wide = decltype(T() + 0.0F);
  static constexpr Wide pi = 3.14159265358979323846;
  static constexpr int fraction_bits = sizeof(T) == 2 ? 10 : sizeof(T) == 4 ? 23 : 52;

#define URR_DEFINE(name) \
  static T name(T x) { return target::name(Wide(x)); }
  URR_VENDOR_UNARY(URR_DEFINE)
#undef URR_DEFINE
#define URR_DEFINE(name) \
  static T name(T x, T y) { return target::name(Wide(x), Wide(y)); }
  URR_VENDOR_BINARY(URR_DEFINE)
#undef URR_DEFINE

  static bool IsNan(T x) { return x != x; }
  static bool IsInf(T x) { return fabs(x) == infinity<T>; }
  static bool IsFinite(T x) { return fabs(x) < infinity<T>; }
  static bool IsNormal(T x) { return IsFinite(x) && bits_of(fabs(x)) >> fraction_bits != 0; }
  static bool SignBitSet(T x) { return bits_of(x) & top_bit<T>; }
  static bool LessOrGreater(T x, T y) { return x < y || x > y; }
  static bool Ordered(T x, T y) { return x == x && y == y; }
  static bool Unordered(T x, T y) { return !Ordered(x, y); }

  static T fabs(T x) { return __builtin_elementwise_abs(x); }
  static T ceil(T x) { return __builtin_elementwise_ceil(x); }
  static T floor(T x) { return __builtin_elementwise_floor(x); }
  static T trunc(T x) { return __builtin_elementwise_trunc(x); }
  static T rint(T x) { return __builtin_elementwise_rint(x); }
  static T sqrt(T x) { return __builtin_elementwise_sqrt(Wide(x)); }
  static T copysign(T x, T y) { return __builtin_elementwise_copysign(x, y); }
  static T fma(T a, T b, T c) { return __builtin_elementwise_fma(a, b, c); }
  static T mad(T a, T b, T c) { return fma(a, b, c); }
  static T fmax(T x, T y) { return __builtin_elementwise_max(x, y); }
  static T fmin(T x, T y) { return __builtin_elementwise_min(x, y); }
  static T maxmag(T x, T y) { return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y); }
  static T minmag(T x, T y) { return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y); }

  static T acospi(T x) { return target::acos(Wide(x)) / pi; }
  static T asinpi(T x) { return target::asin(Wide(x)) / pi; }
  static T atanpi(T x) { return target::atan(Wide(x)) / pi; }
  static T atan2pi(T y, T x) { return target::atan2(Wide(y), Wide(x)) / pi; }
  static T tanpi(T x) {
    // At a pole, the cosine is +0 whatever sign the vendor gives it.
    const Wide cosine = target::cospi(Wide(x));
    return target::sinpi(Wide(x)) / (cosine == 0 ? Wide(0) : cosine);
  }
  static T sincos(T x, T* cosine) {
    *cosine = cos(x);
    return sin(x);
  }

  static T ldexp(T x, int exponent) { return target::ldexp(Wide(x), exponent); }
  static T frexp(T x, int* exponent) {
    int found = 0;
    const T fraction = target::frexp(Wide(x), &found);
    *exponent = IsFinite(x) ? found : 0;
    return fraction;
  }
  static int ilogb(T x) {
    if (x == 0) return -__INT_MAX__ - 1;
    return IsFinite(x) ? int(target::logb(Wide(x))) : __INT_MAX__;
  }
  static T nan(Unsigned<T> code) {
    return from_bits<T>(bits_of(not_a_number<T>) | (code & ~top_bit<T>));
  }
  static T nextafter(T x, T y) {
    if (Unordered(x, y)) return x + y;
    if (x == y) return y;
    if (x == 0) return copysign(from_bits<T>(1), y);
    return from_bits<T>((x < y) == (x > 0) ? bits_of(x) + 1 : bits_of(x) - 1);
  }

  static T fract(T x, T* whole) {
    *whole = floor(x);
    if (IsNan(x) || x == 0) return x;
    if (IsInf(x)) return copysign(0, x);
    return fmin(x - floor(x), from_bits<T>(bits_of(T(1)) - 1));
  }
  static T modf(T x, T* whole) {
    *whole = trunc(x);
    return copysign(IsInf(x) ? T(0) : T(x - trunc(x)), x);
  }
  /// OpenCL asks for 7 bits of the quotient, and C libraries give 3.
  static T remquo(T x, T y, int* quotient) {
    *quotient = 0;
    if (!IsFinite(x) || IsNan(y) || y == 0) return not_a_number<T>;
    const Wide divisor = fabs(y);
    const Wide reduced = target::fmod(Wide(fabs(x)), divisor * 128);
    const Wide rest = target::remainder(reduced, divisor);
    const int low = int(__builtin_elementwise_rint(reduced / divisor - rest / divisor)) & 127;
    *quotient = SignBitSet(x) == SignBitSet(y) ? low : -low;
    return SignBitSet(x) ? -rest : rest;
  }
  static T lgamma_r(T x, int* sign) {
    const bool pole = x <= 0 && x == floor(x);
    *sign = pole || IsNan(x) ? 0 : x < 0 && target::fmod(Wide(floor(x)), Wide(2)) != 0 ? -1 : 1;
    return lgamma(x);
  }

  static T powr(T x, T y) {
    const bool undefined =
        x < 0 || Unordered(x, y) || (y == 0 && (x == 0 || IsInf(x))) || (x == 1 && IsInf(y));
    return undefined ? not_a_number<T> : pow(fabs(x), y);
  }
  static T pown(T x, int n) {
    // Float holds every integer up to 2^24, and a larger odd one would turn even.
    const bool exact = n >= -(1 << 24) && n <= 1 << 24;
    return exact ? T(target::pow(Wide(x), Wide(n))) : T(target::pow(double(x), double(n)));
  }
  static T rootn(T x, int n) {
    const bool odd = n & 1;
    if (n == 0 || (x < 0 && !odd)) return not_a_number<T>;
    const double base = fabs(x);
    const double power = 1.0 / n;
    double root = target::pow(base, power);
    if (sizeof(T) == 8 && root > 0 && root < infinity<double>) {
      // The logarithm magnifies the rounding error of 1/n to hundreds of ulp.
      const double error = __builtin_fma(-power, n, 1.0) / n;
      root = __builtin_fma(root, error * target::log(base), root);
    }
    return odd ? copysign(root, x) : T(root);
  }

#define URR_DEFINE(name)                          \
  static T native_##name(T x) { return name(x); } \
  static T half_##name(T x) { return name(x); }
  URR_DEFINE(cos)
  URR_DEFINE(exp)
  URR_DEFINE(exp2)
  URR_DEFINE(exp10)
  URR_DEFINE(log)
  URR_DEFINE(log2)
  URR_DEFINE(log10)
  URR_DEFINE(rsqrt)
  URR_DEFINE(sin)
  URR_DEFINE(sqrt)
  URR_DEFINE(tan)
#undef URR_DEFINE
  static T native_divide(T x, T y) { return x / y; }
  static T half_divide(T x, T y) { return x / y; }
  static T native_recip(T x) { return 1 / x; }
  static T half_recip(T x) { return 1 / x; }
  static T native_powr(T x, T y) { return powr(x, y); }
  static T half_powr(T x, T y) { return powr(x, y); }

  static T fmax_common(T x, T y) { return fmax(x, y); }
  static T fmin_common(T x, T y) { return fmin(x, y); }
  static T fclamp(T x, T low, T high) { return fmin(fmax(x, low), high); }
  static T degrees(T x) { return Wide(57.295779513082320877) * x; }
  static T radians(T x) { return Wide(0.017453292519943295769) * x; }
  static T mix(T x, T y, T a) { return __builtin_elementwise_fma(Wide(y) - x, Wide(a), Wide(x)); }
  static T step(T edge, T x) { return x < edge ? 0 : 1; }
  static T smoothstep(T low, T high, T x) {
    const Wide t = Math<Wide>::fclamp((Wide(x) - low) / (Wide(high) - low), 0, 1);
    return t * t * (3 - 2 * t);
  }
  static T sign(T x) { return IsNan(x) ? T(0) : x == 0 ? x : copysign(1, x); }
};

template struct Math<Half>;
template struct Math<float>;
template struct Math<double>;

}  // namespace urr::builtins
