// What icpx imports as __devicelib_NAME, beyond the functions that OpenCL.std has by that name.
#pragma once

#include "adapters/translate/library/conversions.hpp"
#include "adapters/translate/library/math.hpp"

namespace urr::builtins {

template <class T>
struct CMath {
  static T scalbn(T x, int exponent) { return Math<T>::ldexp(x, exponent); }
  static T scalbln(T x, I64 exponent) {
    return scalbn(x, greater<I64>(lesser<I64>(exponent, __INT_MAX__), -__INT_MAX__));
  }
  static T nearbyint(T x) { return Math<T>::rint(x); }
};

template struct CMath<float>;
template struct CMath<double>;

I32 abs(I32 x) {
  return x < 0 ? -U32(x) : x;
}
I64 labs(I64 x) {
  return x < 0 ? -U64(x) : x;
}
I64 llabs(I64 x) {
  return labs(x);
}

// A struct is returned through a first, hidden parameter.
void div(I32* result, I32 x, I32 y) {
  result[0] = x / y;
  result[1] = x % y;
}
void ldiv(I64* result, I64 x, I64 y) {
  result[0] = x / y;
  result[1] = x % y;
}
void lldiv(I64* result, I64 x, I64 y) {
  ldiv(result, x, y);
}

void* memcpy(void* to, const void* from, U64 size) {
  return __builtin_memcpy(to, from, size);
}
void* memset(void* to, int byte, U64 size) {
  return __builtin_memset(to, byte, size);
}
int memcmp(const U8* a, const U8* b, U64 size) {
  for (U64 i = 0; i < size; ++i) {
    if (a[i] != b[i]) return a[i] - b[i];
  }
  return 0;
}

U16 ConvertFToBF16(const float* x) {
  return ConvertFToBF16(*x);
}
float ConvertBF16ToF(const U16* x) {
  return ConvertBF16ToF(*x);
}

#define URR_DEFINE(N)                                            \
  void ConvertFToBF16INTELVec##N(const float* from, U16* to) {   \
    for (int i = 0; i < N; ++i) to[i] = ConvertFToBF16(from[i]); \
  }                                                              \
  void ConvertBF16ToFINTELVec##N(const U16* from, float* to) {   \
    for (int i = 0; i < N; ++i) to[i] = ConvertBF16ToF(from[i]); \
  }
URR_DEFINE(1)
URR_DEFINE(2)
URR_DEFINE(3)
URR_DEFINE(4)
URR_DEFINE(8)
URR_DEFINE(16)
#undef URR_DEFINE

/// The six numbers are the work-item's global and local ids, which the driver prints by itself.
void assert_fail(const char* expression, const char* file, int line, const char* function, U64, U64,
                 U64, U64, U64, U64) {
  target::fail_assertion(expression, file, line, function);
}
/// SYCL polls with this for a failure noted in memory. Here a failure stops the kernel instead.
void assert_read(int* happened) {
  *happened = 0;
}

/// Takes a format and arguments that compiler/printf.cpp has made fit for C's printf.
int print(const char* format, const void* arguments) {
  return target::print(format, arguments) < 0 ? -1 : 0;
}

}  // namespace urr::builtins
