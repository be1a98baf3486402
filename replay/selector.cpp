#include "replay/selector.hpp"

#include <cctype>
#include <charconv>

#include "schema/api.hpp"
#include "support/error.hpp"

namespace urr::replay {
namespace {

std::optional<std::uint32_t> number_in(std::string_view text) {
  std::uint32_t value = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(std::to_address(text.begin()), end, value);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

}  // namespace

Selector Selector::parse(const std::string& text) {
  const auto invalid = [&](std::string_view why) {
    return Error("\"{}\" is not a device selector: {}; see \"urr devices\"", text, why);
  };
  std::string lower;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) lower += static_cast<char>(std::tolower(letter));
  }
  const std::size_t colon = lower.find(':');
  const std::string backend = lower.substr(0, colon);
  std::string device = colon == std::string::npos ? "*" : lower.substr(colon + 1);

  Selector selector{lower};
  for (const auto& known : schema::api.enums[static_cast<int>(schema::Enum::backend)]) {
    if (known.value != ur::backend::unknown && schema::backend_name(known.value) == backend) {
      selector.backend = known.value;
    }
  }
  if (!selector.backend && backend != "*") {
    throw invalid("it must start with a backend, such as opencl, level_zero, cuda or hip");
  }
  if (const std::size_t dot = device.find('.'); dot != std::string::npos) {
    selector.sub_device = number_in(std::string_view(device).substr(dot + 1));
    if (!selector.sub_device) throw invalid("a sub-device's number must follow the dot");
    device.resize(dot);
  }
  if (device == "cpu") selector.type = ur::device_type::cpu;
  if (device == "gpu") selector.type = ur::device_type::gpu;
  if (device == "fpga") selector.type = ur::device_type::fpga;
  selector.index = number_in(device);
  if (!selector.type && !selector.index && device != "*") {
    throw invalid("a number, cpu, gpu or * must follow the colon");
  }
  return selector;
}

}  // namespace urr::replay
