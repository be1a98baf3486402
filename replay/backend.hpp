// Loading a UR implementation, and listing its devices. What is loaded stays loaded.
#pragma once

#include <memory>

#include "adapters/core/extensions.hpp"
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

/// What urr's own adapters offer beyond UR. All are null for any other.
struct Extensions {
  adapters::ProgramSetSubGroupSize set_sub_group_size = nullptr;
  adapters::OfferTranslation offer_translation = nullptr;
  adapters::ReserveAddresses reserve_addresses = nullptr;
  adapters::PlaceNextAllocation place_next_allocation = nullptr;
};

struct Backend {
  /// "system", "builtin", or the path that was asked for.
  std::string adapter;
  std::string library;
  std::shared_ptr<const runtime::Runtime> runtime;
  std::vector<Device> devices;
  adapters::GetFunction get_function = nullptr;
  Extensions extensions;
};

/// Opens the UR loader that the environment names, or else the one that urr was built beside.
/// With a path, the loader uses that adapter alone. Throws Unsupported.
Backend open_system(const std::string& adapter_path = {});

/// A backend that urr has an adapter for.
struct BuiltinBackend {
  /// A ur_backend_t.
  std::uint32_t id;
  /// Set where the driver takes no SPIR-V, so that the adapter translates it. Under the UR loader
  /// such an adapter calls itself OpenCL, and a trace knows it only by this platform name.
  std::string_view translating_platform;
};

inline constexpr std::array<BuiltinBackend, 4> builtin_backends{{{ur::backend::opencl},
                                                                 {ur::backend::level_zero},
                                                                 {ur::backend::cuda, "urr on CUDA"},
                                                                 {ur::backend::hip, "urr on HIP"}}};

/// Whether ONEAPI_DEVICE_SELECTOR could include a device of this backend. Loads nothing.
bool may_be_preferred(std::uint32_t backend);

/// Opens one of urr's own adapters, with no UR loader. Throws Unsupported, with the reason, if it
/// is missing or finds no device.
Backend open_builtin(std::uint32_t backend);

/// A builtin adapter's functions are not exported, so LD_PRELOAD cannot get between it and replay.
/// Instead a preloaded library may export `void* urrInterpose(const char* name, void* function)`,
/// which returns what to call in place of each. Call this for one backend only.
void let_preloaded_library_interpose(Backend& backend);

/// What an adapter says about its last failure on this thread, or nothing.
std::string last_adapter_error(const runtime::Runtime& runtime, Handle adapter);

}  // namespace urr::replay
