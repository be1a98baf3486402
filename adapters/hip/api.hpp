// The HIP runtime's functions that the backend calls, found at run time. ROCm 5.2 has them all.
#pragma once

#include <hip/hip_runtime_api.h>

#include "adapters/core/error.hpp"

namespace urr::adapters::hip {

// hipGetDeviceProperties keeps ROCm 5's struct in later libraries. Later headers turn both names
// into versioned ones, here and where they are used.
// clang-format off
#define URR_HIP_FUNCTIONS(X)                                                                       \
  X(hipInit) X(hipRuntimeGetVersion) X(hipGetErrorName) X(hipGetErrorString) X(hipGetDeviceCount)  \
  X(hipGetDeviceProperties) X(hipDeviceGetUuid) X(hipDeviceGetPCIBusId) X(hipGetDevice)            \
  X(hipSetDevice) X(hipMemGetInfo) X(hipMalloc) X(hipMallocManaged) X(hipHostMalloc) X(hipFree)    \
  X(hipHostFree) X(hipMemGetAddressRange) X(hipMemcpyAsync) X(hipMemcpy2DAsync)                    \
  X(hipMemsetD8Async) X(hipMemsetD16Async) X(hipMemsetD32Async) X(hipMemset2DAsync)                \
  X(hipMemPrefetchAsync) X(hipMemAdvise) X(hipStreamCreateWithPriority) X(hipStreamQuery)          \
  X(hipStreamSynchronize) X(hipStreamWaitEvent) X(hipEventCreateWithFlags) X(hipEventRecord)       \
  X(hipEventQuery) X(hipEventElapsedTime) X(hipModuleLoadData) X(hipModuleUnload)                  \
  X(hipModuleGetFunction) X(hipModuleGetGlobal) X(hipFuncGetAttribute) X(hipModuleLaunchKernel)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is also the member's name.
#define URR_HIP_MEMBER(name) decltype(&::name) name = nullptr;

struct Api {
  URR_HIP_FUNCTIONS(URR_HIP_MEMBER)
};

/// The first call opens the runtime, or throws.
const Api& api();

[[noreturn]] void throw_status(hipError_t status, const std::string& what);

inline void check(hipError_t status, const char* what) {
  if (status != hipSuccess) [[unlikely]] {
    throw_status(status, what);
  }
}

}  // namespace urr::adapters::hip
