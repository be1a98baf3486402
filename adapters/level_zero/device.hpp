// Drivers, devices and sub-devices.
#pragma once

#include <optional>
#include <string>

#include "adapters/level_zero/clock.hpp"

namespace urr::adapters::level_zero {

/// One driver.
class Platform : public backend::Platform {
 public:
  explicit Platform(ze_driver_handle_t driver);

  std::unique_ptr<backend::Context> create_context(
      std::span<backend::Device* const> members) override;

  bool has(const std::string& extension) const;

  ze_driver_handle_t id;
  ze_api_version_t api_version = ZE_API_VERSION_1_0;
  std::string driver_version;
};

class Device : public backend::Device {
 public:
  Device(const Platform& owner, ze_device_handle_t device);

  bool describe(ur_device_info_t property, const Answer& answer) override;
  backend::Clocks read_clocks() override { return clock->read(); }
  std::vector<std::unique_ptr<backend::Device>> partition(
      std::span<const ur_device_partition_property_t> how) override;

  const Platform& platform;
  ze_device_handle_t id;
  /// Shared with commands, which may outlast a sub-device's handle.
  std::shared_ptr<Clock> clock;

  ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, nullptr,
                                    ZE_DEVICE_TYPE_GPU};
  ze_device_compute_properties_t compute{ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
  ze_device_module_properties_t modules{ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES};
  /// The first group of engines that runs kernels, and what it fills with.
  std::optional<std::uint32_t> queue_group;
  std::size_t max_pattern = 1;

 private:
  std::vector<ze_device_handle_t> sub_devices() const;
  std::uint64_t memory_size() const;
  std::string extensions() const;

  ze_device_memory_access_properties_t access_{ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES};
};

}  // namespace urr::adapters::level_zero
