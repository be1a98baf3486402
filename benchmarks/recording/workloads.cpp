// The programs that the benchmarks time: workloads launches|sparse|kernels COUNT
// Each prints the seconds that its loop took, and exits 1 if the result is wrong.
#include <sycl/sycl.hpp>

#include <array>
#include <chrono>
#include <cstdio>
#include <map>
#include <string>

namespace {

/// One round comes first, untimed, since it compiles the kernel.
template <typename Round>
void time_rounds(sycl::queue& queue, int count, const Round& round) {
  round(0);
  queue.wait();
  const auto start = std::chrono::steady_clock::now();
  for (int index = 1; index <= count; ++index) round(index);
  queue.wait();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("seconds %.6f\n", taken.count());
}

/// Tiny launches on device USM, with one wait at the end.
bool launches(sycl::queue& queue, int count) {
  constexpr std::size_t size = 64;
  int* data = sycl::malloc_device<int>(size, queue);
  queue.fill(data, 0, size);
  time_rounds(queue, count,
              [&](int) { queue.parallel_for(size, [=](sycl::id<1> i) { ++data[i]; }); });
  int last = 0;
  queue.copy(data + size - 1, &last, 1).wait();
  sycl::free(data, queue);
  return last == count + 1;
}

/// Before each launch, the host writes one word somewhere in 1 GiB of zeroed shared USM.
bool sparse(sycl::queue& queue, int count) {
  constexpr std::size_t size = (1 << 30) / sizeof(long);
  long* data = sycl::malloc_shared<long>(size, queue);
  std::fill_n(data, size, 0);
  time_rounds(queue, count, [&](int round) {
    const std::size_t place = 1 + round * std::size_t{2654435761} % (size - 1);
    data[place] = round;
    queue.single_task([=] { data[0] += data[place]; }).wait();
  });
  const bool is_right = data[0] == long{count} * (count + 1) / 2;
  sycl::free(data, queue);
  return is_right;
}

template <int Number>
class Stir;

template <int Number>
void stir(sycl::queue& queue, unsigned* data, std::size_t size, int steps) {
  queue.parallel_for<Stir<Number>>(size, [=](sycl::id<1> i) {
    unsigned value = data[i] + i;
    for (int step = 0; step < steps; ++step) value = (value ^ value >> 15) * 2654435761U + Number;
    data[i] = value;
  });
}

/// Four compute-bound kernels in turn. The third does `percent` of its usual work.
bool kernels(sycl::queue& queue, int percent) {
  constexpr std::size_t size = 1 << 16;
  auto* data = sycl::malloc_device<unsigned>(size, queue);
  queue.fill(data, 1U, size);
  time_rounds(queue, 15, [&](int) {
    stir<1>(queue, data, size, 100);
    stir<2>(queue, data, size, 200);
    stir<3>(queue, data, size, 4 * percent);
    stir<4>(queue, data, size, 800);
  });
  std::array<unsigned, 2> first{};
  queue.copy(data, first.data(), first.size()).wait();
  sycl::free(data, queue);
  return first[0] != first[1];
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, bool (*)(sycl::queue&, int)> workloads{
      {"launches", launches}, {"sparse", sparse}, {"kernels", kernels}};
  const auto chosen = workloads.find(argc == 3 ? argv[1] : "");
  if (chosen == workloads.end()) {
    std::fprintf(stderr, "usage: workloads launches|sparse|kernels COUNT\n");
    return 2;
  }
  sycl::queue queue(sycl::property::queue::in_order{});
  return chosen->second(queue, std::stoi(argv[2])) ? 0 : 1;
}
