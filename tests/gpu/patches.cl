kernel void halve(global float* data) {
  data[get_global_id(0)] *= 0.5f;
}
