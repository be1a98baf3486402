#include "adapters/level_zero/api.hpp"

#include <cstdio>

#include "adapters/core/library.hpp"

namespace urr::adapters::level_zero {
namespace {

struct Meaning {
  ze_result_t status;
  const char* name;
  ur_result_t result;
};

// clang-format off
#define URR_MEANS(status, result) {ZE_RESULT_ERROR_##status, #status, UR_RESULT_ERROR_##result}
// clang-format on
#define URR_SAME(name) URR_MEANS(name, name)
constexpr Meaning meanings[] = {
    URR_SAME(DEVICE_LOST),
    URR_SAME(DEVICE_REQUIRES_RESET),
    URR_SAME(DEVICE_IN_LOW_POWER_STATE),
    URR_SAME(OUT_OF_HOST_MEMORY),
    URR_SAME(OUT_OF_DEVICE_MEMORY),
    URR_SAME(UNINITIALIZED),
    URR_SAME(UNSUPPORTED_FEATURE),
    URR_SAME(UNSUPPORTED_ALIGNMENT),
    URR_SAME(INVALID_ARGUMENT),
    URR_SAME(INVALID_NULL_HANDLE),
    URR_SAME(INVALID_SIZE),
    URR_SAME(INVALID_KERNEL_NAME),
    URR_SAME(INVALID_GLOBAL_WIDTH_DIMENSION),
    URR_SAME(INVALID_KERNEL_ARGUMENT_INDEX),
    URR_SAME(INVALID_KERNEL_ARGUMENT_SIZE),
    URR_SAME(OVERLAPPING_REGIONS),
    URR_MEANS(UNSUPPORTED_SIZE, INVALID_USM_SIZE),
    URR_MEANS(INVALID_GROUP_SIZE_DIMENSION, INVALID_WORK_GROUP_SIZE),
    URR_MEANS(INVALID_NATIVE_BINARY, INVALID_BINARY),
    URR_MEANS(MODULE_BUILD_FAILURE, PROGRAM_BUILD_FAILURE),
    // The core calls it a link failure if the program was being linked.
    URR_MEANS(MODULE_LINK_FAILURE, PROGRAM_BUILD_FAILURE),
    URR_MEANS(INVALID_MODULE_UNLINKED, INVALID_PROGRAM_EXECUTABLE),
    // Intel's driver says this when its compiler is not installed.
    URR_MEANS(DEPENDENCY_UNAVAILABLE, COMPILER_NOT_AVAILABLE),
};

}  // namespace

const Api& ze() {
  static const Api loaded = [] {
    const Library library("libze_loader.so.1",
                          "install the Level Zero loader and Intel's GPU compute runtime");
    Api api;
#define URR_FIND(name) api.name = library.find<decltype(api.name)>(#name);
    URR_LEVEL_ZERO_FUNCTIONS(URR_FIND)
    return api;
  }();
  return loaded;
}

void throw_status(ze_result_t status, const char* what) {
  const auto* known = std::ranges::find(meanings, status, &Meaning::status);
  const bool is_known = known != std::end(meanings);
  std::array<char, 16> number{};
  std::snprintf(number.data(), number.size(), "%#x", status);
  throw Error(is_known ? known->result : UR_RESULT_ERROR_ADAPTER_SPECIFIC,
              std::string(what) + " failed with Level Zero error " +
                  (is_known ? known->name : number.data()),
              status);
}

#define URR_DESTROY(type, name)                 \
  void Destroy::operator()(type handle) const { \
    best_effort([&] { URR_ZE(name, handle); }); \
  }
URR_DESTROY(ze_context_handle_t, zeContextDestroy)
URR_DESTROY(ze_command_list_handle_t, zeCommandListDestroy)
URR_DESTROY(ze_event_pool_handle_t, zeEventPoolDestroy)
URR_DESTROY(ze_event_handle_t, zeEventDestroy)
URR_DESTROY(ze_module_handle_t, zeModuleDestroy)
URR_DESTROY(ze_module_build_log_handle_t, zeModuleBuildLogDestroy)
URR_DESTROY(ze_kernel_handle_t, zeKernelDestroy)

}  // namespace urr::adapters::level_zero
