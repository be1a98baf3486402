kernel void empty(global int* values, int number) {}
