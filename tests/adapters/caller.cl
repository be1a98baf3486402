int triple(int value);

kernel void call_triple(global int* values) {
  values[get_global_id(0)] = triple(values[get_global_id(0)]);
}
