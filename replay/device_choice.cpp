#include "replay/device_choice.hpp"

#include <algorithm>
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
      throw Unsupported("there is no device {}: {} has {}", selector.text, device.selector(),
                        counted(parts.size(), "sub-device"));
    }
    device.handle = parts[*selector.sub_device];
    return device;
  }

  /// The device most like the recorded one, and among equals the least used.
  Device closest_to(const fb::Device* recorded) {
    if (backend_->devices.empty()) throw absent("no device");
    const auto likeness = [&](const Device& device) {
      const bool same_backend = recorded != nullptr && recorded->backend() == device.about.backend;
      const bool same_name = same_backend && trace::text_of(recorded->name()) == device.about.name;
      return std::tuple(device.is_preferred, same_name, same_backend,
                        same_name ? -uses_[device.handle] : 0);
    };
    const Device& best = *std::ranges::max_element(backend_->devices, {}, likeness);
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
    return Unsupported("the {} adapter offers {}{}; see \"urr devices\"", backend_->adapter, what,
                       present.empty() ? "" : ", only " + present);
  }

  const Backend* backend_;
  std::map<Handle, std::vector<Handle>> sub_devices_;
  std::map<Handle, int> uses_;
};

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
  if (options.adapter == "builtin")
    throw Unsupported("this urr was built without its own adapters");
  DeviceChoice choice{open_system(options.adapter == "system" ? "" : options.adapter)};
  Chooser chooser(choice.backend);
  const auto recorded = summary.devices();
  for (std::size_t index = 0; index < std::max<std::size_t>(recorded.size(), 1); ++index) {
    choice.devices.push_back(
        options.devices.empty()
            ? chooser.closest_to(recorded.empty() ? nullptr : recorded[index])
            : chooser.select(options.devices[options.devices.size() == 1 ? 0 : index]));
  }
  choice.fallback = choice.devices.front();
  choice.repeats_partitions = options.devices.size() <= 1;
  return choice;
}

}  // namespace urr::replay
