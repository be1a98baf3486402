kernel void add(global int* values, int amount) {
  values[get_global_id(0)] += amount;
}

kernel void scale(global int* values, int factor) {
  values[get_global_id(0)] *= factor;
}

// Each work-item writes its three ids, 21 bits apart, to its own place.
kernel void write_ids(global ulong* ids) {
  size_t place = 0;
  for (int i = 2; i >= 0; --i) {
    place = place * get_global_size(i) + get_global_id(i) - get_global_offset(i);
  }
  ids[place] = get_global_id(0) | get_global_id(1) << 21 | get_global_id(2) << 42;
}

// Uses the far ends of two blocks of local memory.
kernel void reverse_groups(global int* values, local int* first, local int* second, int length) {
  const size_t me = length - 1 - get_local_id(0);
  first[me] = values[get_global_id(0)];
  second[me] = 1000;
  barrier(CLK_LOCAL_MEM_FENCE);
  const size_t other = length - get_local_size(0) + get_local_id(0);
  values[get_global_id(0)] = first[other] + second[other];
}

typedef struct {
  char tag;
  ulong table;
} Indirect;

kernel void follow(Indirect from, global int* unused) {
  const ulong target = ((global ulong*)from.table)[get_global_id(0)];
  *(global int*)target = from.tag + (unused == 0);
}

int __attribute__((overloadable)) __spirv_SpecConstant(int id, int otherwise);

kernel void write_constant(global int* out) {
  *out = __spirv_SpecConstant(7, 11);
}

kernel void write_sub_group_size(global int* out) {
  if (get_global_id(0) == 0) *out = get_max_sub_group_size();
}

kernel void wait_for_flag(volatile global int* flag) {
  while (*flag == 0) {
  }
}
