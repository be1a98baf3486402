// The benchmark's kernels in CUDA, for nvcc. kernels.cpp holds the same ones in SYCL.

constexpr int tile = 16;
constexpr int reduction_group = 256;

extern "C" __global__ void Saxpy(float* out, const float* x, const float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2.5F * x[i] + y[i];
}

extern "C" __global__ void Stencil(float* out, const float* x, const float* y, int n) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row == 0 || column == 0 || row >= n - 1 || column >= n - 1) return;
  const int i = row * n + column;
  out[i] = 0.25F * (x[i - 1] + x[i + 1] + x[i - n] + x[i + n]) + y[i];
}

extern "C" __global__ void Product(float* out, const float* x, const float* y, int n) {
  __shared__ float left[tile][tile];
  __shared__ float right[tile][tile];
  const int r = threadIdx.y;
  const int c = threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int start = 0; start < n; start += tile) {
    left[r][c] = x[row * n + start + c];
    right[r][c] = y[(start + r) * n + column];
    __syncthreads();
    for (int k = 0; k < tile; ++k) sum += left[r][k] * right[k][c];
    __syncthreads();
  }
  out[row * n + column] = sum;
}

extern "C" __global__ void Reduction(float* out, const float* x, const float* y, int n) {
  __shared__ float sums[reduction_group];
  const int t = threadIdx.x;
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  sums[t] = i < n ? x[i] * y[i] : 0;
  for (int step = reduction_group / 2; step > 0; step /= 2) {
    __syncthreads();
    if (t < step) sums[t] += sums[t + step];
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

extern "C" __global__ void Collective(float* out, const float* x, const float* y, int n) {
  __shared__ float sums[reduction_group / 32];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = i < n ? x[i] * y[i] : 0;
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < reduction_group / 32; ++warp) sum += sums[warp];
  out[blockIdx.x] = sum;
}
