uint cube(uint value);

kernel void cubes(global uint* data) {
  data[get_global_id(0)] = cube(get_global_id(0));
}
