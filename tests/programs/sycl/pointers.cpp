// Pointers in every place that a kernel can find them, to USM and to memory from malloc.
#include "tests/programs/sycl/common.hpp"

namespace urr::programs {
namespace {

URR_CASE(interior_and_end_pointers, match) {
  sycl::queue queue = in_order_queue();
  for (const alloc kind : all_kinds) {
    // If the allocator packs these, the end of one is the start of the other.
    const Usm first(queue, kind, 4096);
    const Usm second(queue, kind, 4096);
    for (const std::span<Word> data : {std::span<Word>(first), std::span<Word>(second)}) {
      Word* begin = &data[4000];
      Word* end = data.data() + data.size();
      queue.fill(data.data(), Word{1}, data.size());
      queue.single_task([=] {
        for (Word* word = begin; word != end; ++word) *word = end - word;
      });
      queue.single_task([=] { end[-1] += 500; });
      expect_each(download(queue, data), [](Word i) {
        return i < 4000 ? 1 : i < 4095 ? 4096 - i : 501;
      });
    }
  }
}

struct Matrix {
  Word columns;
  Word* cells;
};

struct [[gnu::packed]] Record {
  std::uint8_t amount;
  Word* target;
};

URR_CASE(pointers_inside_arguments, match) {
  sycl::queue queue = in_order_queue();
  const Usm in(queue, alloc::host);
  const Usm out(queue, alloc::device);
  std::ranges::copy(counting(count), in.begin());
  const std::array<Matrix, 2> pair{{{16, in.data()}, {16, out.data()}}};
  queue.parallel_for(sycl::range(16, 16), [=](sycl::id<2> at) {
    pair[1].cells[at[0] * pair[1].columns + at[1]] = pair[0].cells[at[1] * pair[0].columns + at[0]];
  });
  expect_each(download(queue, out), [](Word i) { return i % 16 * 16 + i / 16; });
}

URR_CASE(pointers_in_a_rounded_range, match) {
  sycl::queue queue = in_order_queue();
  for (const alloc kind : all_kinds) {
    const Usm data(queue, kind, 1031);
    queue.fill(data.data(), Word{4}, data.size());
    multiply_add(queue, data, 10, 2);
    expect_all(download(queue, data), 42);
  }
}

URR_CASE(unaligned_pointers, match) {
  sycl::queue queue = in_order_queue();
  const Usm data(queue, alloc::device, 2);
  const Usm<Record> records(queue, alloc::shared, 3);
  const Record by_value{3, data.data()};
  records[2] = {4, &data[1]};
  queue.single_task([=, stored = records.data()] {
    *by_value.target = by_value.amount;
    *stored[2].target = stored[2].amount;
  });
  expect_each(download(queue, data), [](Word i) { return i + 3; });
}

URR_CASE(addresses_as_integers, match) {
  sycl::queue queue;
  const Usm data(queue, alloc::shared, 3, 4096);
  const Usm<std::uintptr_t> stored(queue, alloc::host, 1);
  const auto address = reinterpret_cast<std::uintptr_t>(data.data());
  stored[0] = (address + 4) | 1;  // The low bit is a tag.
  queue.single_task([=, tagged = stored.data()] {
    reinterpret_cast<Word*>(address)[0] = 1 + address % 4096;
    *reinterpret_cast<Word*>(*tagged & ~std::uintptr_t{1}) = 1 + (*tagged & 1);
    reinterpret_cast<Word*>(address)[2] = (*tagged - address) - 2;
  });
  queue.wait();
  expect_each(data, [](Word i) { return i + 1; });
}

URR_CASE(pointers_that_are_never_followed, match) {
  sycl::queue queue;
  const Usm data(queue, alloc::shared, 1);
  Words on_host(4);
  // Without padding: the kernel copies all of it, so diff would compare that too.
  struct Wide {
    std::size_t columns;
    Word* cells;
  };
  const std::array<Wide, 3> all{{{1, data.data()}, {20, on_host.data()}, {300, nullptr}}};
  const Word* optional = nullptr;
  queue.single_task([=] {
    *all[0].cells = optional != nullptr ? *optional : 4000;
    for (const Wide& matrix : all) *all[0].cells += matrix.columns;
  });
  queue.wait();
  expect_value(data[0], 4321);
}

struct Node {
  Word value;
  Node* next;
};

void double_list(sycl::queue& queue, Node* head) {
  queue.single_task([=] {
    for (Node* node = head; node != nullptr; node = node->next) node->value *= 2;
  });
  queue.wait();
}

URR_CASE(list_built_by_the_host, match) {
  sycl::queue queue;
  std::vector<Node*> nodes;
  for (Word i = 0; i < 20; ++i) {
    auto* node = sycl::malloc<Node>(1, queue, host_visible[i % 2]);
    node->value = i;
    node->next = nodes.empty() ? nullptr : nodes.back();
    nodes.push_back(node);
  }
  double_list(queue, nodes.back());
  // A freed node leaves the list, and a new one may take its address.
  nodes[6]->next = nodes[4];
  sycl::free(nodes[5], queue);
  nodes[5] = sycl::malloc_shared<Node>(1, queue);
  nodes[5]->value = 10;
  nodes[5]->next = nullptr;
  nodes[0]->next = nodes[5];
  double_list(queue, nodes.back());
  Words values;
  for (Node* node : nodes) {
    values.push_back(node->value);
    sycl::free(node, queue);
  }
  expect_each(values, [](Word i) { return 4 * i; });
}

URR_CASE(list_built_by_a_kernel, match) {
  sycl::queue queue = in_order_queue();
  for (const alloc kind : all_kinds) {
    const Usm<Node> nodes(queue, kind, 32);
    queue.parallel_for(nodes.size(), [pool = nodes.data()](sycl::id<1> i) {
      pool[i].value = i + 1;
      pool[i].next = i == 0 ? nullptr : &pool[i - 1];
    });
    double_list(queue, &nodes.back());
    // The pointers come back to the host, which rewires them and sends them down again.
    std::vector<Node> copy = download(queue, nodes);
    expect(copy[9].next == &nodes[8]);
    copy[31].next = copy[16].next;
    queue.copy(copy.data(), nodes.data(), copy.size());
    double_list(queue, &nodes.back());
    Words values;
    for (const Node& node : download(queue, nodes)) values.push_back(node.value);
    expect_each(values, [](Word i) { return (i < 16 || i == 31 ? 4 : 2) * (i + 1); });
  }
}

struct Tree {
  std::array<Tree*, 2> children;
  Word key;
};

URR_CASE(tree_uploaded_node_by_node, match) {
  sycl::queue queue = in_order_queue();
  std::vector<Tree*> owned;
  const auto build = [&](auto& self, Word low, Word high) -> Tree* {
    if (low == high) return nullptr;
    const Word key = (low + high) / 2;
    const Tree node{{self(self, low, key), self(self, key + 1, high)}, key};
    owned.push_back(sycl::malloc_device<Tree>(1, queue));
    queue.copy(&node, owned.back(), 1).wait();
    return owned.back();
  };
  const Tree* root = build(build, 1, 32);
  const Usm heights(queue, alloc::device, 31);
  queue.parallel_for(heights.size(), [=, out = heights.data()](sycl::id<1> i) {
    const Word key = i + 1;
    out[i] = 5;
    for (const Tree* at = root; at->key != key; at = at->children[key > at->key ? 1 : 0]) --out[i];
  });
  expect_each(download(queue, heights), [](Word i) { return 1 + __builtin_ctz(i + 1); });
  for (Tree* node : owned) sycl::free(node, queue);
}

URR_CASE(table_reaches_shared_memory_through_copies, match) {
  sycl::queue queue = in_order_queue();
  const Usm first(queue, alloc::shared);
  const Usm second(queue, alloc::host);
  const Usm<Word*> staged(queue, alloc::device, 2);
  const Usm<Word*> table(queue, alloc::device, 2);
  const std::array rows{first.data(), second.data()};
  queue.copy(rows.data(), staged.data(), 2);
  queue.copy(staged.data(), table.data(), 2).wait();
  for (Word round = 1; round <= 2; ++round) {
    std::ranges::fill(first, round);
    queue.parallel_for(count, [row = table.data()](sycl::id<1> i) { row[1][i] = 7 * row[0][i]; });
    queue.wait();
    expect_all(second, 7 * round);
  }
  expect(download(queue, table)[1] == second.data());
}

URR_CASE(numbers_are_not_pointers, match) {
  sycl::queue queue = in_order_queue();
  // Small blocks have low addresses, which a sweep of ordinary integers passes through.
  const Usm small(queue, alloc::shared, 2000);
  std::ranges::fill(small, 0);
  multiply_add(queue, small, 1, 1);
  Words numbers;
  for (Word i = 0; i < 1 << 18; ++i) numbers.insert(numbers.end(), {i * 4096 + 32, 0});
  for (Word i = 0; i < 4096; ++i) numbers.push_back(sycl::bit_cast<Word>(0.37F * i));
  // These pairs are in the range of mapped memory, but at no address that an allocator gives.
  for (Word i = 0; i < 4096; ++i) numbers.insert(numbers.end(), {i << 20, 0x6000 + i});
  const Usm data(queue, alloc::device, numbers.size());
  queue.copy(numbers.data(), data.data(), numbers.size());
  multiply_add(queue, data, 3, 1);
  expect_each(download(queue, data), [&](Word i) { return 3 * numbers[i] + 1; });
}

URR_CASE(addresses_freed_and_reused, match) {
  sycl::queue queue = in_order_queue();
  Words results;
  for (Word round = 0; round < 36; ++round) {
    const Usm data(queue, all_kinds[round % 3], (round < 18 ? 64 : 65536) - round % 2);
    queue.fill(data.data(), round, data.size());
    multiply_add(queue, data, 2, 1);
    results.push_back(download(queue, data).back());
  }
  expect_each(results, [](Word i) { return 2 * i + 1; });
}

URR_CASE(vector_with_usm_allocator, match) {
  sycl::queue queue;
  std::vector<Word, sycl::usm_allocator<Word, alloc::shared>> words(queue);
  for (int round = 0; round < 40; ++round) {
    words.push_back(0);
    multiply_add(queue, words, 1, 1).wait();
  }
  expect_each(words, [](Word i) { return 40 - i; });
}

URR_CASE(bytes_that_nothing_wrote, match) {
  struct Padded {
    std::uint8_t tag;
    std::uint64_t value;
  };
  sycl::queue queue = in_order_queue();
  for (const alloc kind : all_kinds) {
    {
      const Usm earlier(queue, kind, 64 * sizeof(Padded) / sizeof(Word));
      queue.memset(earlier.data(), 0xab, earlier.size_bytes()).wait();
    }
    const Usm<Padded> items(queue, kind, 64);
    queue.parallel_for(32, [item = items.data()](sycl::id<1> i) {
      item[i].tag = 1;
      item[i].value = i;
    });
    const std::vector<Padded> found = download(queue, items);
    Words sums;
    for (const Padded& item : std::span(found).first(32)) sums.push_back(item.tag + item.value);
    expect_each(sums, [](Word i) { return i + 1; });
  }
}

// Memory from malloc in a kernel

sycl::queue queue_for_system_memory() {
  sycl::queue queue;
  require_feature(queue.get_device().has(sycl::aspect::usm_system_allocations), "system USM");
  do_ordinary_work(queue);
  return queue;
}

URR_CASE(malloc_memory_as_an_argument, unreplayable) {
  sycl::queue queue = queue_for_system_memory();
  Words words(count, 21);
  multiply_add(queue, words, 2, 0).wait();
  expect_all(words, 42);
}

URR_CASE(malloc_memory_inside_an_argument, unreplayable) {
  sycl::queue queue = queue_for_system_memory();
  Words words(count, 21);
  const Matrix matrix{2, words.data()};
  queue.parallel_for(count, [=](sycl::id<1> i) { matrix.cells[i] *= matrix.columns; }).wait();
  expect_all(words, 42);
}

/// No argument holds the address, so a recorder cannot tell it from a pointer that is not followed.
URR_CASE(malloc_memory_behind_a_pointer, special) {
  sycl::queue queue = queue_for_system_memory();
  std::vector<Node> tail{{21, nullptr}};
  const Usm<Node> head(queue, alloc::shared, 1);
  head[0].value = 1;
  head[0].next = tail.data();
  double_list(queue, head.data());
  expect_value(tail[0].value, 42);
}

}  // namespace
}  // namespace urr::programs
