#include "cli/devices.hpp"

#include "cli/commands.hpp"
#include "cli/probe.hpp"
#include "replay/backend.hpp"

namespace urr::cli {
namespace {

using analysis::Json;

std::string_view type_name(std::uint32_t type) {
  if (type == ur::device_type::cpu) return "cpu";
  return type == ur::device_type::gpu ? "gpu" : "other";
}

struct DevicesArguments {
  bool json = false;
};

Json list_devices(const replay::Backend& backend) {
  if (backend.devices.empty()) {
    throw Unsupported("{} finds none; install a driver, or name one in OCL_ICD_VENDORS",
                      backend.library);
  }
  Json list = Json::array();
  for (const replay::Device& device : backend.devices) {
    list.push_back({{"selector", device.selector()},
                    {"adapter", backend.adapter},
                    {"backend", schema::backend_name(device.about.backend)},
                    {"type", type_name(device.type)},
                    {"name", device.about.name},
                    {"platform", device.about.platform},
                    {"driver", device.about.driver}});
  }
  return list;
}

int devices(const DevicesArguments& arguments) {
  const Json found = find_devices();
  if (arguments.json) {
    std::puts(analysis::to_text(found, 2).c_str());
    return 0;
  }

  const auto text = [](const Json& item, const char* key) { return item.value(key, ""); };
  for (const Json& device : found["devices"]) {
    print("{:<13} {:<8} {:<4} {} [{} {}]", text(device, "selector"), text(device, "adapter"),
          text(device, "type"), text(device, "name"), text(device, "platform"),
          text(device, "driver"));
  }
  std::fflush(stdout);
  for (const Json& each : found["absent"]) {
    tell(
        format("the {} adapter offers no device: {}", text(each, "adapter"), text(each, "reason")));
  }
  return 0;
}

}  // namespace

Json find_devices() {
  struct Question {
    std::string adapter;
    Json backend;
    Probe probe;
  };
  std::vector<Question> questions;
  questions.emplace_back("system", Json(),
                         Probe("its driver", [] { return list_devices(replay::open_system()); }));
  for (const auto& backend : replay::builtin_backends) {
    const std::string name = schema::backend_name(backend.id);
    questions.emplace_back("builtin " + name, name, Probe("its driver", [&] {
                             return list_devices(replay::open_builtin(backend.id));
                           }));
  }

  Json list = Json::array();
  Json absent = Json::array();
  for (const auto& [adapter, backend, probe] : questions) {
    if (const auto [found, failure] = probe.wait(); found.is_array()) {
      list.insert(list.end(), found.begin(), found.end());
    } else {
      absent.push_back({{"adapter", adapter}, {"backend", backend}, {"reason", failure}});
    }
  }
  return {{"devices", list}, {"absent", absent}};
}

void declare_devices(Command& command) {
  command.flag("--json", command.runs(devices).json, "Print the list as JSON");
  command.footer("Pass a selector from the first column to \"urr replay --device\".");
}

}  // namespace urr::cli
