#include "replay/backend.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "support/error.hpp"

namespace urr::replay {
namespace {

using namespace schema;

void* open_loader() {
  constexpr int mode = RTLD_NOW | RTLD_GLOBAL;
  if (void* loader = dlopen(runtime::loader_soname, mode)) return loader;
  const std::string why = dlerror();
  if (void* loader =
          dlopen(format("{}/{}", URR_RUNTIME_DIR, runtime::loader_soname).c_str(), mode)) {
    return loader;
  }
  throw Unsupported("cannot load the UR loader ({}); add a oneAPI runtime to LD_LIBRARY_PATH", why);
}

std::vector<Handle> platforms_of(const runtime::Runtime& runtime, Handle adapter) {
  // Before 2025.3, the function took a list of adapters.
  return runtime.list(
      Function::urPlatformGet,
      {{Field::hAdapter, adapter}, {Field::phAdapters, &adapter}, {Field::NumAdapters, 1}},
      Field::NumEntries, Field::phPlatforms, Field::pNumPlatforms);
}

std::vector<Handle> devices_of(const runtime::Runtime& runtime, Function function,
                               Handle platform) {
  return runtime.list(function,
                      {{Field::hPlatform, platform}, {Field::DeviceType, ur::device_type::all}},
                      Field::NumEntries, Field::phDevices, Field::pNumDevices);
}

std::vector<Device> list_devices(const runtime::Runtime& runtime) {
  if (const Result result = runtime.call(Function::urLoaderInit, {});
      result != ur::result::success) {
    throw Unsupported("the UR loader does not start: {}", result_name(result));
  }
  const bool is_filtered = std::getenv("ONEAPI_DEVICE_SELECTOR") != nullptr &&
                           runtime.has(Function::urDeviceGetSelected);
  std::vector<Device> devices;
  std::map<std::uint32_t, std::uint32_t> counts;
  for (const Handle adapter : runtime.list(Function::urAdapterGet, {}, Field::NumEntries,
                                           Field::phAdapters, Field::pNumAdapters)) {
    for (const Handle platform : platforms_of(runtime, adapter)) {
      const auto selected = is_filtered
                                ? devices_of(runtime, Function::urDeviceGetSelected, platform)
                                : std::vector<Handle>();
      for (const Handle handle : devices_of(runtime, Function::urDeviceGet, platform)) {
        Device& device = devices.emplace_back(handle, adapter, describe_device(runtime, handle));
        device.type = runtime
                          .query<std::uint32_t>(
                              Function::urDeviceGetInfo,
                              {{Field::hDevice, handle}, {Field::propName, ur::device_info::type}})
                          .value_or(0);
        device.index = counts[device.about.backend]++;
        device.is_preferred = !is_filtered || std::ranges::count(selected, handle) != 0;
      }
    }
  }
  return devices;
}

}  // namespace

std::string Device::selector() const {
  return format("{}:{}", backend_name(about.backend), index);
}

bool Device::matches(const Selector& wanted) const {
  return wanted.backend.value_or(about.backend) == about.backend &&
         wanted.type.value_or(type) == type && wanted.index.value_or(index) == index;
}

Backend open_system(const std::string& adapter_path) {
  void* loader = open_loader();
  if (!adapter_path.empty()) {
    // The loader would only warn about an adapter that it cannot open.
    if (dlopen(adapter_path.c_str(), RTLD_NOW) == nullptr) {
      throw Unsupported("cannot load the adapter {}", dlerror());
    }
    setenv("UR_ADAPTERS_FORCE_LOAD", format("\"{}\"", adapter_path).c_str(), 1);
  }
  const auto runtime =
      std::make_shared<const runtime::Runtime>(runtime::Runtime::from_loader(loader, RTLD_DEFAULT));
  return {adapter_path.empty() ? "system" : adapter_path, runtime::library_path(loader), runtime,
          list_devices(*runtime)};
}

std::string last_adapter_error(const runtime::Runtime& runtime, Handle adapter) {
  const char* message = nullptr;
  std::int32_t code = 0;
  runtime.call(Function::urAdapterGetLastError,
               {{Field::hAdapter, adapter}, {Field::ppMessage, &message}, {Field::pError, &code}});
  return message != nullptr ? message : "";
}

}  // namespace urr::replay
