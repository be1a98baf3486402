// The CUDA driver's functions that the backend calls, found at run time.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "adapters/core/backend.hpp"

namespace urr::adapters::cuda {

// cuda.h turns many of these names into versioned ones, both here and where they are called.
// clang-format off
#define URR_CUDA_FUNCTIONS(X)                                                                      \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) X(cuDeviceGetCount)        \
  X(cuDeviceGet) X(cuDeviceGetAttribute) X(cuDeviceGetName) X(cuDeviceGetUuid)                     \
  X(cuDeviceGetPCIBusId) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) X(cuCtxGetCurrent)        \
  X(cuCtxSetCurrent) X(cuMemGetInfo) X(cuMemAlloc) X(cuMemAllocManaged)                            \
  X(cuMemHostAlloc) X(cuMemFree) X(cuMemFreeHost) X(cuMemAddressReserve) X(cuMemAddressFree)       \
  X(cuMemGetAllocationGranularity) X(cuMemCreate) X(cuMemRelease) X(cuMemMap) X(cuMemUnmap)        \
  X(cuMemSetAccess) X(cuMemcpyAsync) X(cuMemcpy2DAsync) X(cuMemsetD8Async) X(cuMemsetD16Async)     \
  X(cuMemsetD32Async) X(cuMemsetD2D8Async) X(cuMemsetD2D16Async) X(cuMemsetD2D32Async)             \
  X(cuMemPrefetchAsync_v2) X(cuMemAdvise_v2) X(cuStreamCreateWithPriority)                         \
  X(cuStreamDestroy) X(cuStreamQuery) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuEventCreate) \
  X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) X(cuModuleLoadDataEx) X(cuModuleUnload)   \
  X(cuModuleGetFunction) X(cuModuleGetGlobal) X(cuModuleGetFunctionCount)                          \
  X(cuModuleEnumerateFunctions) X(cuLinkCreate) X(cuLinkAddData) X(cuLinkComplete)                 \
  X(cuLinkDestroy) X(cuFuncGetName) X(cuFuncGetAttribute) X(cuFuncSetAttribute)                    \
  X(cuFuncGetParamInfo) X(cuLaunchKernel)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is also the member's name.
#define URR_CUDA_MEMBER(name) decltype(&::name) name = nullptr;

struct Api {
  URR_CUDA_FUNCTIONS(URR_CUDA_MEMBER)
  /// The second version of cuEventElapsedTime is much faster, but needs a newer driver than the
  /// rest.
  decltype(&::cuEventElapsedTime) elapsed_time = nullptr;
};

/// The first call opens the driver, or throws.
const Api& cu();

[[noreturn]] void throw_status(CUresult status, const char* what);

inline void check(CUresult status, const char* what) {
  if (status != CUDA_SUCCESS) [[unlikely]] {
    throw_status(status, what);
  }
}

/// Host and device share one address space.
inline CUdeviceptr device_address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

}  // namespace urr::adapters::cuda
