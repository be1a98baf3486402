// The kernels that every bare session has. Each work-item handles one 32-bit word.

kernel void twice(global uint* data) {
  data[get_global_id(0)] *= 2;
}

kernel void add(global uint* data, uint amount) {
  data[get_global_id(0)] += amount;
}

// Numbers the work-items of a range of up to three dimensions, wherever the range starts.
kernel void iota(global uint* data, uint first) {
  data[get_global_linear_id()] =
      first + get_global_id(0) + 1000 * get_global_id(1) + 1000000 * get_global_id(2);
}

// Two of these give another result in the other order.
kernel void blend(global uint* out, global const uint* in, uint salt) {
  const size_t i = get_global_id(0);
  out[i] = out[i] * 31 + in[i] + salt;
}

kernel void reverse_groups(global uint* data, local uint* tile) {
  tile[get_local_id(0)] = data[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}

typedef struct {
  uint amount;
  global uint* data;
} Addition;

kernel void add_in_struct(Addition addition) {
  addition.data[get_global_id(0)] += addition.amount;
}

// Adds to the word that each entry of the table points to.
kernel void add_through(global uint* global const* table, uint amount) {
  *table[get_global_id(0)] += amount;
}
