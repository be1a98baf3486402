#include "analysis/json.hpp"
#include "cli/commands.hpp"
#include "replay/backend.hpp"
#include "support/system.hpp"

namespace urr::cli {
namespace {

std::string_view type_name(std::uint32_t type) {
  if (type == ur::device_type::cpu) return "cpu";
  return type == ur::device_type::gpu ? "gpu" : "other";
}

}  // namespace

int devices(bool json) {
  analysis::Json list = analysis::Json::array();
  const replay::Backend backend = replay::open_system();
  for (const replay::Device& device : backend.devices) {
    list.push_back({{"selector", device.selector()},
                    {"adapter", backend.adapter},
                    {"backend", schema::backend_name(device.about.backend)},
                    {"type", type_name(device.type)},
                    {"name", device.about.name},
                    {"platform", device.about.platform},
                    {"driver", device.about.driver}});
    if (json) continue;
    print("{:<13} {:<8} {:<4} {} [{} {}]", device.selector(), backend.adapter,
          type_name(device.type), device.about.name, device.about.platform, device.about.driver);
  }
  if (json) std::puts(analysis::to_text({{"devices", list}}, 2).c_str());
  if (list.empty()) {
    tell(format("{} finds no device; install a driver, or name one in OCL_ICD_VENDORS",
                backend.library));
  }
  return 0;
}

}  // namespace urr::cli
