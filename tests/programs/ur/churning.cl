// Takes a time in proportion to the word that it is given.
kernel void churn(global uint* data, global const uint* rounds) {
  const ulong steps = (ulong)*rounds << 16;
  uint value = 1;
  for (ulong step = 0; step < steps; ++step) value = (value ^ value >> 15) * 2654435761U + 1;
  *data = value;
}
