#pragma once

#include "runtime/runtime.hpp"

namespace urr::runtime {

struct DeviceDescription {
  std::uint32_t backend = ur::backend::unknown;
  std::string name;
  std::string platform;
  std::string driver;
};

inline DeviceDescription describe_device(const Runtime& runtime, Handle device) {
  const auto text = [&](std::uint32_t property) {
    return runtime.query_text(Function::urDeviceGetInfo,
                              {{Field::hDevice, device}, {Field::propName, property}});
  };
  const Handle platform =
      runtime
          .query<Handle>(Function::urDeviceGetInfo,
                         {{Field::hDevice, device}, {Field::propName, ur::device_info::platform}})
          .value_or(0);
  DeviceDescription about{.name = text(ur::device_info::name),
                          .driver = text(ur::device_info::driver_version)};
  if (platform == 0) return about;
  about.platform = runtime.query_text(
      Function::urPlatformGetInfo,
      {{Field::hPlatform, platform}, {Field::propName, ur::platform_info::name}});
  about.backend = runtime
                      .query<std::uint32_t>(Function::urPlatformGetInfo,
                                            {{Field::hPlatform, platform},
                                             {Field::propName, ur::platform_info::backend}})
                      .value_or(ur::backend::unknown);
  return about;
}

}  // namespace urr::runtime
