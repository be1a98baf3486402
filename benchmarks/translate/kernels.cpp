// The benchmark's kernels in SYCL. kernels.cu holds the same ones in CUDA, line for line.

#include <sycl/sycl.hpp>

namespace {
constexpr int tile = 16;
constexpr int reduction_group = 256;
}  // namespace

struct Saxpy {
  float* out;
  const float* x;
  const float* y;
  int n;

  void operator()(sycl::nd_item<1> item) const {
    const int i = item.get_global_id(0);
    if (i < n) out[i] = (2.5F * x[i]) + y[i];
  }
};

struct Stencil {
  float* out;
  const float* x;
  const float* y;
  int n;

  void operator()(sycl::nd_item<2> item) const {
    const int row = item.get_global_id(0);
    const int column = item.get_global_id(1);
    if (row == 0 || column == 0 || row >= n - 1 || column >= n - 1) return;
    const int i = (row * n) + column;
    out[i] = (0.25F * (x[i - 1] + x[i + 1] + x[i - n] + x[i + n])) + y[i];
  }
};

struct Product {
  float* out;
  const float* x;
  const float* y;
  int n;

  void operator()(sycl::nd_item<2> item) const {
    using sycl::ext::oneapi::group_local_memory_for_overwrite;
    auto& left = *group_local_memory_for_overwrite<float[tile][tile]>(item.get_group());
    auto& right = *group_local_memory_for_overwrite<float[tile][tile]>(item.get_group());
    const int r = item.get_local_id(0);
    const int c = item.get_local_id(1);
    const int row = item.get_global_id(0);
    const int column = item.get_global_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += tile) {
      left[r][c] = x[(row * n) + start + c];
      right[r][c] = y[((start + r) * n) + column];
      sycl::group_barrier(item.get_group());
      for (int k = 0; k < tile; ++k) sum += left[r][k] * right[k][c];
      sycl::group_barrier(item.get_group());
    }
    out[(row * n) + column] = sum;
  }
};

/// A tree in local memory.
struct Reduction {
  float* out;
  const float* x;
  const float* y;
  int n;

  void operator()(sycl::nd_item<1> item) const {
    using sycl::ext::oneapi::group_local_memory_for_overwrite;
    auto& sums = *group_local_memory_for_overwrite<float[reduction_group]>(item.get_group());
    const int t = item.get_local_id(0);
    const int i = item.get_global_id(0);
    sums[t] = i < n ? x[i] * y[i] : 0;
    for (int step = reduction_group / 2; step > 0; step /= 2) {
      sycl::group_barrier(item.get_group());
      if (t < step) sums[t] += sums[t + step];
    }
    if (t == 0) out[item.get_group(0)] = sums[0];
  }
};

/// The same with SYCL's own collective, against warp shuffles written by hand.
struct Collective {
  float* out;
  const float* x;
  const float* y;
  int n;

  void operator()(sycl::nd_item<1> item) const {
    const int i = item.get_global_id(0);
    const float sum =
        sycl::reduce_over_group(item.get_group(), i < n ? x[i] * y[i] : 0, sycl::plus<>());
    if (item.get_local_id(0) == 0) out[item.get_group(0)] = sum;
  }
};

/// Never called: only the kernels that it names are wanted.
void name_kernels(sycl::queue& queue, const sycl::nd_range<1>& line,
                  const sycl::nd_range<2>& plane) {
  queue.parallel_for(line, Saxpy{});
  queue.parallel_for(plane, Stencil{});
  queue.parallel_for(plane, Product{});
  queue.parallel_for(line, Reduction{});
  queue.parallel_for(line, Collective{});
}

int main() {}
