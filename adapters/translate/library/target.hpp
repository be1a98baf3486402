// All that the builtin library needs from a target. cuda.cu and hip.cu each define these.
#pragma once

#include "adapters/translate/library/base.hpp"

// The functions that a vendor's math library provides, for float and double.
// clang-format off
#define URR_VENDOR_UNARY(X)                                                                        \
  X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(cos) X(cosh) X(cospi) X(erf)        \
  X(erfc) X(exp) X(exp2) X(exp10) X(expm1) X(lgamma) X(log) X(log2) X(log10) X(log1p) X(logb)      \
  X(round) X(rsqrt) X(sin) X(sinh) X(sinpi) X(tan) X(tanh) X(tgamma)
#define URR_VENDOR_BINARY(X) X(atan2) X(fdim) X(fmod) X(hypot) X(pow) X(remainder)
// clang-format on

namespace urr::device::target {

/// One bit for each lane of a warp.
using Lanes = U64;

U32 warp_size();
U32 lane();
U32 thread_id(int dimension);
U32 block_id(int dimension);
/// A number that no two warps have while both are running.
U32 hardware_thread();
U64 clock(int scope);

/// Both also order the memory accesses of those who take part.
void block_barrier();
void warp_barrier(Lanes members);
void fence(int scope);

Lanes active_lanes();
Lanes ballot(Lanes members, bool predicate);
U32 shuffle(Lanes members, U32 value, U32 source_lane);

bool is_local(const void* pointer);
bool is_private(const void* pointer);

/// Whether each of LLVM's relaxed atomic instructions serves this place and scope. If not, they
/// are built from the next two.
bool has_every_atomic(const void* place, int scope);
/// Relaxed, and atomic for the host and other devices too. T has 32 or 64 bits.
template <class T>
T system_compare_exchange(T* place, T expected, T desired);
template <class T>
T system_fetch_add(T* place, T value);

/// `arguments` holds C's promoted arguments, each at its natural alignment.
int print(const char* format, const void* arguments);
void fail_assertion(const char* expression, const char* file, int line, const char* function);

#define URR_DECLARE(name) \
  float name(float x);    \
  double name(double x);
URR_VENDOR_UNARY(URR_DECLARE)
#undef URR_DECLARE

#define URR_DECLARE(name)       \
  float name(float x, float y); \
  double name(double x, double y);
URR_VENDOR_BINARY(URR_DECLARE)
#undef URR_DECLARE

float ldexp(float x, int exponent);
double ldexp(double x, int exponent);
float frexp(float x, int* exponent);
double frexp(double x, int* exponent);

}  // namespace urr::device::target
