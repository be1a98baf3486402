// Times the translated kernels.cpp against nvcc's kernels.cu on the first NVIDIA GPU, and checks
// that both compute the same. tests/translate/gpu.py builds the two and runs this.
//
//   translate_benchmark BUNDLE CUBIN

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "tests/translate/cuda_driver.hpp"

namespace urr::translate {
namespace {

constexpr std::size_t elements = std::size_t{1} << 26;
constexpr int rounds = 11;
constexpr int launches_per_round = 10;

struct Case {
  std::string name;
  int n;
  NdRange range;
};

/// Every kernel's arguments, as the members of its SYCL function object.
struct Operands {
  CUdeviceptr out;
  CUdeviceptr x;
  CUdeviceptr y;
  int n;
};

struct Contender {
  CUfunction function = nullptr;
  Launch launch;
  std::vector<float> microseconds;

  void time_round() {
    static std::array<CUevent, 2> events{};
    for (CUevent& event : events) {
      if (event == nullptr) URR_CUDA(cuEventCreate, &event, 0);
    }
    // The first launch keeps the GPU busy while the rest are queued.
    start_kernel(function, launch);
    URR_CUDA(cuEventRecord, events[0], nullptr);
    for (int i = 0; i < launches_per_round; ++i) start_kernel(function, launch);
    URR_CUDA(cuEventRecord, events[1], nullptr);
    URR_CUDA(cuEventSynchronize, events[1]);
    float milliseconds = 0;
    URR_CUDA(cuEventElapsedTime, &milliseconds, events[0], events[1]);
    microseconds.push_back(1000 * milliseconds / launches_per_round);
  }

  float median() {
    std::ranges::sort(microseconds);
    return microseconds[microseconds.size() / 2];
  }

  std::vector<float> result(CUdeviceptr out) {
    std::vector<float> values(elements);
    URR_CUDA(cuMemsetD32, out, 0, elements);
    start_kernel(function, launch);
    URR_CUDA(cuMemcpyDtoH, values.data(), out, elements * sizeof(float));
    return values;
  }
};

/// Small whole numbers, so that every order of summation gives the same result.
CUdeviceptr make_array(std::size_t period) {
  std::vector<float> values(elements);
  for (std::size_t i = 0; i < elements; ++i) values[i] = static_cast<float>(i % period);
  CUdeviceptr array = 0;
  URR_CUDA(cuMemAlloc, &array, elements * sizeof(float));
  URR_CUDA(cuMemcpyHtoD, array, values.data(), elements * sizeof(float));
  return array;
}

bool compare(const Case& test, const Bundle& bundle, CUmodule ours, CUmodule theirs,
             Operands operands) {
  operands.n = test.n;
  const Kernel* kernel = bundle.find_kernel("_ZTS" + std::to_string(test.name.size()) + test.name);
  if (kernel == nullptr) throw std::runtime_error("the bundle has no kernel " + test.name);
  // icpx passes either the whole function object, or each member by itself.
  const auto bytes = std::as_bytes(std::span(&operands, 1));
  std::vector<Argument> arguments;
  std::size_t used = 0;
  for (const Parameter& parameter : kernel->parameters) {
    arguments.push_back({bytes.subspan(used, parameter.size)});
    used += parameter.size;
  }

  Contender translated;
  plan_launch(*kernel, test.range, arguments, translated.launch);
  URR_CUDA(cuModuleGetFunction, &translated.function, ours, kernel->symbol.c_str());
  Contender native{.launch = translated.launch};
  native.launch.parameters.assign(bytes.begin(),
                                  bytes.begin() + offsetof(Operands, n) + sizeof(int));
  URR_CUDA(cuModuleGetFunction, &native.function, theirs, test.name.c_str());

  const bool same = translated.result(operands.out) == native.result(operands.out);
  for (int round = 0; round < rounds; ++round) {
    translated.time_round();
    native.time_round();
  }
  std::printf("| %s | %.1f | %.1f | %.3f | %s |\n", test.name.c_str(), translated.median(),
              native.median(), translated.median() / native.median(), same ? "identical" : "WRONG");
  return same;
}

int run(const char* bundle_path, const char* cubin_path) {
  open_cuda();
  const Bundle bundle = parse_bundle(read_file(bundle_path));
  CUmodule ours = nullptr;
  CUmodule theirs = nullptr;
  URR_CUDA(cuModuleLoadData, &ours, bundle.code.c_str());
  URR_CUDA(cuModuleLoad, &theirs, cubin_path);
  const Operands operands{make_array(1), make_array(7), make_array(11)};

  const NdRange line{1, {elements}, {256}};
  const std::vector<Case> cases{{"Saxpy", elements, line},
                                {"Stencil", 8192, {2, {8192, 8192}, {32, 8}}},
                                {"Product", 2048, {2, {2048, 2048}, {16, 16}}},
                                {"Reduction", elements, line},
                                {"Collective", elements, line}};
  std::puts("| kernel | translated (us) | nvcc (us) | ratio | results |\n|---|---|---|---|---|");
  bool good = true;
  for (const Case& test : cases) good = compare(test, bundle, ours, theirs, operands) && good;
  return good ? 0 : 1;
}

}  // namespace
}  // namespace urr::translate

int main(int count, char** words) {
  try {
    if (count != 3) throw std::runtime_error("usage: translate_benchmark BUNDLE CUBIN");
    return urr::translate::run(words[1], words[2]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
