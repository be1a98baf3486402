global uint totals[4] = {1, 2, 3, 4};

kernel void accumulate(global uint* data) {
  const size_t i = get_global_id(0);
  totals[i] += 10;
  data[i] = totals[i];
}
