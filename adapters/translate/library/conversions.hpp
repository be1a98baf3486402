// Conversions that need more than one LLVM instruction.
#pragma once

#include "adapters/translate/library/math.hpp"

namespace urr::builtins {

/// Each function rounds to nearest, and then steps back if that went the wrong way. The first
/// parameter only selects the type of the result.
template <class T>
struct Rounded {
  static T direct(T nearest, bool above, bool below, int rounding) {
    const bool negative = Math<T>::SignBitSet(nearest);
    const bool down = rounding == toward_negative || (rounding == toward_zero && !negative);
    const bool up = rounding == toward_positive || (rounding == toward_zero && negative);
    if (above && down) return Math<T>::nextafter(nearest, -infinity<T>);
    return below && up ? Math<T>::nextafter(nearest, infinity<T>) : nearest;
  }

  static T round_float(T, double x, int rounding) {
    const T nearest = x;
    return direct(nearest, nearest > x, nearest < x, rounding);
  }
  static T round_unsigned(T, U64 x, int rounding) {
    const T nearest = x;
    if (double(nearest) >= 0x1p64) return direct(nearest, true, false, rounding);
    return direct(nearest, U64(nearest) > x, U64(nearest) < x, rounding);
  }
  static T round_signed(T type, I64 x, int rounding) {
    if (x >= 0) return round_unsigned(type, x, rounding);
    const int mirrored = rounding == toward_positive   ? toward_negative
                         : rounding == toward_negative ? toward_positive
                                                       : rounding;
    return -round_unsigned(type, -U64(x), mirrored);
  }
};

template struct Rounded<Half>;
template struct Rounded<float>;
template struct Rounded<double>;

float ConvertBF16ToF(U16 x) {
  return from_bits<float>(U32(x) << 16);
}
U16 ConvertFToBF16(float x) {
  const U32 bits = bits_of(x);
  if (x != x) return bits >> 16 | 0x40;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
float RoundFToTF32(float x) {
  const U32 bits = bits_of(x);
  return x != x ? x : from_bits<float>((bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffU);
}
float QuantizeToF16(float x) {
  return __builtin_fabsf(x) < 0x1p-14F ? __builtin_copysignf(0, x) : float(Half(x));
}

}  // namespace urr::builtins
