// Copies and fills between USM and ordinary memory.
#include "tests/programs/sycl/common.hpp"

namespace urr::programs {
namespace {

URR_CASE(pageable_memory_on_both_sides, match) {
  sycl::queue queue;
  const Usm data(queue, alloc::device);
  const Words on_heap = counting(count);
  std::array<Word, count> on_stack{};
  static std::array<Word, count> in_data;
  sycl::event last = queue.copy(on_heap.data(), on_stack.data(), count);
  last = queue.copy(on_stack.data(), data.data(), count, last);
  last = multiply_add(queue, data, 2, 1, {last});
  last = queue.copy(data.data(), on_stack.data(), count, last);
  queue.copy(on_stack.data(), in_data.data(), count, last).wait();
  expect_each(in_data, [](Word i) { return 2 * i + 1; });
}

URR_CASE(upload_from_unfinished_download, match) {
  sycl::queue queue = in_order_queue();
  const Usm first(queue, alloc::device, 100'000);
  const Usm second(queue, alloc::device, first.size());
  Words staging(first.size(), 0xdead);
  queue.fill(first.data(), Word{3}, first.size());
  multiply_add(queue, first, 2, 0);
  queue.copy(first.data(), staging.data(), first.size());
  queue.copy(staging.data(), second.data(), first.size());
  multiply_add(queue, second, 7, 0);
  expect_all(download(queue, second), 42);
}

URR_CASE(flag_tells_that_a_download_has_ended, match) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::device);
  const Usm flag(queue, alloc::host, 1);
  const Usm round_on_device(queue, alloc::device, 1);
  Words words(count, 1);
  flag[0] = 0;
  for (Word round = 1; round <= 4; ++round) {
    queue.fill(round_on_device.data(), round, 1);
    queue.copy(words.data(), data.data(), count);
    multiply_add(queue, data, 2, 0);
    queue.copy(data.data(), words.data(), count);
    if (round % 2 == 0) {
      queue.fill(flag.data(), round, 1);
    } else {
      queue.copy(round_on_device.data(), flag.data(), 1);
    }
    while (__atomic_load_n(flag.data(), __ATOMIC_ACQUIRE) != round) {
    }
    ++words[0];
  }
  queue.wait();
  expect_each(words, [](Word i) { return i == 0 ? 31 : 16; });
}

URR_CASE(overlapping_downloads, match) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::device);
  Words result(2 * count);
  queue.memset(data.data(), 0, data.size_bytes());
  for (const Word start : {Word{0}, count, count / 2}) {
    multiply_add(queue, data, 1, 1);
    queue.copy(data.data(), &result[start], count);
  }
  queue.wait();
  expect_each(result, [](Word i) { return i < count / 2 ? 1 : i < 3 * count / 2 ? 3 : 2; });
}

URR_CASE(copy_and_fill_2d, match) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::device, 16 * 16);
  const Words source = counting(10 * 4);
  Words result(9 * 6, 99);
  queue.fill(data.data(), Word{0}, data.size());
  queue.ext_oneapi_fill2d(data.data(), 16, Word{500}, 8, 6);
  queue.ext_oneapi_copy2d(source.data(), 10, data.data(), 16, 6, 4);
  multiply_add(queue, data, 1, 1);
  queue.ext_oneapi_copy2d(data.data(), 16, result.data(), 9, 8, 6).wait();
  expect_each(result, [](Word i) {
    return i % 9 == 8 ? 99 : i % 9 < 6 && i / 9 < 4 ? i / 9 * 10 + i % 9 + 1 : 501;
  });
}

URR_CASE(prefetch_and_advise, match) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::shared);
  std::ranges::fill(data, 21);
  queue.mem_advise(data.data(), data.size_bytes(), 0);
  queue.prefetch(data.data(), data.size_bytes());
  multiply_add(queue, data, 2, 0).wait();
  expect_all(data, 42);
}

}  // namespace
}  // namespace urr::programs

int main(int argc, char** argv) {
  return urr::programs::run_cases(argc, argv);
}
