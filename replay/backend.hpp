// Loading a UR implementation, and listing its devices. What is loaded stays loaded.
#pragma once

#include <memory>

#include "replay/selector.hpp"
#include "runtime/device_description.hpp"

namespace urr::replay {

struct Device {
  Handle handle = 0;
  Handle adapter = 0;
  runtime::DeviceDescription about;
  std::uint32_t type = 0;
  /// Counts the devices of its backend.
  std::uint32_t index = 0;
  /// Whether ONEAPI_DEVICE_SELECTOR, if it is set, includes it.
  bool is_preferred = true;

  std::string selector() const;
  bool matches(const Selector& wanted) const;
};

struct Backend {
  /// "system", "builtin", or the path that was asked for.
  std::string adapter;
  std::string library;
  std::shared_ptr<const runtime::Runtime> runtime;
  std::vector<Device> devices;
};

/// Opens the UR loader that the environment names, or else the one that urr was built beside.
/// With a path, the loader uses that adapter alone. Throws Unsupported.
Backend open_system(const std::string& adapter_path = {});

/// What an adapter says about its last failure on this thread, or nothing.
std::string last_adapter_error(const runtime::Runtime& runtime, Handle adapter);

}  // namespace urr::replay
