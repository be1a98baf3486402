// The builtin library for NVIDIA GPUs, from sm_70 on. Math comes from CUDA's libdevice.

#include "adapters/translate/library/target.hpp"

namespace urr::device::target {

U32 warp_size() {
  return 32;
}
U32 lane() {
  return __nvvm_read_ptx_sreg_laneid();
}

#define URR_REGISTER(name, reg)                                  \
  U32 name(int dimension) {                                      \
    if (dimension == 0) return __nvvm_read_ptx_sreg_##reg##_x(); \
    if (dimension == 1) return __nvvm_read_ptx_sreg_##reg##_y(); \
    return __nvvm_read_ptx_sreg_##reg##_z();                     \
  }
URR_REGISTER(thread_id, tid)
URR_REGISTER(block_id, ctaid)
#undef URR_REGISTER

U32 hardware_thread() {
  return __nvvm_read_ptx_sreg_smid() * __nvvm_read_ptx_sreg_nwarpid() +
         __nvvm_read_ptx_sreg_warpid();
}

U64 clock(int scope) {
  // Each multiprocessor has a cycle counter of its own.
  if (scope >= work_group) return __nvvm_read_ptx_sreg_clock64();
  U64 nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

void block_barrier() {
  __syncthreads();
}
void warp_barrier(Lanes members) {
  __nvvm_bar_warp_sync(members);
}
void fence(int scope) {
  if (scope == cross_device) {
    __nvvm_membar_sys();
  } else if (scope == whole_device) {
    __nvvm_membar_gl();
  } else if (scope != invocation) {
    __nvvm_membar_cta();
  }
}

Lanes active_lanes() {
  return U32(__nvvm_activemask());
}
Lanes ballot(Lanes members, bool predicate) {
  return __nvvm_vote_ballot_sync(members, predicate) & members;
}
U32 shuffle(Lanes members, U32 value, U32 source_lane) {
  return __nvvm_shfl_sync_idx_i32(members, value, source_lane, 31);
}

bool is_local(const void* pointer) {
  return __nvvm_isspacep_shared(pointer);
}
bool is_private(const void* pointer) {
  return __nvvm_isspacep_local(pointer);
}

// LLVM 19 drops the scope of an atomic instruction, which leaves PTX's default, the device.
bool has_every_atomic(const void* /*place*/, int scope) {
  return scope != cross_device;
}

#define URR_SYSTEM_EXCHANGE(T, type, reg)                          \
  template <>                                                      \
  T system_compare_exchange(T* place, T expected, T desired) {     \
    T old;                                                         \
    asm volatile("atom.relaxed.sys.cas." type " %0, [%1], %2, %3;" \
                 : "=" reg(old)                                    \
                 : "l"(place), reg(expected), reg(desired)         \
                 : "memory");                                      \
    return old;                                                    \
  }
URR_SYSTEM_EXCHANGE(U32, "b32", "r")
URR_SYSTEM_EXCHANGE(U64, "b64", "l")
#undef URR_SYSTEM_EXCHANGE

#define URR_SYSTEM_ADD(T, type, reg)                           \
  template <>                                                  \
  T system_fetch_add(T* place, T value) {                      \
    T old;                                                     \
    asm volatile("atom.relaxed.sys.add." type " %0, [%1], %2;" \
                 : "=" reg(old)                                \
                 : "l"(place), reg(value)                      \
                 : "memory");                                  \
    return old;                                                \
  }
URR_SYSTEM_ADD(U32, "u32", "r")
URR_SYSTEM_ADD(U64, "u64", "l")
URR_SYSTEM_ADD(float, "f32", "f")
URR_SYSTEM_ADD(double, "f64", "d")
#undef URR_SYSTEM_ADD

// The driver provides these two.
extern "C" int vprintf(const char* format, const void* arguments);
extern "C" void __assertfail(const char* expression, const char* file, U32 line,
                             const char* function, U64 character_size);

int print(const char* format, const void* arguments) {
  return vprintf(format, arguments);
}
void fail_assertion(const char* expression, const char* file, int line, const char* function) {
  __assertfail(expression, file, line, function, 1);
}

#define URR_FORWARD(name)                 \
  extern "C" float __nv_##name##f(float); \
  extern "C" double __nv_##name(double);  \
  float name(float x) {                   \
    return __nv_##name##f(x);             \
  }                                       \
  double name(double x) {                 \
    return __nv_##name(x);                \
  }
URR_VENDOR_UNARY(URR_FORWARD)
#undef URR_FORWARD

#define URR_FORWARD_WITH(name, FloatOperand, DoubleOperand) \
  extern "C" float __nv_##name##f(float, FloatOperand);     \
  extern "C" double __nv_##name(double, DoubleOperand);     \
  float name(float x, FloatOperand y) {                     \
    return __nv_##name##f(x, y);                            \
  }                                                         \
  double name(double x, DoubleOperand y) {                  \
    return __nv_##name(x, y);                               \
  }
#define URR_FORWARD(name) URR_FORWARD_WITH(name, float, double)
URR_VENDOR_BINARY(URR_FORWARD)
URR_FORWARD_WITH(ldexp, int, int)
URR_FORWARD_WITH(frexp, int*, int*)
#undef URR_FORWARD
#undef URR_FORWARD_WITH

}  // namespace urr::device::target

#include "adapters/translate/library/builtins.hpp"
