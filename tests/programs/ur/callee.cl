uint cube(uint value) {
  return value * value * value;
}
