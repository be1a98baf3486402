#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "analysis/json.hpp"
#include "cli/commands.hpp"
#include "replay/backend.hpp"
#include "support/system.hpp"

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

/// Asks one adapter for its devices in a process of its own, as a replay would. So drivers start
/// side by side, never meet one another, and cannot take the listing down with them.
class Probe {
 public:
  /// With no backend it asks the system's adapters.
  explicit Probe(std::optional<std::uint32_t> backend)
      : backend_(backend), answer_(memfd_create("urr-devices", MFD_CLOEXEC)), child_(fork()) {
    if (child_ == 0) answer();
    if (!answer_ || child_ < 0) throw Error("cannot start a process: {}", last_error());
  }

  std::string adapter() const {
    return backend_ ? format("builtin {}", schema::backend_name(*backend_)) : "system";
  }
  Json backend() const { return backend_ ? Json(schema::backend_name(*backend_)) : Json(); }

  /// A list of devices, or a text that says why there is none.
  Json wait() const {
    int status = 0;
    waitpid(child_, &status, 0);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
      return format("its driver gave no answer in {} s; check the driver's installation", patience);
    }
    std::string text(std::max<off_t>(lseek(answer_.get(), 0, SEEK_END), 0), '\0');
    const bool is_read = pread(answer_.get(), text.data(), text.size(), 0) > 0;
    if (status == 0 && is_read) return Json::parse(text);
    return format("its driver {}; check the driver's installation", describe_end(status));
  }

 private:
  static constexpr unsigned patience = 60;

  [[noreturn]] void answer() const {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    alarm(patience);
    // What drivers print must not mix with the list.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    Json found;
    try {
      found = list_devices(backend_ ? replay::open_builtin(*backend_) : replay::open_system());
    } catch (const std::exception& error) {
      found = error.what();
    }
    const std::string text = analysis::to_text(found);
    _exit(write_all(answer_.get(), std::as_bytes(std::span(text))) ? 0 : 1);
  }

  std::optional<std::uint32_t> backend_;
  Descriptor answer_;
  pid_t child_;
};

int devices(const DevicesArguments& arguments) {
  std::signal(SIGCHLD, SIG_DFL);
  std::vector<Probe> probes;
  probes.emplace_back(std::nullopt);
  for (const auto& backend : replay::builtin_backends) probes.emplace_back(backend.id);

  Json list = Json::array();
  Json absent = Json::array();
  for (const Probe& probe : probes) {
    if (const Json found = probe.wait(); found.is_array()) {
      list.insert(list.end(), found.begin(), found.end());
    } else {
      absent.push_back(
          {{"adapter", probe.adapter()}, {"backend", probe.backend()}, {"reason", found}});
    }
  }
  if (arguments.json) {
    std::puts(analysis::to_text({{"devices", list}, {"absent", absent}}, 2).c_str());
    return 0;
  }

  const auto text = [](const Json& item, const char* key) { return item.value(key, ""); };
  for (const Json& device : list) {
    print("{:<13} {:<8} {:<4} {} [{} {}]", text(device, "selector"), text(device, "adapter"),
          text(device, "type"), text(device, "name"), text(device, "platform"),
          text(device, "driver"));
  }
  std::fflush(stdout);
  for (const Json& each : absent) {
    tell(
        format("the {} adapter offers no device: {}", text(each, "adapter"), text(each, "reason")));
  }
  return 0;
}

}  // namespace

void declare_devices(Command& command) {
  command.flag("--json", command.runs(devices).json, "Print the list as JSON");
  command.footer("Pass a selector from the first column to \"urr replay --device\".");
}

}  // namespace urr::cli
