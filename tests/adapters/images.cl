kernel void sample(read_only image2d_t image, sampler_t sampler, global int* out) {
  out[get_global_id(0)] = read_imagei(image, sampler, (int2)((int)get_global_id(0), 1)).y;
}

kernel void beside_images(global int* out) {
  *out = 5;
}
