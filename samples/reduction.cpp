// The mean and the peak of a million sensor readings: a two-stage reduction on USM.
#include <sycl/sycl.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

class ReduceGroups;
class ReducePartials;

namespace {

constexpr std::size_t reading_count = 1 << 20;
constexpr std::size_t group_size = 64;
constexpr std::size_t group_count = 32;

struct Summary {
  std::uint64_t sum = 0;
  std::uint32_t peak = 0;

  Summary operator+(Summary other) const { return {sum + other.sum, std::max(peak, other.peak)}; }
  bool operator==(const Summary&) const = default;
};

/// Leaves one summary per work-group.
void reduce_groups(sycl::queue& queue, const std::uint32_t* readings, Summary* partials) {
  queue.submit([&](sycl::handler& handler) {
    const sycl::local_accessor<Summary> tree(group_size, handler);
    const sycl::nd_range<1> range(group_count * group_size, group_size);
    handler.parallel_for<ReduceGroups>(range, [=](sycl::nd_item<1> item) {
      const std::size_t lane = item.get_local_id(0);
      Summary own;
      for (std::size_t i = item.get_global_id(0); i < reading_count;
           i += item.get_global_range(0)) {
        own = own + Summary{readings[i], readings[i]};
      }
      tree[lane] = own;
      for (std::size_t half = group_size / 2; half > 0; half /= 2) {
        sycl::group_barrier(item.get_group());
        if (lane < half) tree[lane] = tree[lane] + tree[lane + half];
      }
      if (lane == 0) partials[item.get_group(0)] = tree[0];
    });
  });
}

}  // namespace

int main() {
  std::vector<std::uint32_t> readings(reading_count);
  Summary expected;
  std::uint32_t noise = 1;
  for (std::uint32_t& reading : readings) {
    noise = noise * 1664525 + 1013904223;
    reading = noise >> 20;
    expected = expected + Summary{reading, reading};
  }

  sycl::queue queue(sycl::property::queue::in_order{});
  auto* on_device = sycl::malloc_device<std::uint32_t>(reading_count, queue);
  auto* partials = sycl::malloc_device<Summary>(group_count, queue);
  auto* total = sycl::malloc_shared<Summary>(1, queue);

  queue.copy(readings.data(), on_device, reading_count);
  reduce_groups(queue, on_device, partials);
  queue.single_task<ReducePartials>([=] {
    Summary all;
    for (std::size_t group = 0; group < group_count; ++group) all = all + partials[group];
    total->sum = all.sum;
    total->peak = all.peak;
  });
  queue.wait_and_throw();

  const bool correct = *total == expected;
  std::printf("reduction: %zu readings, mean %.2f, peak %u: %s\n", reading_count,
              static_cast<double>(total->sum) / reading_count, total->peak,
              correct ? "correct" : "WRONG");
  sycl::free(total, queue);
  sycl::free(partials, queue);
  sycl::free(on_device, queue);
  return correct ? 0 : 1;
}
