// Kernels that were compiled for the CPU at build time, so that the runtime sees no SPIR-V.
#include "tests/programs/sycl/common.hpp"

namespace urr::programs {
namespace {

constexpr sycl::specialization_id<Word> factor(1);

sycl::queue cpu_queue() {
  sycl::queue queue = in_order_queue();
  require_feature(queue.get_device().is_cpu(), "a CPU device");
  return queue;
}

URR_CASE(device_memory, match) {
  sycl::queue queue = cpu_queue();
  do_ordinary_work(queue);
}

URR_CASE(pointer_inside_an_argument, match) {
  sycl::queue queue = cpu_queue();
  const Usm data(queue, alloc::shared, 1031);
  for (Word round = 1; round <= 2; ++round) {
    std::ranges::fill(data, round);
    multiply_add(queue, data, 21, 0).wait();
    expect_all(data, 21 * round);
  }
}

/// Without SPIR-V, SYCL passes specialisation constants in a buffer.
URR_CASE(pointer_table_and_specialisation_constant, match) {
  sycl::queue queue = cpu_queue();
  const Usm data(queue, alloc::host);
  const Usm<Word*> table(queue, alloc::device, 1);
  std::ranges::fill(data, 6);
  queue.fill(table.data(), data.data(), 1);
  queue.submit([&](sycl::handler& handler) {
    handler.set_specialization_constant<factor>(7);
    handler.parallel_for(count, [rows = table.data()](sycl::item<1> i, sycl::kernel_handler h) {
      rows[0][i] *= h.get_specialization_constant<factor>();
    });
  });
  queue.wait();
  expect_all(data, 42);
}

}  // namespace
}  // namespace urr::programs

int main(int argc, char** argv) {
  return urr::programs::run_cases(argc, argv);
}
