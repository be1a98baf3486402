// What the SYCL cases share.
#pragma once

#include <sycl/sycl.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <vector>

#include "tests/programs/cases.hpp"

namespace urr::programs {

using Words = std::vector<Word>;
using sycl::usm::alloc;

/// The length of most allocations.
inline constexpr Word count = 256;

inline constexpr std::array host_visible{alloc::host, alloc::shared};
inline constexpr std::array all_kinds{alloc::device, alloc::host, alloc::shared};

inline sycl::queue in_order_queue() {
  return sycl::queue(sycl::property::queue::in_order{});
}

/// Owns a USM allocation, which it does not initialise.
template <typename T = Word>
class Usm : public std::span<T> {
 public:
  Usm(const sycl::queue& queue, alloc kind, std::size_t size = count, std::size_t alignment = 0)
      : std::span<T>(sycl::aligned_alloc<T>(alignment, size, queue, kind), size),
        context_(queue.get_context()) {
    expect(this->data() != nullptr);
  }
  Usm(const Usm&) = delete;
  Usm& operator=(const Usm&) = delete;
  ~Usm() { sycl::free(this->data(), context_); }

 private:
  sycl::context context_;
};

template <typename T>
std::vector<T> download(sycl::queue& queue, std::span<T> memory) {
  std::vector<T> found(memory.size());
  queue.copy(memory.data(), found.data(), found.size()).wait();
  return found;
}

/// The words first, first + 1, and so on.
inline Words counting(std::size_t size, Word first = 0) {
  Words words(size);
  std::iota(words.begin(), words.end(), first);
  return words;
}

class MultiplyAdd;

/// The kernel that most cases need: each word becomes word * factor + term.
inline sycl::event multiply_add(sycl::queue& queue, std::span<Word> memory, Word factor, Word term,
                                const std::vector<sycl::event>& after = {}) {
  Word* data = memory.data();
  return queue.parallel_for<MultiplyAdd>(memory.size(), after,
                                         [=](sycl::id<1> i) { data[i] = data[i] * factor + term; });
}

/// A launch and a checked download, for cases whose subject cannot be replayed.
inline void do_ordinary_work(sycl::queue& queue) {
  const Usm data(queue, alloc::device);
  multiply_add(queue, data, 2, 1, {queue.fill(data.data(), Word{3}, count)}).wait();
  expect_all(download(queue, data), 7);
}

}  // namespace urr::programs
