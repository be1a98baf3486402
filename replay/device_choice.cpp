#include "replay/device_choice.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "support/text.hpp"

namespace urr::replay {
namespace {

using namespace schema;

/// As SYCL splits a device, or else into its compute units.
std::vector<Handle> sub_devices_of(const runtime::Runtime& runtime, Handle device) {
  for (const auto way : {ur::device_partition::by_affinity_domain, ur::device_partition::equally}) {
    NativeStruct property(runtime.release(), Struct::device_partition_property,
                          {{Field::type, way}});
    property.set(way == ur::device_partition::equally
                     ? Argument(Field::equally, 1)
                     : Argument(Field::affinity_domain,
                                ur::device_affinity_domain_flag::next_partitionable));
    const NativeStruct properties(runtime.release(), Struct::device_partition_properties,
                                  {{Field::pProperties, property.data()}, {Field::PropCount, 1}});
    auto parts = runtime.list(Function::urDevicePartition,
                              {{Field::hDevice, device}, {Field::pProperties, properties.data()}},
                              Field::NumDevices, Field::phSubDevices, Field::pNumDevicesRet);
    if (!parts.empty()) return parts;
  }
  return {};
}

/// How like a recorded device a live one is. Greater is better.
struct Likeness {
  bool is_preferred = false;
  bool same_name = false;
  bool same_backend = false;

  auto operator<=>(const Likeness&) const = default;
};

/// The backend whose translating adapter the program ran on, or null.
const BuiltinBackend* translator_of(const fb::Device* recorded) {
  const std::string platform = trace::text_of(recorded->platform());
  const auto* found =
      std::ranges::find(builtin_backends, platform, &BuiltinBackend::translating_platform);
  return platform.empty() || found == builtin_backends.end() ? nullptr : found;
}

bool is_recorded_backend(std::uint32_t backend, const fb::Device* recorded) {
  if (recorded == nullptr) return true;
  const BuiltinBackend* translator = translator_of(recorded);
  return backend == recorded->backend() || (translator != nullptr && backend == translator->id);
}

Likeness likeness(const Device& device, const fb::Device* recorded) {
  if (recorded == nullptr) return {device.is_preferred, true, true};
  const bool same_backend = is_recorded_backend(device.about.backend, recorded);
  return {device.is_preferred,
          same_backend && trace::text_of(recorded->name()) == device.about.name, same_backend};
}

class Chooser {
 public:
  explicit Chooser(const Backend& backend) : backend_(&backend) {}

  Device select(const Selector& selector) {
    const auto found = std::ranges::find_if(
        backend_->devices, [&](const Device& device) { return device.matches(selector); });
    if (found == backend_->devices.end()) throw absent(format("no device {}", selector.text));
    Device device = *found;
    if (!selector.sub_device) return device;
    auto& parts = sub_devices_[device.handle];
    if (parts.empty()) parts = sub_devices_of(*backend_->runtime, device.handle);
    if (*selector.sub_device >= parts.size()) {
      throw Unsupported("has no device {}, as {} has {}", selector.text, device.selector(),
                        counted(parts.size(), "sub-device"));
    }
    device.handle = parts[*selector.sub_device];
    return device;
  }

  /// The device most like the recorded one, and among equals the least used.
  Device closest_to(const fb::Device* recorded) {
    if (backend_->devices.empty()) throw absent("no device");
    const auto rank = [&](const Device& device) {
      const Likeness like = likeness(device, recorded);
      return std::pair(like, like.same_name ? -uses_[device.handle] : 0);
    };
    const Device& best = *std::ranges::max_element(backend_->devices, {}, rank);
    if (recorded != nullptr && recorded->parent() == 0) ++uses_[best.handle];
    return best;
  }

 private:
  Unsupported absent(const std::string& what) const {
    std::string present;
    for (const Device& device : backend_->devices) {
      present +=
          format("{}{} ({})", present.empty() ? "" : ", ", device.selector(), device.about.name);
    }
    return Unsupported("offers {}{}", what, present.empty() ? "" : ", only " + present);
  }

  const Backend* backend_;
  std::map<Handle, std::vector<Handle>> sub_devices_;
  std::map<Handle, int> uses_;
};

/// An adapter that may serve, and what messages call it.
struct Candidate {
  std::string name;
  std::function<Backend()> open;
  /// None of its devices can be more like the recorded one.
  Likeness at_best{true, true, true};
};

/// Whether the system's other adapters can stay unloaded. If it then has no device, a builtin
/// adapter of any backend may still serve.
bool wants_only_opencl(const Options& options, const fb::Device* recorded) {
  if (std::getenv("ONEAPI_DEVICE_SELECTOR") || std::getenv("UR_ADAPTERS_FORCE_LOAD")) return false;
  if (options.devices.empty()) {
    return options.adapter.empty() && recorded != nullptr &&
           recorded->backend() == ur::backend::opencl && translator_of(recorded) == nullptr;
  }
  return std::ranges::all_of(
      options.devices, [](const Selector& each) { return each.backend == ur::backend::opencl; });
}

/// The UR loader starts every adapter's driver, unless this variable rules the backend out.
Backend open_system_for_opencl() {
  struct Filter {
    Filter() { setenv("ONEAPI_DEVICE_SELECTOR", "opencl:*", 1); }
    ~Filter() { unsetenv("ONEAPI_DEVICE_SELECTOR"); }
  } const filter;
  return open_system();
}

/// The best first.
std::vector<Candidate> candidates_for(const Options& options, const fb::Device* recorded) {
  std::vector<Candidate> candidates;
  if (options.adapter != "builtin") {
    const std::string path = options.adapter == "system" ? "" : options.adapter;
    candidates.push_back({path.empty() ? "system" : path, [path] { return open_system(path); }});
    if (path.empty() && wants_only_opencl(options, recorded)) {
      candidates.back().open = open_system_for_opencl;
    }
    if (!options.adapter.empty()) return candidates;
  }
  for (const BuiltinBackend& builtin : builtin_backends) {
    const std::uint32_t id = builtin.id;
    if (!options.devices.empty() && options.devices.front().backend.value_or(id) != id) continue;
    const bool is_same = is_recorded_backend(id, recorded);
    candidates.push_back({format("builtin {}", backend_name(id)),
                          [id] { return open_builtin(id); },
                          {may_be_preferred(id), is_same, is_same}});
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::at_best);
  if (candidates.empty()) {
    throw Unsupported("urr has no builtin adapter for {}; try --adapter system",
                      options.devices.front().text);
  }
  return candidates;
}

/// oneAPI's CUDA and HIP adapters take neither SPIR-V nor what urr has translated it to.
void check_system_loads_kernels(const trace::Summary& summary, const Device& device) {
  const auto* builtin =
      std::ranges::find(builtin_backends, device.about.backend, &BuiltinBackend::id);
  if (builtin == builtin_backends.end() || builtin->translating_platform.empty()) return;
  if (summary.function_calls[static_cast<int>(Function::urProgramCreateWithIL)] != 0 ||
      std::ranges::any_of(summary.devices(), translator_of)) {
    throw Unsupported("cannot load this trace's kernels on {}", device.selector());
  }
}

Backend open_candidate(const Candidate& candidate) try {
  return candidate.open();
} catch (const Unsupported& error) {
  throw Unsupported("offers no device: {}", error.what());
}

/// Throws Unsupported with the rest of a sentence that starts with the adapter's name.
DeviceChoice choose_from(const Candidate& candidate, const trace::Summary& summary,
                         const Options& options) {
  DeviceChoice choice{open_candidate(candidate)};
  Chooser chooser(choice.backend);
  const auto recorded = summary.devices();
  for (std::size_t index = 0; index < std::max<std::size_t>(recorded.size(), 1); ++index) {
    choice.devices.push_back(
        options.devices.empty()
            ? chooser.closest_to(recorded.empty() ? nullptr : recorded[index])
            : chooser.select(options.devices[options.devices.size() == 1 ? 0 : index]));
    if (options.adapter.empty() && choice.backend.adapter == "system") {
      check_system_loads_kernels(summary, choice.devices.back());
    }
  }
  choice.fallback = choice.devices.front();
  choice.repeats_partitions = options.devices.size() <= 1;
  return choice;
}

}  // namespace

void check_selectors(const trace::Summary& summary, const Options& options) {
  const std::size_t recorded = summary.devices().size();
  if (options.devices.size() > 1 && options.devices.size() != recorded) {
    throw Error(
        "--device is given {} times, but the trace uses {}; give it once for all, or once "
        "for each in the order of \"urr info\"",
        options.devices.size(), counted(recorded, "device"));
  }
}

DeviceChoice choose_devices(const trace::Summary& summary, const Options& options) {
  const auto recorded = summary.devices();
  const fb::Device* first = recorded.empty() ? nullptr : recorded.front();
  const auto rank = [&](const DeviceChoice& choice) { return likeness(choice.fallback, first); };
  std::optional<DeviceChoice> best;
  std::string reasons;
  for (const Candidate& candidate : candidates_for(options, first)) {
    // Opening an adapter starts its drivers, so that waits until there is something to gain.
    if (best && (!options.devices.empty() || rank(*best) >= candidate.at_best)) break;
    try {
      DeviceChoice choice = choose_from(candidate, summary, options);
      if (!best || rank(choice) > rank(*best)) best = std::move(choice);
    } catch (const Unsupported& error) {
      reasons += format("the {} adapter {}; ", candidate.name, error.what());
    }
  }
  if (!best) {
    const std::string wanted =
        options.devices.empty() ? "" : format("cannot replay on {}: ", options.devices[0].text);
    throw Unsupported("{}{}see \"urr devices\"", wanted, reasons);
  }
  let_preloaded_library_interpose(best->backend);
  return std::move(*best);
}

}  // namespace urr::replay
