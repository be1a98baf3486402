// llvm-spirv turns calls of this function into specialisation constants.
__attribute__((overloadable)) int __spirv_SpecConstant(int id, int otherwise);
__attribute__((overloadable)) long __spirv_SpecConstant(int id, long otherwise);

kernel void line(global uint* data) {
  const size_t i = get_global_id(0);
  data[i] = __spirv_SpecConstant(1, 2) * i + (__spirv_SpecConstant(7, 1L << 32) >> 32);
}
