// Kernels for what is not a builtin on values. They take what runner.cpp passes.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define KERNEL(name, ...) \
  kernel void name(global long* out, global const uchar* in, local long* shared, ##__VA_ARGS__)

// As in what icpx makes, the module has a stand-in that the device must replace.
void __devicelib_assert_fail(const char* text, const char* file, int line, const char* function,
                             ulong x, ulong y, ulong z, ulong local_x, ulong local_y,
                             ulong local_z) {}
int __attribute__((overloadable)) __spirv_SpecConstant(int id, int otherwise);
char __attribute__((overloadable)) __spirv_SpecConstant(int id, char otherwise);
bool __attribute__((overloadable)) __spirv_SpecConstant(int id, bool otherwise);
double __attribute__((overloadable)) __spirv_SpecConstant(int id, double otherwise);
long triple(long x);

KERNEL(constants) {
  out[0] = __spirv_SpecConstant(1, 1234567);
  out[1] = __spirv_SpecConstant(2, (char)2);
  out[2] = __spirv_SpecConstant(3, (bool)false);
  out[3] = __spirv_SpecConstant(4, 4.0);
  out[4] = __spirv_SpecConstant(5, 55);
}

KERNEL(linked) {
  out[0] = triple(14);
}

global long counter[2] = {5, 6};

KERNEL(count) {
  out[0] = counter[0]++;
  out[1] = counter[1];
}

typedef struct {
  char tag;
  local int* unused;
  double4 wide;
  short table[5];
} Record;

KERNEL(values, char small, Record record, half tiny, int3 triplet, short medium, double last) {
  record.table[1] += small;
  out[0] = record.tag;
  out[1] = record.wide.w;
  out[2] = record.table[(int)small];
  out[3] = tiny;
  out[4] = triplet.z;
  out[5] = medium;
  out[6] = last;
}

// More than the 48 KiB that PTX lets a kernel declare.
KERNEL(large_local) {
  local long first[4000];
  local long second[4000];
  const size_t i = get_local_id(0);
  first[3999 - i] = 1 + i;
  second[i] = 10 * (1 + i);
  shared[i] = 100 * (1 + i);
  barrier(CLK_LOCAL_MEM_FENCE);
  out[i] = first[3998 + i] + second[1 - i] + shared[1 - i];
}

KERNEL(print) {
  out[0] = printf("%d%% %5.2f %s %c %#lx %hhd\n", -7, 2.5F, "text", 'z', 1UL << 40, 200);
  printf("%v4hlg|%v2hhu|%v3hd\n", (float4)(1, 2.5F, 3, 4), (uchar2)(1, 255), (short3)(-1, 2, 3));
  const int16 many = (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5);
  printf("%v16hld %v16hld %v16hld\n", many, many, many);
}

global const char expression[] = "1 == 2";
global const char file[] = "features.cl";

KERNEL(check, int holds) {
  if (!holds) __devicelib_assert_fail(expression, file, 77, file, 0, 0, 0, 0, 0, 0);
  out[0] = 1;
}
