#include "replay/backend.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>

#include "schema/releases.hpp"
#include "support/error.hpp"
#include "support/system.hpp"

namespace urr::replay {
namespace {

using namespace schema;

void* open_loader() {
  constexpr int mode = RTLD_NOW | RTLD_GLOBAL;
  if (void* loader = dlopen(runtime::loader_soname, mode)) return loader;
  throw Unsupported("cannot load the UR loader ({}); add a oneAPI runtime to LD_LIBRARY_PATH",
                    dlerror());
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

/// With no loader to read ONEAPI_DEVICE_SELECTOR, such as "opencl:0,1;!cuda:*", urr reads it.
/// `covers` takes each selector in it, and whether that one discards.
template <typename Covers>
bool is_in_environment_selector(const Covers& covers) try {
  const char* variable = std::getenv("ONEAPI_DEVICE_SELECTOR");
  if (variable == nullptr) return true;
  bool any_admits = false;
  bool is_admitted = false;
  std::istringstream terms(variable);
  for (std::string term; std::getline(terms, term, ';');) {
    const bool discards = term.starts_with('!');
    if (discards) term.erase(0, 1);
    any_admits = any_admits || !discards;
    const std::string backend = term.substr(0, term.find(':') + 1);
    std::istringstream items(term.substr(backend.size()));
    for (std::string item; std::getline(items, item, ',');) {
      if (!covers(Selector::parse(backend + item.substr(0, item.find('.'))), discards)) continue;
      if (discards) return false;
      is_admitted = true;
    }
  }
  return is_admitted || !any_admits;
} catch (const Error&) {
  // The variable only ranks devices, so one that urr cannot read does no harm.
  return false;
}

template <typename Extension>
void find_extension(Extension& extension, adapters::GetFunction get, const char* name) {
  extension = reinterpret_cast<Extension>(get(name));
}

}  // namespace

std::string Device::selector() const {
  return format("{}:{}", backend_name(about.backend), index);
}

bool Device::matches(const Selector& wanted) const {
  return wanted.backend.value_or(about.backend) == about.backend &&
         wanted.type.value_or(type) == type && wanted.index.value_or(index) == index;
}

bool may_be_preferred(std::uint32_t backend) {
  return is_in_environment_selector([=](const Selector& selector, bool discards) {
    const bool spares_some = discards && (selector.type || selector.index);
    return selector.backend.value_or(backend) == backend && !spares_some;
  });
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
  if (const Result result = runtime->call(Function::urLoaderInit, {});
      result != ur::result::success) {
    throw Unsupported("the UR loader does not start: {}", result_name(result));
  }
  return {adapter_path.empty() ? "system" : adapter_path, runtime::library_path(loader), runtime,
          list_devices(*runtime)};
}

Backend open_builtin(std::uint32_t backend) {
  const std::string path =
      installed_file(format("lib/urr/libur_adapter_urr_{}.so", backend_name(backend)));
  if (access(path.c_str(), F_OK) != 0) {
    throw Unsupported("{} is missing; copy it there, or build urr with that backend's headers",
                      path);
  }
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* getter = library != nullptr ? dlsym(library, "urrGetFunction") : nullptr;
  if (getter == nullptr) throw Unsupported("cannot load {}", dlerror());

  const auto get = reinterpret_cast<adapters::GetFunction>(getter);
  const auto runtime = std::make_shared<const runtime::Runtime>(builtin_release(), get);
  Backend opened{"builtin", path, runtime, list_devices(*runtime), get};
  if (opened.devices.empty()) {
    throw Unsupported("{}",
                      reinterpret_cast<adapters::ExplainNoDevice>(get("urrExplainNoDevice"))());
  }
  for (Device& device : opened.devices) {
    device.is_preferred = is_in_environment_selector(
        [&](const Selector& selector, bool /*discards*/) { return device.matches(selector); });
  }
  Extensions& extensions = opened.extensions;
  find_extension(extensions.set_sub_group_size, get, "urrProgramSetSubGroupSize");
  find_extension(extensions.offer_translation, get, "urrOfferTranslation");
  find_extension(extensions.reserve_addresses, get, "urrReserveAddresses");
  find_extension(extensions.place_next_allocation, get, "urrPlaceNextAllocation");
  return opened;
}

void let_preloaded_library_interpose(Backend& backend) {
  using Interpose = void* (*)(const char* name, void* function);
  const auto interpose = reinterpret_cast<Interpose>(dlsym(RTLD_DEFAULT, "urrInterpose"));
  if (interpose == nullptr || backend.get_function == nullptr) return;
  backend.runtime =
      std::make_shared<const runtime::Runtime>(builtin_release(), [&](const char* name) -> void* {
        void* function = backend.get_function(name);
        return function != nullptr ? interpose(name, function) : nullptr;
      });
}

std::string last_adapter_error(const runtime::Runtime& runtime, Handle adapter) {
  const char* message = nullptr;
  std::int32_t code = 0;
  runtime.call(Function::urAdapterGetLastError,
               {{Field::hAdapter, adapter}, {Field::ppMessage, &message}, {Field::pError, &code}});
  return message != nullptr ? message : "";
}

}  // namespace urr::replay
