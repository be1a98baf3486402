// Counts how often each of the 256 byte values occurs. Each group counts in local memory first.
kernel void histogram(global const uchar* bytes, global uint* counts, local uint* group_counts) {
  for (size_t bin = get_local_id(0); bin < 256; bin += get_local_size(0)) group_counts[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_inc(&group_counts[bytes[get_global_id(0)]]);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (size_t bin = get_local_id(0); bin < 256; bin += get_local_size(0)) {
    atomic_add(&counts[bin], group_counts[bin]);
  }
}
