// Device globals. They are a program of their own, because SYCL sometimes aborts when several
// threads first launch kernels from a file that has one.
#include "tests/programs/sycl/common.hpp"

namespace urr::programs {

namespace oneapi = sycl::ext::oneapi::experimental;

using InImage = decltype(oneapi::properties{oneapi::device_image_scope});

// SYCL keeps the first two in USM that it allocates, and the others in the program.
oneapi::device_global<Word> counter;
oneapi::device_global<Word*> target;
oneapi::device_global<Word[4], InImage> totals;
oneapi::device_global<Word*, InImage> target_in_image;

namespace {

URR_CASE(value_in_usm, match) {
  sycl::queue queue = in_order_queue();
  Words found(2);
  for (Word round = 0; round < 2; ++round) {
    queue.single_task([] { counter = counter + 20; });
    queue.copy(counter, &found[round]).wait();
    const Word next = 100;
    queue.copy(&next, counter).wait();
  }
  expect_each(found, [](Word i) { return 100 * i + 20; });
}

URR_CASE(array_in_the_image, match) {
  sycl::queue queue = in_order_queue();
  const Words middle{100, 200};
  Words found(4);
  queue.copy(middle.data(), totals, 2, 1);
  for (int round = 0; round < 3; ++round) {
    // If a launch finds only some of the events that set up the image's variables complete,
    // SYCL 2025.3 releases the others twice.
    queue.parallel_for(4, [](sycl::id<1> i) { totals[i] += i + 1; }).wait();
  }
  queue.copy(totals, found.data(), found.size()).wait();
  expect_each(found, [](Word i) { return 3 * (i + 1) + 100 * (i % 3); });
}

/// The kernel has no arguments, yet reads what the host writes to shared memory.
template <auto& Pointer>
void follow(sycl::queue& queue, std::span<Word> data) {
  for (Word round = 1; round <= 2; ++round) {
    std::ranges::fill(data, round);
    queue.parallel_for(count, [](sycl::id<1> i) { Pointer.get()[i] *= 21; }).wait();
    expect_all(data, 21 * round);
  }
  Word* stored = nullptr;
  queue.memcpy(static_cast<void*>(&stored), Pointer).wait();
  expect(stored == data.data());
}

template <auto& Pointer>
void follow_pointer_from_the_host() {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::shared, count + 8);
  Word* inside = &data[8];
  queue.memcpy(Pointer, static_cast<const void*>(&inside)).wait();
  follow<Pointer>(queue, data.subspan(8));
}

URR_CASE(pointer_in_usm, match) {
  follow_pointer_from_the_host<target>();
}
URR_CASE(pointer_in_the_image, match) {
  follow_pointer_from_the_host<target_in_image>();
}

URR_CASE(pointer_stored_by_a_kernel, match) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::host);
  queue.single_task([address = data.data()] { target = address; }).wait();
  follow<target>(queue, data);
}

}  // namespace
}  // namespace urr::programs

int main(int argc, char** argv) {
  return urr::programs::run_cases(argc, argv);
}
