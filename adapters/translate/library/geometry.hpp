// The functions that take a vector as a whole. N is 1 for a scalar.
#pragma once

#include "adapters/translate/library/math.hpp"

namespace urr::device {

template <class T, int N>
struct Shape {
  using Type = Vector<T, N>;
  template <class To>
  static Vector<To, N> convert(Type x) {
    return __builtin_convertvector(x, Vector<To, N>);
  }
  static T at(Type x, int i) { return x[i]; }
};
template <class T>
struct Shape<T, 1> {
  using Type = T;
  template <class To>
  static To convert(T x) {
    return x;
  }
  static T at(T x, int) { return x; }
};

template <class T, int N>
T dot_product(typename Shape<T, N>::Type a, typename Shape<T, N>::Type b) {
  using S = Shape<T, N>;
  T sum = S::at(a, 0) * S::at(b, 0);
#pragma unroll
  for (int i = 1; i < N; ++i) sum = __builtin_elementwise_fma(S::at(a, i), S::at(b, i), sum);
  return sum;
}

/// A power of two that keeps the squares of the components clear of overflow and underflow.
template <class T, int N>
T safe_scale(typename Shape<T, N>::Type x) {
  constexpr T up = sizeof(T) == 4 ? 0x1p+86 : 0x1p+600;
  // Just enough for four components: any more would lose the bits of a small one among them.
  constexpr T down = sizeof(T) == 4 ? 0x1p-66 : 0x1p-514;
  constexpr T small_sum = sizeof(T) == 4 ? 0x1p-100 : 0x1p-900;
  const T sum = dot_product<T, N>(x, x);
  return sum == infinity<T> ? down : sum < small_sum ? up : 1;
}

}  // namespace urr::device

namespace urr::builtins {

template <class T, int N>
struct Geometry {
  using Wide = typename Math<T>::Wide;
  using V = typename Shape<T, N>::Type;
  using W = typename Shape<Wide, N>::Type;

  static W widen(V x) { return Shape<T, N>::template convert<Wide>(x); }
  static V narrow(W x) { return Shape<Wide, N>::template convert<T>(x); }
  static Wide norm(W x) { return __builtin_elementwise_sqrt(dot_product<Wide, N>(x, x)); }
  static Wide safe_norm(W x) {
    const Wide scale = safe_scale<Wide, N>(x);
    return norm(x * scale) / scale;
  }

  static T Dot(V a, V b) { return dot_product<Wide, N>(widen(a), widen(b)); }
  static T length(V x) { return safe_norm(widen(x)); }
  static T distance(V a, V b) { return safe_norm(widen(a) - widen(b)); }
  static V normalize(V x) {
    W scaled = widen(x) * safe_scale<Wide, N>(widen(x));
    if (norm(scaled) == 0) return x;
    if (norm(scaled) == infinity<Wide>) {
      const auto infinite = __builtin_elementwise_abs(scaled) == W(infinity<Wide>);
      scaled = __builtin_elementwise_copysign(infinite ? W(1) : W(0), scaled);
    }
    return narrow(scaled / norm(scaled));
  }
  static T fast_length(V x) { return norm(widen(x)); }
  static T fast_distance(V a, V b) { return norm(widen(a) - widen(b)); }
  static V fast_normalize(V x) {
    const Wide size = norm(widen(x));
    return size == 0 ? x : narrow(widen(x) / size);
  }
  static V cross(V a, V b)
    requires(N == 3 || N == 4)
  {
    const W p = widen(a);
    const W q = widen(b);
    W result = 0;
    result.xyz = p.yzx * q.zxy - p.zxy * q.yzx;
    return narrow(result);
  }
};

#define URR_INSTANTIATE(N)            \
  template struct Geometry<Half, N>;  \
  template struct Geometry<float, N>; \
  template struct Geometry<double, N>;
URR_INSTANTIATE(1)
URR_INSTANTIATE(2)
URR_INSTANTIATE(3)
URR_INSTANTIATE(4)
URR_INSTANTIATE(8)
URR_INSTANTIATE(16)
#undef URR_INSTANTIATE

}  // namespace urr::builtins
