// Runs test kernels for gpu.py: SPIR-V on the first OpenCL device, or a bundle on the first NVIDIA
// GPU.
//
//   translate_runner opencl|cuda MODULE INPUT OUTPUT < JOBS
//
// A kernel takes a zeroed output, the input, 8 KiB of local memory, and then any values. Each line
// of JOBS is one of these, and adds its result to OUTPUT:
//
//   launch KERNEL OUTPUT_BYTES DIMENSIONS GLOBAL*3 LOCAL*3 OFFSET*3 [HEX_VALUE...]
//   write VARIABLE HEX_VALUE      (cuda only; no result)
//   read VARIABLE                 (cuda only)
//
// For OpenCL, each launch also prints "sub-group KERNEL SIZE" to stderr.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <iostream>
#include <memory>
#include <sstream>

#include "tests/translate/cuda_driver.hpp"

// Opened at run time like CUDA, since the machine with the GPU need not have OpenCL.
#define URR_OPENCL(function) \
  reinterpret_cast<decltype(&(function))>(find_symbol("libOpenCL.so.1", #function))

namespace urr::translate {
namespace {

using Bytes = std::vector<std::byte>;

constexpr std::size_t local_bytes = 8192;

struct Job {
  std::string kernel;
  std::size_t output_bytes = 0;
  NdRange range;
  std::vector<Bytes> values;
};

class Device {
 public:
  virtual ~Device() = default;
  virtual Bytes launch(const Job& job) = 0;
  virtual Bytes access(const std::string& variable, const Bytes&) {
    throw std::runtime_error("only the GPU's variable " + variable + " can be reached");
  }
};

class OpenCl final : public Device {
 public:
  OpenCl(const Bytes& spirv, Bytes input) {
    cl_platform_id platform = nullptr;
    check(URR_OPENCL(clGetPlatformIDs)(1, &platform, nullptr));
    check(URR_OPENCL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device_, nullptr));
    context_ = make(URR_OPENCL(clCreateContext), nullptr, 1, &device_, nullptr, nullptr);
    queue_ = make(URR_OPENCL(clCreateCommandQueueWithProperties), context_, device_, nullptr);
    input_ = make(URR_OPENCL(clCreateBuffer), context_, CL_MEM_COPY_HOST_PTR, input.size(),
                  input.data());
    program_ = make(URR_OPENCL(clCreateProgramWithIL), context_, spirv.data(), spirv.size());
    if (URR_OPENCL(clBuildProgram)(program_, 1, &device_, "-cl-std=CL3.0", nullptr, nullptr) !=
        CL_SUCCESS) {
      std::string log(1 << 20, '\0');
      URR_OPENCL(clGetProgramBuildInfo)(program_, device_, CL_PROGRAM_BUILD_LOG, log.size(),
                                        log.data(), nullptr);
      throw std::runtime_error(log);
    }
  }

  Bytes launch(const Job& job) override {
    Bytes result(job.output_bytes);
    cl_mem output = make(URR_OPENCL(clCreateBuffer), context_, CL_MEM_COPY_HOST_PTR, result.size(),
                         result.data());
    cl_kernel kernel = make(URR_OPENCL(clCreateKernel), program_, job.kernel.c_str());
    check(URR_OPENCL(clSetKernelArg)(kernel, 0, sizeof(cl_mem), &output));
    check(URR_OPENCL(clSetKernelArg)(kernel, 1, sizeof(cl_mem), &input_));
    check(URR_OPENCL(clSetKernelArg)(kernel, 2, local_bytes, nullptr));
    for (std::size_t i = 0; i < job.values.size(); ++i) {
      check(URR_OPENCL(clSetKernelArg)(kernel, 3 + i, job.values[i].size(), job.values[i].data()));
    }
    const NdRange& range = job.range;
    std::size_t size = 0;
    check(URR_OPENCL(clGetKernelSubGroupInfo)(
        kernel, device_, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, range.dimensions * sizeof size,
        range.local.data(), sizeof size, &size, nullptr));
    std::cerr << "sub-group " << job.kernel << ' ' << size << '\n';
    check(URR_OPENCL(clEnqueueNDRangeKernel)(queue_, kernel, range.dimensions, range.offset.data(),
                                             range.global.data(), range.local.data(), 0, nullptr,
                                             nullptr));
    check(URR_OPENCL(clEnqueueReadBuffer)(queue_, output, CL_TRUE, 0, result.size(), result.data(),
                                          0, nullptr, nullptr));
    URR_OPENCL(clReleaseKernel)(kernel);
    URR_OPENCL(clReleaseMemObject)(output);
    return result;
  }

 private:
  static void check(cl_int status) {
    if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
  }

  template <class Handle, class... Parameters, class... Arguments>
  static Handle make(Handle (*create)(Parameters...), Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    Handle handle = create(arguments..., &status);
    check(status);
    return handle;
  }

  cl_device_id device_ = nullptr;
  cl_context context_;
  cl_command_queue queue_;
  cl_mem input_;
  cl_program program_;
};

class Cuda final : public Device {
 public:
  Cuda(const Bytes& bundle, const Bytes& input) : bundle_(parse_bundle(bundle)) {
    open_cuda();
    URR_CUDA(cuModuleLoadData, &module_, bundle_.code.c_str());
    URR_CUDA(cuMemAlloc, &input_, input.size());
    URR_CUDA(cuMemcpyHtoD, input_, input.data(), input.size());
  }

  Bytes launch(const Job& job) override {
    const Kernel* kernel = bundle_.find_kernel(job.kernel);
    if (kernel == nullptr) throw std::runtime_error("there is no kernel " + job.kernel);
    Bytes result(job.output_bytes);
    CUdeviceptr output = 0;
    URR_CUDA(cuMemAlloc, &output, result.size());
    URR_CUDA(cuMemsetD8, output, 0, result.size());
    std::vector<Argument> arguments{{std::as_bytes(std::span(&output, 1))},
                                    {std::as_bytes(std::span(&input_, 1))},
                                    {.local_size = local_bytes}};
    for (const Bytes& value : job.values) arguments.push_back({value});
    Launch launch;
    plan_launch(*kernel, job.range, arguments, launch);

    CUfunction function = nullptr;
    URR_CUDA(cuModuleGetFunction, &function, module_, kernel->symbol.c_str());
    URR_CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
             launch.dynamic_shared_bytes);
    start_kernel(function, launch);
    URR_CUDA(cuStreamSynchronize, nullptr);
    URR_CUDA(cuMemcpyDtoH, result.data(), output, result.size());
    URR_CUDA(cuMemFree, output);
    return result;
  }

  /// Writes the value, or reads the variable if the value is empty.
  Bytes access(const std::string& variable, const Bytes& value) override {
    const DeviceGlobal* global = bundle_.find_global(variable);
    if (global == nullptr) throw std::runtime_error("there is no variable " + variable);
    CUdeviceptr address = 0;
    URR_CUDA(cuModuleGetGlobal, &address, nullptr, module_, global->symbol.c_str());
    if (!value.empty()) {
      URR_CUDA(cuMemcpyHtoD, address, value.data(), value.size());
      return {};
    }
    Bytes result(global->size);
    URR_CUDA(cuMemcpyDtoH, result.data(), address, result.size());
    return result;
  }

 private:
  Bundle bundle_;
  CUmodule module_ = nullptr;
  CUdeviceptr input_ = 0;
};

Bytes from_hex(const std::string& digits) {
  Bytes bytes;
  for (std::size_t i = 0; i < digits.size(); i += 2) {
    bytes.push_back(static_cast<std::byte>(std::stoi(digits.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

Bytes run_line(Device& device, const std::string& line) {
  std::istringstream words(line);
  std::string verb;
  Job job;
  words >> verb >> job.kernel;
  if (verb == "launch") {
    words >> job.output_bytes >> job.range.dimensions;
    for (auto* sizes : {&job.range.global, &job.range.local, &job.range.offset}) {
      for (std::uint64_t& size : *sizes) words >> size;
    }
  }
  for (std::string digits; words >> digits;) job.values.push_back(from_hex(digits));
  if (verb == "launch") return device.launch(job);
  return device.access(job.kernel, verb == "write" ? job.values.at(0) : Bytes{});
}

}  // namespace
}  // namespace urr::translate

int main(int count, char** words) {
  using namespace urr::translate;
  if (count != 5) {
    std::cerr << "usage: translate_runner opencl|cuda MODULE INPUT OUTPUT < JOBS\n";
    return 2;
  }
  std::string line = words[2];
  try {
    std::unique_ptr<Device> device;
    if (std::string_view(words[1]) == "cuda") {
      device = std::make_unique<Cuda>(read_file(words[2]), read_file(words[3]));
    } else {
      device = std::make_unique<OpenCl>(read_file(words[2]), read_file(words[3]));
    }
    std::ofstream output(words[4], std::ios::binary);
    while (std::getline(std::cin, line)) {
      const Bytes result = run_line(*device, line);
      output.write(reinterpret_cast<const char*>(result.data()), result.size());
    }
  } catch (const std::exception& error) {
    std::cerr << line.substr(0, 100) << ": " << error.what() << '\n';
    return 1;
  }
}
