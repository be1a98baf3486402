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

void add_devices(const replay::Backend& backend, analysis::Json& list, bool json) {
  if (backend.devices.empty()) {
    throw Unsupported("{} finds none; install a driver, or name one in OCL_ICD_VENDORS",
                      backend.library);
  }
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
}

struct DevicesArguments {
  bool json = false;
};

int devices(const DevicesArguments& arguments) {
  const bool json = arguments.json;
  analysis::Json list = analysis::Json::array();
  analysis::Json absent = analysis::Json::array();
  const auto ask = [&](const std::string& adapter, const auto& open) {
    try {
      add_devices(open(), list, json);
    } catch (const Unsupported& error) {
      absent.push_back({{"adapter", adapter}, {"reason", error.what()}});
      std::fflush(stdout);
      if (!json) tell(format("the {} adapter offers no device: {}", adapter, error.what()));
    }
  };
  ask("system", [] { return replay::open_system(); });
  for (const std::uint32_t backend : replay::builtin_backends) {
    ask(format("builtin {}", schema::backend_name(backend)),
        [=] { return replay::open_builtin(backend); });
  }
  if (json) std::puts(analysis::to_text({{"devices", list}, {"absent", absent}}, 2).c_str());
  return 0;
}

}  // namespace

void declare_devices(Command& command) {
  command.flag("--json", command.runs(devices).json, "Print the list as JSON");
  command.footer("Pass a selector from the first column to \"urr replay --device\".");
}

}  // namespace urr::cli
