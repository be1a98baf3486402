// Writes by the host to host and shared USM: between launches, from host tasks, and beside a
// kernel.
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <future>
#include <thread>

#include "tests/programs/sycl/common.hpp"

namespace urr::programs {
namespace {

URR_CASE(host_writes_between_launches, match) {
  sycl::queue queue;
  for (const alloc kind : host_visible) {
    // A driver may take small blocks from the heap, and give large ones pages of their own.
    for (const Word size : {5, 5000}) {
      const Usm data(queue, kind, size);
      std::ranges::fill(data, 1);
      for (Word round = 0; round < 4; ++round) {
        data[round] += 10;
        multiply_add(queue, data, 2, 0).wait();
      }
      expect_each(data, [](Word i) { return 16 + (i < 4 ? 160 >> i : 0); });
    }
  }
}

URR_CASE(host_writes_sparsely, match) {
  sycl::queue queue;
  const Usm data(queue, alloc::shared, 8 << 20);
  std::ranges::fill(data, 0);
  Words results;
  for (Word round = 0; round < 20; ++round) {
    // Each pair of words straddles a page boundary, or lies near one.
    const auto pair = data.subspan(round * 400 * 1024 + 1023 - round % 2, 2);
    pair[0] = round;
    pair[1] = round + 1;
    multiply_add(queue, pair, 3, 1).wait();
    results.push_back(pair[0] + pair[1]);
  }
  expect_each(results, [](Word i) { return 6 * i + 5; });
}

URR_CASE(host_rewrites_the_same_value, match) {
  sycl::queue queue;
  for (const alloc kind : host_visible) {
    const Usm data(queue, kind, 4096);
    for (const Word value : {5, 5, 0, 0}) {
      std::ranges::fill(data, value);
      multiply_add(queue, data, 2, 1).wait();
      expect_all(data, 2 * value + 1);
    }
  }
}

URR_CASE(host_undoes_copies_and_fills, match) {
  sycl::queue queue;
  const Usm data(queue, alloc::shared, 4096);
  const Words nines(data.size(), 9);
  std::ranges::fill(data, 0);
  queue.copy(nines.data(), data.data(), data.size()).wait();
  std::ranges::fill(data.first(1000), 0);
  queue.fill(&data[2000], Word{4}, 2096).wait();
  std::ranges::fill(data.subspan(3000), 9);
  multiply_add(queue, data, 2, 1).wait();
  expect_each(data, [](Word i) { return i < 1000 ? 1 : i / 1000 == 2 ? 9 : 19; });
}

URR_CASE(host_writes_by_system_call, match) {
  sycl::queue queue;
  std::array<int, 2> ends{};
  expect(pipe(ends.data()) == 0);
  for (const alloc kind : host_visible) {
    const Usm data(queue, kind, 8192);
    std::ranges::fill(data, 1);
    multiply_add(queue, data, 2, 0).wait();
    constexpr ssize_t size = 4096;
    expect(write(ends[1], data.data(), size) == size);
    multiply_add(queue, data, 5, 0).wait();
    expect(read(ends[0], &data[3000], size) == size);
    multiply_add(queue, data, 1, 1).wait();
    expect_each(data, [](Word i) { return i >= 3000 && i < 4024 ? 3 : 11; });
  }
}

void write_from_host_tasks(sycl::queue queue) {
  const Usm data(queue, alloc::shared);
  Word* words = data.data();
  sycl::event last = queue.fill(words, Word{1}, count);
  for (int round = 0; round < 3; ++round) {
    last = multiply_add(queue, data, 2, 0, {last});
    last = queue.submit([&](sycl::handler& handler) {
      handler.depends_on(last);
      handler.host_task([=] {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        words[0] += words[1];
      });
    });
  }
  multiply_add(queue, data, 1, 1, {last}).wait();
  expect_each(data, [](Word i) { return i == 0 ? 33 : 9; });
}

URR_CASE(host_task_writes_in_order, match) {
  write_from_host_tasks(in_order_queue());
}
URR_CASE(host_task_writes_out_of_order, match) {
  write_from_host_tasks(sycl::queue());
}

// As oneMKL does on a CPU device. SYCL does not allow it, so only that device gets this far.
URR_CASE(host_task_writes_device_memory, match) {
  sycl::queue queue = in_order_queue();
  if (!queue.get_device().is_cpu()) std::exit(77);
  const Usm data(queue, alloc::device);
  Word* words = data.data();
  queue.fill(words, Word{1}, count);
  // The program does not know this unrelated kernel to have finished at its first host task.
  sycl::queue other(queue.get_context(), queue.get_device());
  const Usm unrelated(other, alloc::device);
  multiply_add(other, unrelated, 2, 0);
  for (int round = 0; round < 3; ++round) {
    multiply_add(queue, data, 2, 0);
    queue.submit([&](sycl::handler& handler) { handler.host_task([=] { words[0] += words[1]; }); });
  }
  multiply_add(queue, data, 1, 1);
  std::vector<Word> result(count);
  queue.copy(words, result.data(), count).wait();
  other.wait();
  expect_each(result, [](Word i) { return i == 0 ? 33 : 9; });
}

URR_CASE(host_writes_the_other_half, match) {
  sycl::queue queue;
  // The halves meet inside a page.
  const Usm data(queue, alloc::shared, 2 * 100'100);
  const auto low = data.first(data.size() / 2);
  const auto high = data.subspan(low.size());
  std::ranges::fill(low, 1);
  sycl::event running = multiply_add(queue, low, 2, 0);
  std::ranges::fill(high, 10);
  running.wait();
  running = multiply_add(queue, high, 2, 0);
  for (Word& word : low) ++word;
  running.wait();
  multiply_add(queue, data, 1, 1).wait();
  expect_each(data, [&](Word i) { return i < low.size() ? 4 : 21; });
}

URR_CASE(thread_writes_the_other_half, match) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::shared, 2 * 10'100);
  const auto low = data.first(data.size() / 2);
  std::ranges::fill(data, 0);
  multiply_add(queue, low, 1, 1).wait();
  auto writer = std::async(std::launch::async, [&] {
    for (std::size_t i = low.size(); i < data.size(); ++i) {
      data[i] = i;
      if (i % 100 == 0) std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  });
  for (int round = 1; round < 200; ++round) multiply_add(queue, low, 1, 1);
  writer.get();
  multiply_add(queue, data, 2, 0).wait();
  expect_each(data, [&](Word i) { return i < low.size() ? 400 : 2 * i; });
}

volatile std::sig_atomic_t faults = 0;

URR_CASE(own_sigsegv_handler, match) {
  sycl::queue queue;
  const Usm data(queue, alloc::shared, 4096);
  std::ranges::fill(data, 1);
  multiply_add(queue, data, 2, 0).wait();

  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* fault, void*) {
    faults = faults + 1;
    mprotect(fault->si_addr, 4096, PROT_READ | PROT_WRITE);
  };
  expect(sigaction(SIGSEGV, &action, nullptr) == 0);
  auto* guarded =
      static_cast<volatile Word*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
  expect(guarded != MAP_FAILED);
  data[1] = 10;
  multiply_add(queue, data, 2, 0).wait();
  *guarded = 50;
  data[2] = *guarded;
  multiply_add(queue, data, 2, 0).wait();
  expect_value(faults, 1);
  expect_each(data, [](Word i) { return i == 1 ? 40 : i == 2 ? 100 : 8; });
}

/// A kernel waits for the host to raise the flag, and then doubles the word that follows it.
void release_spinning_kernel(sycl::queue& queue, Word* flag, Word* result) {
  using Flag = sycl::atomic_ref<Word, sycl::memory_order::acq_rel, sycl::memory_scope::system>;
  require_feature(queue.get_device().has(sycl::aspect::usm_atomic_shared_allocations),
                  "concurrent access to shared memory");
  flag[0] = flag[1] = 0;
  queue.single_task([=] {
    while (Flag(flag[0]).load() == 0) {
    }
    *result = 2 * flag[1];
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  flag[1] = 21;
  Flag(flag[0]).store(1);
  queue.wait();
}

URR_CASE(kernel_spins_on_a_flag, match) {
  sycl::queue queue;
  const Usm flag(queue, alloc::shared, 2);
  const Usm result(queue, alloc::device, 1);
  release_spinning_kernel(queue, flag.data(), result.data());
  expect_value(download(queue, result)[0], 42);
}

URR_CASE(kernel_spins_beside_its_result, special) {
  sycl::queue queue;
  const Usm both(queue, alloc::shared, 3);
  release_spinning_kernel(queue, both.data(), &both[2]);
  expect_value(both[2], 42);
}

}  // namespace
}  // namespace urr::programs
