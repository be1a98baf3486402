// Reads each texel's right-hand neighbour. At the edge, the sampler decides what that is.
kernel void shift_left(read_only image2d_t in, sampler_t sampler, write_only image2d_t out) {
  const int2 place = (int2)(get_global_id(0), get_global_id(1));
  write_imageui(out, place, read_imageui(in, sampler, place + (int2)(1, 0)) + 1);
}
