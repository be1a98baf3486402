// Opens an adapter the way the replayer does: with no UR loader.
#pragma once

#include <dlfcn.h>
#include <ur_api.h>

#include <stdexcept>
#include <string>

#include "adapters/core/extensions.hpp"

namespace urr::adapters::testing {

/// Has a member for each UR function, under the function's name.
struct Adapter {
  explicit Adapter(const std::string& path) : library(dlopen(path.c_str(), RTLD_NOW)) {
    if (!library) throw std::runtime_error(dlerror());
    get_function = reinterpret_cast<GetFunction>(dlsym(library, "urrGetFunction"));
// NOLINTNEXTLINE(bugprone-reserved-identifier): the list is written in terms of this name.
#define _UR_API(name) name = find<decltype(name)>(#name);
#include <ur_api_funcs.def>
#undef _UR_API
    urLoaderInit(0, nullptr);
    urAdapterGet(1, &adapter, nullptr);
  }

  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(get_function(name));
  }

  std::string last_error() const {
    const char* message = "";
    std::int32_t code = 0;
    urAdapterGetLastError(adapter, &message, &code);
    return message;
  }

  /// Null if there is none.
  ur_device_handle_t first_device() const {
    ur_platform_handle_t platform = nullptr;
    ur_device_handle_t device = nullptr;
    urPlatformGet(adapter, 1, &platform, nullptr);
    if (platform) urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, nullptr);
    return device;
  }

  std::string why_no_device() const { return find<ExplainNoDevice>("urrExplainNoDevice")(); }

  void* library;
  GetFunction get_function = nullptr;
  ur_adapter_handle_t adapter = nullptr;

// NOLINTNEXTLINE(bugprone-reserved-identifier,bugprone-macro-parentheses)
#define _UR_API(name) decltype(&::name) name = nullptr;
#include <ur_api_funcs.def>
#undef _UR_API
};

}  // namespace urr::adapters::testing
