// calls COUNT THREADS: makes COUNT cheap UR calls, shared among the threads, and prints the
// seconds.
#include <ur_api.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

namespace {

ur_device_handle_t first_device() {
  urLoaderInit(0, nullptr);
  std::uint32_t count = 0;
  urAdapterGet(0, nullptr, &count);
  std::vector<ur_adapter_handle_t> adapters(count);
  urAdapterGet(count, adapters.data(), nullptr);
  for (ur_adapter_handle_t adapter : adapters) {
    ur_platform_handle_t platform = nullptr;
    ur_device_handle_t device = nullptr;
    urPlatformGet(adapter, 1, &platform, nullptr);
    if (platform != nullptr) urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, nullptr);
    if (device != nullptr) return device;
  }
  return nullptr;
}

}  // namespace

int main(int argc, char** argv) {
  ur_device_handle_t device = argc == 3 ? first_device() : nullptr;
  if (device == nullptr) {
    std::fprintf(stderr, "usage: calls COUNT THREADS, where there is a UR device\n");
    return 2;
  }
  std::vector<std::jthread> threads(std::stoul(argv[2]));
  const std::size_t each = std::stoul(argv[1]) / threads.size();
  std::atomic<bool> has_failed = false;
  const auto start = std::chrono::steady_clock::now();
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t index = 0; index < each; ++index) {
        std::uint32_t units = 0;
        urDeviceGetInfo(device, UR_DEVICE_INFO_MAX_COMPUTE_UNITS, sizeof units, &units, nullptr);
        if (units == 0) has_failed = true;
      }
    });
  }
  threads.clear();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("seconds %.6f\n", taken.count());
  return has_failed ? 1 : 0;
}
