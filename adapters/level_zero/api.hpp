// The Level Zero functions that the backend calls, found in the loader at run time. All are of
// version 1.4 or earlier.
#pragma once

#include <level_zero/ze_api.h>

#include <memory>
#include <type_traits>
#include <vector>

#include "adapters/core/backend.hpp"

namespace urr::adapters::level_zero {

// clang-format off
#define URR_LEVEL_ZERO_FUNCTIONS(X)                                                                \
  X(zeInit) X(zeDriverGet) X(zeDriverGetApiVersion) X(zeDriverGetProperties)                       \
  X(zeDriverGetExtensionProperties) X(zeDeviceGet) X(zeDeviceGetSubDevices)                        \
  X(zeDeviceGetProperties) X(zeDeviceGetComputeProperties) X(zeDeviceGetModuleProperties)          \
  X(zeDeviceGetCommandQueueGroupProperties) X(zeDeviceGetMemoryProperties)                         \
  X(zeDeviceGetMemoryAccessProperties) X(zeDeviceGetCacheProperties)                               \
  X(zeDeviceGetGlobalTimestamps) X(zeContextCreate) X(zeContextDestroy)                            \
  X(zeContextMakeMemoryResident) X(zeMemAllocHost) X(zeMemAllocDevice) X(zeMemAllocShared)         \
  X(zeMemFree) X(zeCommandListCreateImmediate) X(zeCommandListDestroy)                             \
  X(zeCommandListReset) X(zeCommandListAppendBarrier) X(zeCommandListAppendMemoryCopy)             \
  X(zeCommandListAppendMemoryCopyRegion) X(zeCommandListAppendMemoryFill)                          \
  X(zeCommandListAppendMemoryPrefetch) X(zeCommandListAppendMemAdvise)                             \
  X(zeCommandListAppendLaunchKernel) X(zeEventPoolCreate) X(zeEventPoolDestroy) X(zeEventCreate)   \
  X(zeEventDestroy) X(zeEventHostSynchronize) X(zeEventHostReset) X(zeEventQueryKernelTimestamp)   \
  X(zeModuleCreate) X(zeModuleDestroy) X(zeModuleDynamicLink) X(zeModuleGetProperties)             \
  X(zeModuleGetKernelNames) X(zeModuleGetGlobalPointer) X(zeModuleGetNativeBinary)                 \
  X(zeModuleBuildLogGetString) X(zeModuleBuildLogDestroy) X(zeKernelCreate) X(zeKernelDestroy)     \
  X(zeKernelGetProperties) X(zeKernelSetArgumentValue) X(zeKernelSetGroupSize)                     \
  X(zeKernelSuggestGroupSize) X(zeKernelSetIndirectAccess) X(zeKernelSetGlobalOffsetExp)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is also the member's name.
#define URR_LEVEL_ZERO_MEMBER(name) decltype(&::name) name = nullptr;

struct Api {
  URR_LEVEL_ZERO_FUNCTIONS(URR_LEVEL_ZERO_MEMBER)
};

/// The first call opens the loader, or throws.
const Api& ze();

[[noreturn]] void throw_status(ze_result_t status, const char* what);

inline void check(ze_result_t status, const char* what) {
  if (status != ZE_RESULT_SUCCESS) [[unlikely]] {
    throw_status(status, what);
  }
}

/// Calls a function, and throws with its name if it fails.
#define URR_ZE(name, ...) check(ze().name(__VA_ARGS__), #name)

/// Level Zero counts no references: the device must have finished with what is destroyed.
struct Destroy {
  void operator()(ze_context_handle_t handle) const;
  void operator()(ze_command_list_handle_t handle) const;
  void operator()(ze_event_pool_handle_t handle) const;
  void operator()(ze_event_handle_t handle) const;
  void operator()(ze_module_handle_t handle) const;
  void operator()(ze_module_build_log_handle_t handle) const;
  void operator()(ze_kernel_handle_t handle) const;
};

template <class ZeHandle>
using Owned = std::unique_ptr<std::remove_pointer_t<ZeHandle>, Destroy>;

/// Calls a function whose last parameter receives a new handle, and owns that.
template <class ZeHandle, class Create, class... Arguments>
Owned<ZeHandle> create(const char* what, Create function, Arguments... arguments) {
  ZeHandle made = nullptr;
  check(function(arguments..., &made), what);
  return Owned<ZeHandle>(made);
}

/// Calls a function whose last two parameters are a count and an array. `blank` has the items'
/// structure type, if they need one.
template <class T, class Query, class... Arguments>
std::vector<T> query_list(const T& blank, Query function, Arguments... arguments) {
  std::uint32_t count = 0;
  check(function(arguments..., &count, nullptr), "a query");
  std::vector<T> items(count, blank);
  if (count != 0) check(function(arguments..., &count, items.data()), "a query");
  items.resize(count);
  return items;
}

}  // namespace urr::adapters::level_zero
