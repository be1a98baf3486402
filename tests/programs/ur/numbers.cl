// Kernels for the tests of culprits and tolerances. Each writes through its first argument.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define STAGE(n)                                                  \
  kernel void stage##n(global uint* out, global const uint* in) { \
    out[get_global_id(0)] = in[get_global_id(0)] * 3 + n;         \
  }
// clang-format off
STAGE(1) STAGE(2) STAGE(3) STAGE(4) STAGE(5) STAGE(6)
STAGE(7) STAGE(8) STAGE(9) STAGE(10) STAGE(11) STAGE(12)

kernel void ramp(global float* out) {
  out[get_global_id(0)] = 1.5f + get_global_id(0);
}
// clang-format on

kernel void root(global float* out, global const float* in, float less) {
  out[get_global_id(0)] = sqrt(in[get_global_id(0)] - less);
}

kernel void widen(global double* out, global const float* in) {
  out[get_global_id(0)] = in[get_global_id(0)];
}

kernel void narrow(global half* out, global const float* in) {
  vstore_half(in[get_global_id(0)], get_global_id(0), out);
}

typedef struct {
  float weight;
  int id;
} Item;

kernel void label(global Item* out, global const float* in) {
  out[get_global_id(0)].weight = in[get_global_id(0)] * 2;
  out[get_global_id(0)].id = get_global_id(0);
}

typedef struct {
  float distance;
  float speed;
  float share;
} Body;

kernel void place(global Body* out) {
  const float at = 1 + get_global_id(0);
  out[get_global_id(0)] = (Body){at * 1e11f, at * 1e8f, at / 2};
}

// Writes floats that its code does not show as such.
kernel void pack(global uint* out) {
  out[get_global_id(0)] = 0x3f800000 + get_global_id(0);
}

kernel void take_ticket(global uint* out, global uint* counter) {
  out[get_global_id(0)] = atomic_inc(counter);
}

kernel void add_up(global float* sums) {
  volatile global uint* bits = (volatile global uint*)&sums[get_global_id(0)];
  const uint old = *bits;
  atomic_cmpxchg(bits, old, as_uint(as_float(old) + 1.5f));
}
