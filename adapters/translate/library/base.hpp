// The builtin library is freestanding C++ that clang compiles to bitcode, once for each target.
//
// Every function in urr::builtins implements the SPIR-V instruction or OpenCL.std function of the
// same name. The translator finds it by that name and its parameter types, whatever class it is
// in, and applies a scalar function to each component of a vector. All pointers are flat.
#pragma once

namespace urr::device {

using I8 = signed char;
using I16 = short;
using I32 = int;
using I64 = long;
using U8 = unsigned char;
using U16 = unsigned short;
using U32 = unsigned;
using U64 = unsigned long;
using Half = _Float16;

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));

template <int Size>
struct Sized;
template <>
struct Sized<1> {
  using Unsigned = U8;
  using Signed = I8;
};
template <>
struct Sized<2> {
  using Unsigned = U16;
  using Signed = I16;
};
template <>
struct Sized<4> {
  using Unsigned = U32;
  using Signed = I32;
};
template <>
struct Sized<8> {
  using Unsigned = U64;
  using Signed = I64;
};

template <class T>
using Unsigned = typename Sized<sizeof(T)>::Unsigned;
template <class T>
using Signed = typename Sized<sizeof(T)>::Signed;

template <class T>
constexpr int bit_width = 8 * sizeof(T);
template <class T>
constexpr Unsigned<T> top_bit = Unsigned<T>(1) << (bit_width<T> - 1);
template <class T>
constexpr T infinity = T(__builtin_inff());
template <class T>
constexpr T not_a_number = T(__builtin_nanf(""));

template <class T>
Unsigned<T> bits_of(T value) {
  return __builtin_bit_cast(Unsigned<T>, value);
}
template <class T>
T from_bits(U64 bits) {
  return __builtin_bit_cast(T, Unsigned<T>(bits));
}
template <class T>
T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T greater(T a, T b) {
  return a < b ? b : a;
}

// SPIR-V's enumerations.
enum Scope { cross_device, whole_device, work_group, sub_group, invocation };
enum Semantics { acquire = 2, release = 4, acquire_release = 8, sequential = 16 };
enum Operation { reduce, inclusive_scan, exclusive_scan, clustered_reduce };
enum Rounding { to_nearest_even, toward_zero, toward_positive, toward_negative };

constexpr int any_order = acquire | release | acquire_release | sequential;

/// The same bytes as HiddenArguments in bundle.hpp.
struct Range {
  U64 global_offset[3];
  U32 group_count[3];
  U32 local_size[3];
  U32 dimensions;
  U32 folded;
};

/// A work-item's place in the range. It lives in the entry's frame, and so ends up in registers.
struct State {
  Range range;
  U32 group_id[3];
  U32 local_id[3];
  /// Zero, unless each row of the work-group starts a new sub-group. Then a row's threads are a
  /// multiple of this: the sub-group size, or the least power of two that holds a shorter row.
  U32 row_unit;
};

// The translator inlines every caller of these into the kernel's entry, and answers them there.
extern "C" {
const State* urr_state();
U32 urr_sub_group_size();
/// Local memory: a slot for each warp, or for each sub-group where those go by row.
U64* urr_scratch();
/// False if no collective can have run before this one, so that nobody still reads the scratch.
bool urr_scratch_may_be_busy();
/// A kernel that still has this call after optimisation is unsupported.
void urr_unsupported(const char* cause);
}

}  // namespace urr::device

namespace urr::builtins {
using namespace device;
}  // namespace urr::builtins
