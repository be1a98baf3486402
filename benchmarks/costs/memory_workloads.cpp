// Programs that could make a replayer's memory grow: memory_workloads NAME COUNT MIB
// Each exits 1 if its result is wrong.
#include <sycl/sycl.hpp>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "benchmarks/costs/noise.hpp"

namespace {

using Word = std::uint64_t;

/// No page is zero or like another, and the trace stays small.
void number(Word* data, std::size_t size) {
  for (std::size_t at = 0; at < size; ++at) data[at] = 1 + at / 512;
}

/// Each launch changes all of a shared allocation.
bool dense(sycl::queue& queue, int count, std::size_t size) {
  auto* data = sycl::malloc_shared<Word>(size, queue);
  number(data, size);
  for (int round = 0; round < count; ++round) {
    queue.parallel_for(size, [=](sycl::id<1> i) { data[i] += size; }).wait();
  }
  const bool is_right = data[0] == 1 + count * size;
  sycl::free(data, queue);
  return is_right;
}

/// The host and a kernel each change one word of a shared allocation, in turn.
bool scattered(sycl::queue& queue, int count, std::size_t size) {
  auto* data = sycl::malloc_shared<Word>(size, queue);
  number(data, size);
  bool is_right = true;
  for (int round = 0; round < count; ++round) {
    const std::size_t from = round * std::size_t{2654435761} % size;
    const std::size_t to = (from + size / 2) % size;
    data[from] = round;
    queue.single_task([=] { data[to] = ~data[from]; }).wait();
    is_right = is_right && data[to] == ~Word(round);
  }
  sycl::free(data, queue);
  return is_right;
}

/// Copies to the device and from it, all with the same host memory. Only the last is waited for,
/// unless `Waits`.
template <bool Uploads, bool Waits>
bool copies(sycl::queue& queue, int count, std::size_t size) {
  std::vector<Word> words = noise(size * sizeof(Word));
  const Word last = words.back();
  auto* data = sycl::malloc_device<Word>(size, queue);
  for (int round = 0; round <= count; ++round) {
    const bool is_upload = round == 0 || (Uploads && round < count);
    queue.copy(is_upload ? words.data() : data, is_upload ? data : words.data(), size);
    if (Waits) queue.wait();
  }
  queue.wait();
  sycl::free(data, queue);
  return words.back() == last;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, bool (*)(sycl::queue&, int, std::size_t)> workloads{
      {"dense", dense},
      {"scattered", scattered},
      {"queued-uploads", copies<true, false>},
      {"queued-downloads", copies<false, false>},
      {"downloads", copies<false, true>}};
  const auto chosen = workloads.find(argc == 4 ? argv[1] : "");
  if (chosen == workloads.end()) {
    std::fprintf(stderr, "usage: memory_workloads NAME COUNT MIB, with one of these names:\n");
    for (const auto& [name, workload] : workloads) std::fprintf(stderr, "  %s\n", name.c_str());
    return 2;
  }
  sycl::queue queue(sycl::property::queue::in_order{});
  const std::size_t size = (std::stoul(argv[3]) << 20) / sizeof(Word);
  return chosen->second(queue, std::stoi(argv[2]), size) ? 0 : 1;
}
