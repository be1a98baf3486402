// The builtin library for AMD GPUs, from gfx900 on, with waves of either size. Math, printing and
// the constants named __oclc_ are those of ROCm's device libraries.

#include "adapters/translate/library/target.hpp"

namespace urr::device::target {

extern "C" const __attribute__((address_space(4))) bool __oclc_wavefrontsize64;

U32 warp_size() {
  return __oclc_wavefrontsize64 ? 64 : 32;
}
U32 lane() {
  const U32 low = __builtin_amdgcn_mbcnt_lo(-1, 0);
  return warp_size() == 64 ? __builtin_amdgcn_mbcnt_hi(-1, low) : low;
}

#define URR_REGISTER(name, reg)                              \
  U32 name(int dimension) {                                  \
    if (dimension == 0) return __builtin_amdgcn_##reg##_x(); \
    if (dimension == 1) return __builtin_amdgcn_##reg##_y(); \
    return __builtin_amdgcn_##reg##_z();                     \
  }
URR_REGISTER(thread_id, workitem_id)
URR_REGISTER(block_id, workgroup_id)
#undef URR_REGISTER

U32 hardware_thread() {
  urr_unsupported("the id of a hardware thread");
  return 0;
}

// The cycle counter has only 20 bits on some GPUs, and the device's clock serves every scope.
U64 clock(int /*scope*/) {
  return __builtin_readsteadycounter();
}

void block_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
// A wave's lanes run in step, so this and the next two need not name who takes part.
void warp_barrier(Lanes /*members*/) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
Lanes ballot(Lanes members, bool predicate) {
  return __builtin_amdgcn_ballot_w64(predicate) & members;
}
U32 shuffle(Lanes /*members*/, U32 value, U32 source_lane) {
  return __builtin_amdgcn_ds_bpermute(4 * (source_lane & (warp_size() - 1)), value);
}
Lanes active_lanes() {
  return ballot(-1, true);
}

void fence(int scope) {
  if (scope == cross_device) {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
  } else if (scope == whole_device) {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
  } else if (scope == work_group) {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  } else if (scope == sub_group) {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "wavefront");
  }
}

using Flat = const __attribute__((address_space(0))) void*;

bool is_local(const void* pointer) {
  return __builtin_amdgcn_is_shared((Flat)pointer);
}
bool is_private(const void* pointer) {
  return __builtin_amdgcn_is_private((Flat)pointer);
}

// Host and shared USM may lie across PCIe, which only adds integers, swaps and compares. The GPU
// drops any other atomic there without a word, whatever its scope.
bool has_every_atomic(const void* place, int /*scope*/) {
  return is_local(place);
}

// With no scope named, an atomic is one for the whole system.
template <class T>
T system_compare_exchange(T* place, T expected, T desired) {
  __atomic_compare_exchange_n(place, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
// For floats, LLVM writes a loop on the GPUs whose instruction would be dropped.
template <class T>
T system_fetch_add(T* place, T value) {
  return __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
}

// The runtime prints on the host. A message is a format, and then a word or a string for each of
// its conversions.
extern "C" {
U64 __ockl_fprintf_stdout_begin();
U64 __ockl_fprintf_stderr_begin();
U64 __ockl_fprintf_append_args(U64 message, U32 count, U64, U64, U64, U64, U64, U64, U64,
                               U32 is_last);
U64 __ockl_fprintf_append_string_n(U64 message, const char* text, U64 size, U32 is_last);
}

[[gnu::noinline]] static U64 add_word(U64 message, U64 word, bool is_last = false) {
  return __ockl_fprintf_append_args(message, 1, word, 0, 0, 0, 0, 0, 0, is_last);
}

[[gnu::noinline]] static U64 add_text(U64 message, const char* text) {
  U64 size = 0;
  while (text != nullptr && text[size++] != '\0') {
  }
  return __ockl_fprintf_append_string_n(message, text, size, false);
}

/// The runtime ignores a word that no conversion takes, and answers with printf's result.
static int send(U64 message) {
  return add_word(message, 0, true);
}

static bool is_one_of(char letter, const char* letters) {
  while (*letters != '\0' && *letters != letter) ++letters;
  return *letters != '\0';
}

template <class T>
static T take(const char*& arguments) {
  arguments = __builtin_align_up(arguments, sizeof(T)) + sizeof(T);
  return reinterpret_cast<const T*>(arguments)[-1];
}

[[gnu::noinline]] int print(const char* format, const void* arguments) {
  U64 message = add_text(__ockl_fprintf_stdout_begin(), format);
  const char* next = static_cast<const char*>(arguments);
  bool in_conversion = false;
  bool is_wide = false;
  for (const char* letter = format; *letter != '\0' && next != nullptr; ++letter) {
    if (*letter == '%') {
      in_conversion = !in_conversion;
      is_wide = false;
    } else if (!in_conversion || is_one_of(*letter, "-+ #0123456789.h")) {
      continue;
    } else if (is_one_of(*letter, "ljzt")) {
      is_wide = true;
    } else if (*letter == 's') {
      message = add_text(message, take<const char*>(next));
      in_conversion = false;
    } else {
      const bool is_int = !is_wide && is_one_of(*letter, "*cdiouxX");
      message = add_word(message, is_int ? take<I32>(next) : take<U64>(next));
      in_conversion = *letter == '*';
    }
  }
  return send(message);
}

[[gnu::noinline]] void fail_assertion(const char* expression, const char* file, int line,
                                      const char* function) {
  U64 message = add_text(__ockl_fprintf_stderr_begin(), "%s:%d: %s: Assertion `%s` failed.\n");
  message = add_word(add_text(message, file), line);
  send(add_text(add_text(message, function), expression));
  __builtin_trap();
}

#define URR_FORWARD(name)                        \
  extern "C" float __ocml_##name##_f32(float);   \
  extern "C" double __ocml_##name##_f64(double); \
  float name(float x) {                          \
    return __ocml_##name##_f32(x);               \
  }                                              \
  double name(double x) {                        \
    return __ocml_##name##_f64(x);               \
  }
URR_VENDOR_UNARY(URR_FORWARD)
#undef URR_FORWARD

#define URR_FORWARD_WITH(name, FloatOperand, DoubleOperand)     \
  extern "C" float __ocml_##name##_f32(float, FloatOperand);    \
  extern "C" double __ocml_##name##_f64(double, DoubleOperand); \
  float name(float x, FloatOperand y) {                         \
    return __ocml_##name##_f32(x, y);                           \
  }                                                             \
  double name(double x, DoubleOperand y) {                      \
    return __ocml_##name##_f64(x, y);                           \
  }
#define URR_FORWARD(name) URR_FORWARD_WITH(name, float, double)
URR_VENDOR_BINARY(URR_FORWARD)
URR_FORWARD_WITH(ldexp, int, int)
#undef URR_FORWARD
#undef URR_FORWARD_WITH

// ROCm's frexp writes only to private memory.
float frexp(float x, int* exponent) {
  return __builtin_frexpf(x, exponent);
}
double frexp(double x, int* exponent) {
  return __builtin_frexp(x, exponent);
}

}  // namespace urr::device::target

#include "adapters/translate/library/builtins.hpp"
