// The adapter, its platforms and their devices.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "adapters/core/backend.hpp"
#include "adapters/core/object.hpp"

namespace urr::adapters {

class Platform;

class Device : public Handle<Device, ur_device_handle_t> {
 public:
  Device(Platform& owner, std::unique_ptr<backend::Device> device, Device* parent_device = nullptr)
      : platform(owner), parent(parent_device), driver(std::move(device)) {}

  void describe(ur_device_info_t property, const Answer& answer);

  /// For a property that is an enumeration, flags, a count or a truth.
  std::uint32_t number(ur_device_info_t property) {
    std::uint32_t value = 0;
    describe(property, Answer(sizeof value, &value, nullptr));
    return value;
  }

  std::vector<std::uint32_t> sub_group_sizes();

  /// The item of a list that is for this device, or else for the nearest device that it is a part
  /// of. Returns null if there is none.
  template <class List, class DeviceOf>
  auto* find_in(List& list, DeviceOf device_of) const {
    auto found = list.end();
    for (const Device* each = this; each && found == list.end(); each = each->parent.get()) {
      found = std::ranges::find(list, each, device_of);
    }
    return found == list.end() ? nullptr : &*found;
  }

  Platform& platform;
  const Ref<Device> parent;
  const std::unique_ptr<backend::Device> driver;
  /// How a sub-device was made.
  std::vector<ur_device_partition_property_t> partition;
};

inline std::vector<ur_device_handle_t> handles_of(const std::vector<Ref<Device>>& devices) {
  std::vector<ur_device_handle_t> handles;
  handles.reserve(devices.size());
  for (const auto& device : devices) handles.push_back(device->handle());
  return handles;
}

class Platform : public Handle<Platform, ur_platform_handle_t> {
 public:
  explicit Platform(std::unique_ptr<backend::Platform> platform);

  const std::unique_ptr<backend::Platform> driver;
  std::vector<Ref<Device>> devices;
};

/// There is one, and it lasts as long as the process.
class Adapter : public Handle<Adapter, ur_adapter_handle_t> {
 public:
  static Adapter& instance();

  /// The first call opens the driver.
  const std::vector<Ref<Platform>>& platforms();
  const std::string& why_no_device();

  ur_backend_t identity() const { return backend::identity(under_loader); }

  std::atomic<bool> under_loader = false;
  /// The references that callers hold.
  std::atomic<std::uint32_t> users = 0;

 private:
  std::once_flag discovered_;
  std::vector<Ref<Platform>> platforms_;
  std::string why_no_device_;
};

}  // namespace urr::adapters
