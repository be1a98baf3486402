// The programs that the benchmarks time: workloads NAME COUNT [MIB]
// Each prints the seconds that its loop took, and exits 1 if the result is wrong.
#include <sycl/sycl.hpp>

#include <array>
#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "benchmarks/costs/noise.hpp"

namespace {

struct Size {
  int count;
  /// Of the memory that it works on.
  std::size_t bytes;
};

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
bool launches(sycl::queue& queue, Size work) {
  const int count = work.count;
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

/// Before each launch, the host writes one word somewhere in zeroed shared USM.
bool sparse(sycl::queue& queue, Size work) {
  const int count = work.count;
  const std::size_t size = work.bytes / sizeof(long);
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

/// Four compute-bound kernels in turn. The count is the percentage of its usual work that the
/// third does.
bool kernels(sycl::queue& queue, Size work) {
  const int percent = work.count;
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

/// Launches of one compute-bound kernel, whose length goes with the size.
bool compute(sycl::queue& queue, Size work) {
  const std::size_t size = work.bytes / sizeof(unsigned);
  auto* data = sycl::malloc_device<unsigned>(size, queue);
  queue.fill(data, 1U, size);
  time_rounds(queue, work.count, [&](int) { stir<5>(queue, data, size, 200); });
  std::array<unsigned, 2> first{};
  queue.copy(data, first.data(), first.size()).wait();
  sycl::free(data, queue);
  return first[0] != first[1];
}

/// Uploads incompressible data from ordinary memory: the same each time, or new each time.
template <bool IsNew>
bool uploads(sycl::queue& queue, Size work) {
  std::vector<std::uint64_t> words = noise(work.bytes);
  auto* data = sycl::malloc_device<std::uint64_t>(words.size(), queue);
  time_rounds(queue, work.count, [&](int round) {
    // The untimed round only brings the device's pages in, so the timed ones store the data.
    if (round == 0) return queue.memset(data, 1, work.bytes).wait();
    if (IsNew) renew(words);
    queue.copy(words.data(), data, words.size()).wait();
  });
  std::uint64_t first = 0;
  queue.copy(data, &first, 1).wait();
  sycl::free(data, queue);
  return first == words[0];
}

/// Makes allocations of 64 bytes, keeps them all, and then frees them.
template <sycl::usm::alloc Kind>
bool allocations(sycl::queue& queue, Size work) {
  std::vector<void*> blocks;
  blocks.reserve(work.count);
  bool is_right = true;
  time_rounds(queue, 1, [&](int round) {
    for (int index = 0; index < (round == 0 ? 1 : work.count); ++index) {
      is_right = blocks.emplace_back(sycl::malloc(64, queue, Kind)) != nullptr && is_right;
    }
    for (void* block : blocks) sycl::free(block, queue);
    blocks.clear();
  });
  return is_right;
}

struct Workload {
  bool (*run)(sycl::queue&, Size);
  std::size_t usual_mebibytes = 0;
};

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, Workload> workloads{
      {"launches", {launches}},
      {"sparse", {sparse, 1024}},
      {"kernels", {kernels}},
      {"compute", {compute, 1}},
      {"same-uploads", {uploads<false>, 64}},
      {"new-uploads", {uploads<true>, 64}},
      {"device-allocations", {allocations<sycl::usm::alloc::device>}},
      {"shared-allocations", {allocations<sycl::usm::alloc::shared>}}};
  const auto chosen = workloads.find(argc == 3 || argc == 4 ? argv[1] : "");
  if (chosen == workloads.end()) {
    std::fprintf(stderr, "usage: workloads NAME COUNT [MIB], with one of these names:\n");
    for (const auto& [name, workload] : workloads) std::fprintf(stderr, "  %s\n", name.c_str());
    return 2;
  }
  const std::size_t mebibytes = argc == 4 ? std::stoul(argv[3]) : chosen->second.usual_mebibytes;
  sycl::queue queue(sycl::property::queue::in_order{});
  return chosen->second.run(queue, {std::stoi(argv[2]), mebibytes << 20}) ? 0 : 1;
}
