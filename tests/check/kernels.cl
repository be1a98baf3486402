// The kernels of made-up traces. They never run.

kernel void add(global uint* data, uint amount) {
  data[get_global_id(0)] += amount;
}

kernel void add_from(global uint* data, uint first) {
  data[first + get_global_id(0)] += 1;
}

kernel void triple(global uint* out, global const uint* in) {
  out[get_global_id(0)] = 3 * in[get_global_id(0)];
}

kernel void set_if(global uint* data, uint wanted) {
  if (wanted) data[get_global_id(0)] = 1;
}

kernel void flag_zeros(global uint* flag, global const uint* in) {
  if (in[get_global_id(0)] == 0) *flag = 1;
}

kernel void scatter(global uint* out, global const uint* places) {
  out[places[get_global_id(0)]] = 1;
}

kernel void count(global uint* total) {
  atomic_inc(total);
}

kernel void append(global uint* list, global uint* length) {
  list[atomic_inc(length)] = get_global_id(0);
}

kernel void await(global volatile uint* flag, global uint* data) {
  while (*flag == 0) {
  }
  data[get_global_id(0)] += 1;
}

kernel void add_through(global uint* global const* table) {
  *table[get_global_id(0)] += 1;
}

typedef struct {
  uint amount;
  global uint* data;
} Addition;

kernel void add_in_struct(Addition addition) {
  addition.data[get_global_id(0)] += addition.amount;
}

kernel void add_long(global ulong* data, ulong amount) {
  data[get_global_id(0)] += amount;
}

kernel void set_if_given(global uint* data, global const uint* option) {
  if (option) data[get_global_id(0)] = 1;
}

kernel void set_unless_same(global uint* data, global const uint* other) {
  if (data != other) data[get_global_id(0)] = 1;
}

kernel void set_every_fourth(global uint* data) {
  data[4 * get_global_id(0)] = 1;
}

kernel void gather(global uint* out, global const uint* in) {
  out[get_global_id(0)] = in[in[get_global_id(0)]];
}
