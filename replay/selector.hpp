#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace urr::replay {

/// A device as ONEAPI_DEVICE_SELECTOR names it: "opencl:0", "cuda:gpu", "*:cpu", "opencl:0.1".
struct Selector {
  std::string text;
  /// Unset parts match anything.
  std::optional<std::uint32_t> backend;
  std::optional<std::uint32_t> type;
  std::optional<std::uint32_t> index;
  std::optional<std::uint32_t> sub_device;

  /// Throws Error if the text is no selector.
  static Selector parse(const std::string& text);
};

}  // namespace urr::replay
