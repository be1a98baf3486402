// OpenCL.std's integer functions, and SPIR-V's bit instructions. SPIR-V integers have no sign, so
// each function's name says how it reads them.
#pragma once

#include "adapters/translate/library/base.hpp"

namespace urr::builtins {

template <class U>
struct Integers {
  using S = Signed<U>;
  static constexpr int bits = bit_width<U>;
  using WideU = unsigned _BitInt(2 * bits);
  using WideS = _BitInt(2 * bits);
  static constexpr U u_top = U(~U(0));
  static constexpr S s_top = u_top >> 1;
  static constexpr S s_bottom = ~s_top;

  static U s_abs(S x) { return x < 0 ? U(0) - U(x) : U(x); }
  static U u_abs(U x) { return x; }
  static U s_abs_diff(S x, S y) { return x > y ? U(x) - U(y) : U(y) - U(x); }
  static U u_abs_diff(U x, U y) { return x > y ? x - y : y - x; }
  static S s_max(S x, S y) { return greater(x, y); }
  static U u_max(U x, U y) { return greater(x, y); }
  static S s_min(S x, S y) { return lesser(x, y); }
  static U u_min(U x, U y) { return lesser(x, y); }
  static S s_clamp(S x, S low, S high) { return lesser(greater(x, low), high); }
  static U u_clamp(U x, U low, U high) { return lesser(greater(x, low), high); }

  static S s_add_sat(S x, S y) {
    S sum;
    return __builtin_add_overflow(x, y, &sum) ? (x < 0 ? s_bottom : s_top) : sum;
  }
  static S s_sub_sat(S x, S y) {
    S difference;
    return __builtin_sub_overflow(x, y, &difference) ? (x < 0 ? s_bottom : s_top) : difference;
  }
  static U u_add_sat(U x, U y) { return U(x + y) < x ? u_top : U(x + y); }
  static U u_sub_sat(U x, U y) { return x > y ? x - y : 0; }
  static S s_hadd(S x, S y) { return (x >> 1) + (y >> 1) + (x & y & 1); }
  static U u_hadd(U x, U y) { return (x >> 1) + (y >> 1) + (x & y & 1); }
  static S s_rhadd(S x, S y) { return (x >> 1) + (y >> 1) + ((x | y) & 1); }
  static U u_rhadd(U x, U y) { return (x >> 1) + (y >> 1) + ((x | y) & 1); }

  static S s_mul_hi(S x, S y) { return (WideS(x) * WideS(y)) >> bits; }
  static U u_mul_hi(U x, U y) { return (WideU(x) * WideU(y)) >> bits; }
  static U s_mad_hi(S x, S y, U z) { return U(s_mul_hi(x, y)) + z; }
  static U u_mad_hi(U x, U y, U z) { return u_mul_hi(x, y) + z; }
  static S s_mad_sat(S x, S y, S z) {
    return lesser(greater(WideS(WideS(x) * WideS(y) + WideS(z)), WideS(s_bottom)), WideS(s_top));
  }
  static U u_mad_sat(U x, U y, U z) {
    return lesser(WideU(WideU(x) * WideU(y) + WideU(z)), WideU(u_top));
  }
  // Operands past 24 bits are undefined, and CPUs multiply them in full.
  static U s_mul24(U x, U y) { return U64(x) * y; }
  static U u_mul24(U x, U y) { return U64(x) * y; }
  static U s_mad24(U x, U y, U z) { return U64(x) * y + z; }
  static U u_mad24(U x, U y, U z) { return U64(x) * y + z; }

  static U clz(U x) { return __builtin_clzg(x, bits); }
  static U ctz(U x) { return __builtin_ctzg(x, bits); }
  static U popcount(U x) { return __builtin_popcountg(x); }
  static U BitCount(U x) { return popcount(x); }
  static U BitReverse(U x) { return __builtin_bitreverse64(x) >> (64 - bits); }
  static U rotate(U x, U count) { return x << count % bits | x >> (bits - count % bits) % bits; }

  static U BitFieldUExtract(U base, U32 offset, U32 count) {
    return count == 0 ? 0 : U(base << (bits - offset - count)) >> (bits - count);
  }
  static S BitFieldSExtract(U base, U32 offset, U32 count) {
    return count == 0 ? 0 : S(base << (bits - offset - count)) >> (bits - count);
  }
  static U BitFieldInsert(U base, U field, U32 offset, U32 count) {
    if (count == 0) return base;
    const U mask = U(u_top >> (bits - count)) << offset;
    return (base & ~mask) | (field << offset & mask);
  }
  /// Each bit of the result is the table's entry for that bit of a, b and c.
  static U BitwiseFunction(U a, U b, U c, U32 table) {
    U result = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (table >> i & 1) result |= (i & 1 ? a : ~a) & (i & 2 ? b : ~b) & (i & 4 ? c : ~c);
    }
    return result;
  }
};

template struct Integers<U8>;
template struct Integers<U16>;
template struct Integers<U32>;
template struct Integers<U64>;

template <class U>
struct Upsampling {
  using Result = typename Sized<2 * sizeof(U)>::Unsigned;
  static Result u_upsample(U high, U low) { return Result(high) << bit_width<U> | low; }
  static Result s_upsample(U high, U low) { return u_upsample(high, low); }
};

template struct Upsampling<U8>;
template struct Upsampling<U16>;
template struct Upsampling<U32>;

}  // namespace urr::builtins
