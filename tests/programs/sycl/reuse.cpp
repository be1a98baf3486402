// Memory and addresses that serve twice, and numbers that resemble pointers.
#include <atomic>
#include <thread>

#include "tests/programs/sycl/common.hpp"

namespace urr::programs {
namespace {

struct View {
  Word* data;
};

/// Through a pointer held in USM, so that the kernel may reach any allocation.
void number_through(sycl::queue& queue, const View* view, std::size_t size, Word first) {
  queue.parallel_for(size, [=](sycl::id<1> i) { view->data[i] += first + i; }).wait();
}

URR_CASE(threads_free_while_others_launch, match) {
  const sycl::queue first;
  std::atomic<int> right = 0;
  const auto work = [&] {
    // Intel's CPU driver may deadlock if two threads wait for out-of-order queues at once.
    sycl::queue queue(first.get_context(), first.get_device(), sycl::property::queue::in_order{});
    for (Word round = 1; round <= 30; ++round) {
      const Usm data(queue, alloc::shared);
      const Usm<View> view(queue, alloc::shared, 1);
      std::ranges::fill(data, 0);
      view[0].data = data.data();
      number_through(queue, view.data(), count, round);
      right += data[7] == 7 + round ? 1 : 0;
    }
  };
  {
    const std::jthread others[] = {std::jthread(work), std::jthread(work)};
    work();
  }
  expect_value(right, 90);
}

URR_CASE(address_returns_after_a_smaller_allocation, match) {
  sycl::queue queue = in_order_queue();
  constexpr std::size_t size = 1 << 20;
  const Usm<View> view(queue, alloc::shared, 1);
  for (Word round = 1; round <= 4; ++round) {
    {
      const Usm data(queue, alloc::shared, size);
      std::ranges::fill(data.first(count), 0);
      view[0].data = data.data();
      number_through(queue, view.data(), count, round);
      expect_value(data[3], 3 + round);
    }
    const Usm smaller(queue, alloc::device, size / 4);
  }
}

URR_CASE(kernel_overwrites_half_a_pointer, match) {
  union Slot {
    Word* pointer;
    Word halves[2];
  };
  sycl::queue queue = in_order_queue();
  const Usm values(queue, alloc::shared);
  const Usm<Slot> table(queue, alloc::shared);
  std::iota(values.begin(), values.end(), 5);
  for (Word i = 0; i < count; ++i) table[i].pointer = &values[i];
  Slot* slots = table.data();
  queue.parallel_for(count, [=](sycl::id<1> i) { slots[i].halves[i % 2] = *slots[i].pointer; })
      .wait();
  for (Word i = 0; i < count; ++i) values[i] = table[i].halves[i % 2];
  expect_each(values, [](Word i) { return i + 5; });
}

/// Pairs of a hash and a small index cover the whole address space, so some hit the large block.
URR_CASE(hashes_that_hit_an_allocation, match) {
  sycl::queue queue = in_order_queue();
  constexpr std::size_t words = 4 << 20;
  const Usm large(queue, alloc::device, 64 << 20);
  const Usm pairs(queue, alloc::device, words);
  const Usm<View> view(queue, alloc::shared, 1);
  Words sent(words);
  for (Word i = 0; i < words; ++i) sent[i] = i % 2 == 0 ? i * 2654435761U : 24576 + i / 2 % 8192;
  view[0].data = pairs.data();
  queue.copy(sent.data(), pairs.data(), words);
  number_through(queue, view.data(), words, 1);
  expect_each(download(queue, pairs), [&](Word i) { return sent[i] + 1 + i; });
}

URR_CASE(integers_beside_a_pointer_in_an_argument, match) {
  struct Argument {
    Word* out;
    Word lower;
    Word upper;
  };
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::device, 1);
  const auto address = reinterpret_cast<std::uintptr_t>(data.data());
  const Argument argument{data.data(), static_cast<Word>(address),
                          static_cast<Word>(address >> 32)};
  queue.single_task([=] { *argument.out = argument.lower * 3 + argument.upper; });
  expect_value(download(queue, data)[0] - argument.lower * 3 - argument.upper, 0);
}

constexpr sycl::specialization_id<std::uintptr_t> target(0);

URR_CASE(address_in_a_specialisation_constant, match) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::shared);
  queue.submit([&](sycl::handler& handler) {
    handler.set_specialization_constant<target>(reinterpret_cast<std::uintptr_t>(data.data()));
    handler.parallel_for(count, [=](sycl::item<1> i, sycl::kernel_handler kernel) {
      reinterpret_cast<Word*>(kernel.get_specialization_constant<target>())[i] = i + 1;
    });
  });
  queue.wait();
  expect_each(data, [](Word i) { return i + 1; });
}

URR_CASE(graph_downloads_over_its_input, match) {
  sycl::queue queue = in_order_queue();
  require_feature(queue.get_device().has(sycl::aspect::ext_oneapi_limited_graph), "graphs");
  Words host = counting(1 << 20);
  const Usm data(queue, alloc::device, host.size());
  sycl::ext::oneapi::experimental::command_graph graph(queue);
  graph.begin_recording(queue);
  queue.copy(host.data(), data.data(), host.size());
  multiply_add(queue, data, 1, 1);
  queue.copy(data.data(), host.data(), host.size());
  graph.end_recording();
  auto runnable = graph.finalize();
  for (int round = 0; round < 3; ++round) queue.ext_oneapi_graph(runnable).wait();
  expect_each(host, [](Word i) { return i + 3; });
}

URR_CASE(kernel_spins_while_the_host_allocates, match) {
  using Flag = sycl::atomic_ref<Word, sycl::memory_order::acq_rel, sycl::memory_scope::system>;
  sycl::queue queue = in_order_queue();
  const Usm flag(queue, alloc::shared, 1);
  const Usm result(queue, alloc::device, 1);
  flag[0] = 0;
  queue.single_task([raised = flag.data(), out = result.data()] {
    while (Flag(*raised).load() == 0) {
    }
    *out = 42;
  });
  const Usm another(queue, alloc::device);
  Flag(flag[0]).store(1);
  expect_value(download(queue, result)[0], 42);
  queue.wait();
}

/// A thread that calls no UR, and never stops while the kernel runs.
URR_CASE(busy_thread_beside_a_kernel, special) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::shared, 1 << 22);
  std::ranges::fill(data, 1);
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::this_thread::yield();
  });
  for (int round = 0; round < 3; ++round) multiply_add(queue, data, 2, 0).wait();
  expect_all(data, 8);
}

/// The variable changes which thread goes first, and nothing else.
URR_CASE(threads_take_turns_at_one_buffer, special) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::shared);
  const auto take_turn = [&](Word value) {
    std::ranges::fill(data, value);
    multiply_add(queue, data, 3, 0).wait();
    expect_all(data, 3 * value);
  };
  const Word first = std::getenv("URR_TEST_OTHER_ORDER") != nullptr ? 2 : 1;
  take_turn(7);
  std::jthread(take_turn, first).join();
  std::jthread(take_turn, 3 - first).join();
  take_turn(9);
}

/// The variable changes one input of an early batch, of which the buffer keeps nothing.
URR_CASE(batches_beside_other_threads, special) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::shared, 1 << 18);
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::this_thread::yield();
  });
  for (Word batch = 0; batch < 5; ++batch) {
    std::ranges::fill(data, batch);
    if (batch == 2 && std::getenv("URR_TEST_OTHER_INPUT") != nullptr) data[7] = 100;
    if (std::getenv("URR_TEST_HOST_TASKS") != nullptr) {
      queue.submit([](sycl::handler& handler) { handler.host_task([] {}); });
    }
    multiply_add(queue, data, 2, 1);
    queue.wait();
  }
  expect_all(data, 9);
}

}  // namespace
}  // namespace urr::programs
