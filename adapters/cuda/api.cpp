#include "adapters/cuda/api.hpp"

#include "adapters/core/library.hpp"

namespace urr::adapters::cuda {
namespace {

ur_result_t to_result(CUresult status) {
  switch (status) {
    case CUDA_ERROR_INVALID_VALUE: return UR_RESULT_ERROR_INVALID_VALUE;
    case CUDA_ERROR_OUT_OF_MEMORY: return UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: return UR_RESULT_ERROR_OUT_OF_RESOURCES;
    case CUDA_ERROR_NOT_SUPPORTED: return UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU: return UR_RESULT_ERROR_INVALID_BINARY;
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE;
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND: return UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE;
    // After one of these faults in a kernel, the process can no longer use the device.
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_LAUNCH_FAILED: return UR_RESULT_ERROR_DEVICE_LOST;
    default: return UR_RESULT_ERROR_ADAPTER_SPECIFIC;
  }
}

}  // namespace

const Api& cu() {
  static const Api loaded = [] {
    const Library library("libcuda.so.1", "install NVIDIA's driver, version 550 or later");
    Api api;
#define URR_QUOTE(name) #name
#define URR_FIND(name) api.name = library.find<decltype(api.name)>(URR_QUOTE(name));
    URR_CUDA_FUNCTIONS(URR_FIND)
    api.elapsed_time = library.find<decltype(api.elapsed_time)>(
        library.has("cuEventElapsedTime_v2") ? "cuEventElapsedTime_v2" : "cuEventElapsedTime");
    return api;
  }();
  return loaded;
}

void throw_status(CUresult status, const char* what) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  cu().cuGetErrorName(status, &name);
  cu().cuGetErrorString(status, &meaning);
  throw Error(to_result(status),
              std::string(what) + " failed with " + (name ? name : std::to_string(status)) + ": " +
                  (meaning ? meaning : "an unknown error"),
              status);
}

}  // namespace urr::adapters::cuda
