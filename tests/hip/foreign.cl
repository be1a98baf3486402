// Code as another compiler makes it for HIP, with SYCL's conventions for local memory and offsets.
// It does what tests/adapters/foreign.ptx does.

global uint base = 100;

kernel void foreign(global uint* out, uint first, uint second) {
  volatile local uint* place = (volatile local uint*)(size_t)second;
  *place = second;
  *out = base + *place;
}

typedef struct {
  uint along[3];
} Offset;

kernel void foreign_with_offset(global uint* out, uint first, uint second, Offset offset) {
  // This makes the runtime add arguments of its own.
  if (__builtin_amdgcn_implicitarg_ptr() != 0) *out = offset.along[1];
}
