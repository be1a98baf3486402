// A byte histogram on the Unified Runtime API, with no SYCL. The kernel is in histogram.cl.
#include <ur_api.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <vector>

namespace {

using Counts = std::array<std::uint32_t, 256>;

constexpr unsigned char spirv[] = {
#include "histogram.spv.inc"
};

void check(ur_result_t result, std::source_location where = std::source_location::current()) {
  if (result == UR_RESULT_SUCCESS) return;
  std::fprintf(stderr, "bare_ur: the call on line %u failed with UR error %d\n", where.line(),
               static_cast<int>(result));
  std::exit(1);
}

/// The first device that ONEAPI_DEVICE_SELECTOR allows.
ur_device_handle_t find_device(const std::vector<ur_adapter_handle_t>& adapters) {
  for (ur_adapter_handle_t adapter : adapters) {
    std::uint32_t count = 0;
    if (urPlatformGet(adapter, 0, nullptr, &count) != UR_RESULT_SUCCESS || count == 0) continue;
    std::vector<ur_platform_handle_t> platforms(count);
    check(urPlatformGet(adapter, count, platforms.data(), nullptr));
    for (ur_platform_handle_t platform : platforms) {
      check(urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 0, nullptr, &count));
      if (count == 0) continue;
      ur_device_handle_t device = nullptr;
      check(urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 1, &device, nullptr));
      return device;
    }
  }
  std::fprintf(stderr, "bare_ur: no device; check OCL_ICD_VENDORS and ONEAPI_DEVICE_SELECTOR\n");
  std::exit(1);
}

Counts count_on_device(ur_device_handle_t device, const std::vector<std::uint8_t>& bytes) {
  ur_context_handle_t context = nullptr;
  ur_queue_handle_t queue = nullptr;
  ur_program_handle_t program = nullptr;
  ur_kernel_handle_t kernel = nullptr;
  check(urContextCreate(1, &device, nullptr, &context));
  check(urQueueCreate(context, device, nullptr, &queue));
  check(urProgramCreateWithIL(context, spirv, sizeof spirv, nullptr, &program));
  check(urProgramBuild(context, program, nullptr));
  check(urKernelCreate(program, "histogram", &kernel));

  Counts counts{};
  void* input = nullptr;
  ur_mem_handle_t output = nullptr;
  check(urUSMDeviceAlloc(context, device, nullptr, nullptr, bytes.size(), &input));
  check(urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE, sizeof counts, nullptr, &output));
  check(urKernelSetArgPointer(kernel, 0, nullptr, input));
  check(urKernelSetArgMemObj(kernel, 1, nullptr, output));
  check(urKernelSetArgLocal(kernel, 2, sizeof counts, nullptr));

  // The queue is in order, so the blocking read at the end waits for everything.
  const std::uint32_t zero = 0;
  const std::size_t offset = 0;
  const std::size_t global_size = bytes.size();
  const std::size_t local_size = 256;
  check(urEnqueueUSMMemcpy(queue, false, input, bytes.data(), bytes.size(), 0, nullptr, nullptr));
  check(urEnqueueMemBufferFill(queue, output, &zero, sizeof zero, 0, sizeof counts, 0, nullptr,
                               nullptr));
  check(urEnqueueKernelLaunch(queue, kernel, 1, &offset, &global_size, &local_size, 0, nullptr, 0,
                              nullptr, nullptr));
  check(urEnqueueMemBufferRead(queue, output, true, 0, sizeof counts, counts.data(), 0, nullptr,
                               nullptr));

  check(urMemRelease(output));
  check(urUSMFree(context, input));
  check(urKernelRelease(kernel));
  check(urProgramRelease(program));
  check(urQueueRelease(queue));
  check(urContextRelease(context));
  return counts;
}

}  // namespace

int main() {
  std::vector<std::uint8_t> bytes(1 << 16);
  Counts expected{};
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<std::uint8_t>(i * i % 251);
    ++expected[bytes[i]];
  }

  check(urLoaderInit(0, nullptr));
  std::uint32_t adapter_count = 0;
  check(urAdapterGet(0, nullptr, &adapter_count));
  std::vector<ur_adapter_handle_t> adapters(adapter_count);
  if (!adapters.empty()) check(urAdapterGet(adapter_count, adapters.data(), nullptr));
  const Counts counts = count_on_device(find_device(adapters), bytes);
  for (ur_adapter_handle_t adapter : adapters) check(urAdapterRelease(adapter));
  check(urLoaderTearDown());

  const bool correct = counts == expected;
  std::printf("bare_ur: %zu bytes, the commonest value occurs %u times: %s\n", bytes.size(),
              std::ranges::max(counts), correct ? "correct" : "WRONG");
  return correct ? 0 : 1;
}
