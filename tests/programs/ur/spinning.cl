// Runs until the host sets the flag.
kernel void spin(volatile global uint* flag) {
  while (*flag == 0) {
  }
}
