// adapter_benchmark LIBRARY
//
// Measures how well an adapter's two clocks agree, and what a launch through it costs. On CUDA it
// sets that against cuLaunchKernel of the same code. Exits 1 if a target is missed.
#include <cuda.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <thread>
#include <vector>

#include "adapters/core/library.hpp"
#include "adapters/translate/launch.hpp"
#include "tests/adapters/adapter.hpp"

namespace {

using namespace urr;
using Clock = std::chrono::steady_clock;

constexpr int rounds = 51;
// Fewer than fill the driver's queue, so that submitting never waits for the GPU.
constexpr int launches = 400;
constexpr double clock_target = 0.5;
constexpr double launch_target = 1.3;

constexpr unsigned char empty_module[] = {
#include "empty.spv.inc"
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

struct Way {
  const char* name;
  std::function<void()> launch;
  std::function<void()> finish;
  std::vector<double> to_submit;
  std::vector<double> to_finish;

  void measure() {
    const auto start = Clock::now();
    const auto each = [&] {
      return std::chrono::duration<double, std::micro>(Clock::now() - start).count() / launches;
    };
    for (int i = 0; i < launches; ++i) launch();
    to_submit.push_back(each());
    finish();
    to_finish.push_back(each());
  }
};

class Benchmark : adapters::testing::Adapter {
 public:
  explicit Benchmark(const char* path) : Adapter(path), device_(first_device()) {
    if (!device_) throw std::runtime_error(why_no_device());
    std::array<char, 256> name{};
    check(urDeviceGetInfo(device_, UR_DEVICE_INFO_NAME, name.size(), name.data(), nullptr));
    std::printf("%s\n", name.data());
    check(urContextCreate(1, &device_, nullptr, &context_));
    check(urProgramCreateWithIL(context_, empty_module, sizeof empty_module, nullptr, &program_));
    check(urProgramBuild(context_, program_, ""));
    check(urKernelCreate(program_, "empty", &kernel_));
  }

  bool clocks_agree() const {
    std::vector<double> differences;
    for (int round = 0; round < rounds; ++round) {
      std::array<std::uint64_t, 2> on_device{};
      std::array<std::uint64_t, 2> on_host{};
      check(urDeviceGetGlobalTimestamps(device_, &on_device[0], &on_host[0]));
      std::this_thread::sleep_for(std::chrono::milliseconds(16));
      check(urDeviceGetGlobalTimestamps(device_, &on_device[1], &on_host[1]));
      const auto host = static_cast<double>(on_host[1] - on_host[0]);
      differences.push_back(
          100 * std::abs(static_cast<double>(on_device[1] - on_device[0]) - host) / host);
    }
    std::printf(
        "device and host clocks over 16 ms differ by %.4f%% (median), %.4f%% (worst); target "
        "%.1f%%\n",
        median(differences), std::ranges::max(differences), clock_target);
    return median(differences) <= clock_target;
  }

  bool launches_are_cheap() {
    std::vector<Way> ways{
        through_adapter("adapter", 0, false),
        through_adapter("adapter, out of order", UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE,
                        false),
        through_adapter("adapter, with an event", 0, true),
        through_adapter("adapter, with a timed event", UR_QUEUE_FLAG_PROFILING_ENABLE, true)};
    ur_backend_t backend = UR_BACKEND_UNKNOWN;
    check(urAdapterGetInfo(adapter, UR_ADAPTER_INFO_BACKEND, sizeof backend, &backend, nullptr));
    const bool is_cuda = backend == UR_BACKEND_CUDA;
    if (is_cuda) add_bare_cuda(ways);

    for (int round = 0; round < rounds; ++round) {
      for (Way& way : ways) way.measure();
    }
    std::printf("%-32s %10s %10s\n", "microseconds a launch", "to submit", "to finish");
    for (const Way& way : ways) {
      std::printf("%-32s %10.2f %10.2f\n", way.name, median(way.to_submit), median(way.to_finish));
    }
    if (!is_cuda) return true;
    const double ratio = median(ways.front().to_submit) / median(ways.back().to_submit);
    std::printf("adapter against cuLaunchKernel: %.2f times; target %.1f\n", ratio, launch_target);
    return ratio <= launch_target;
  }

 private:
  void check(ur_result_t result) const {
    if (result != UR_RESULT_SUCCESS) throw std::runtime_error(last_error());
  }
  static void check(CUresult status) {
    if (status != CUDA_SUCCESS) throw std::runtime_error("CUDA error " + std::to_string(status));
  }

  /// Sets both arguments each time, as a replay does.
  Way through_adapter(const char* name, ur_queue_flags_t flags, bool with_event) const {
    const ur_queue_properties_t properties{UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, nullptr, flags};
    ur_queue_handle_t queue = nullptr;
    check(urQueueCreate(context_, device_, &properties, &queue));
    const auto launch = [=, this] {
      const int number = 1;
      const std::size_t size = 32;
      ur_event_handle_t event = nullptr;
      check(urKernelSetArgPointer(kernel_, 0, nullptr, nullptr));
      check(urKernelSetArgValue(kernel_, 1, sizeof number, nullptr, &number));
      check(urEnqueueKernelLaunch(queue, kernel_, 1, nullptr, &size, &size, 0, nullptr, 0, nullptr,
                                  with_event ? &event : nullptr));
      if (event) check(urEventRelease(event));
    };
    return {name, launch, [=, this] { check(urQueueFinish(queue)); }};
  }

  /// The adapter has left its context current. Plain cuLaunchKernel comes last.
  void add_bare_cuda(std::vector<Way>& ways) {
    std::size_t size = 0;
    check(urProgramGetInfo(program_, UR_PROGRAM_INFO_BINARY_SIZES, sizeof size, &size, nullptr));
    std::vector<std::byte> binary(size);
    std::byte* place = binary.data();
    check(urProgramGetInfo(program_, UR_PROGRAM_INFO_BINARIES, sizeof place, &place, nullptr));
    const translate::Bundle bundle = translate::parse_bundle(binary);
    const translate::Kernel& kernel = bundle.kernels.front();
    const std::array<std::byte, 8> zeros{};
    const std::array<translate::Argument, 2> arguments{{{zeros}, {std::span(zeros).first(4)}}};
    translate::plan_launch(kernel, {1, {32, 1, 1}, {32, 1, 1}}, arguments, plan_);

    const adapters::Library driver("libcuda.so.1", "install NVIDIA's driver");
#define URR_DRIVER(name) driver.find<decltype(&(name))>(#name)
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    CUstream stream = nullptr;
    CUevent event = nullptr;
    check(URR_DRIVER(cuModuleLoadData)(&module, bundle.code.c_str()));
    check(URR_DRIVER(cuModuleGetFunction)(&function, module, kernel.symbol.c_str()));
    check(URR_DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
    check(URR_DRIVER(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING));

    const auto launch = [=, this, call = URR_DRIVER(cuLaunchKernel)] {
      std::size_t bytes = plan_.parameters.size();
      std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, plan_.parameters.data(),
                                 CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
      check(call(function, 1, 1, 1, 32, 1, 1, 0, stream, nullptr, extra.data()));
    };
    const auto launch_and_record = [=, record = URR_DRIVER(cuEventRecord)] {
      launch();
      check(record(event, stream));
    };
    const auto finish = [=, wait = URR_DRIVER(cuStreamSynchronize)] { check(wait(stream)); };
    ways.push_back({"cuLaunchKernel, cuEventRecord", launch_and_record, finish});
    ways.push_back({"cuLaunchKernel", launch, finish});
  }

  ur_device_handle_t device_;
  ur_context_handle_t context_ = nullptr;
  ur_program_handle_t program_ = nullptr;
  ur_kernel_handle_t kernel_ = nullptr;
  translate::Launch plan_;
};

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) {
    std::fputs("usage: adapter_benchmark LIBRARY\n", stderr);
    return 2;
  }
  Benchmark benchmark(arguments[1]);
  const bool agree = benchmark.clocks_agree();
  return benchmark.launches_are_cheap() && agree ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "adapter_benchmark: %s\n", error.what());
  return 3;
}
