#include <dlfcn.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>

#include "adapters/translate/client.hpp"
#include "adapters/translate/process.hpp"
#include "cli/commands.hpp"
#include "cli/devices.hpp"
#include "cli/probe.hpp"
#include "replay/backend.hpp"
#include "support/page_tracker.hpp"

namespace urr::cli {
namespace {

using analysis::Json;

std::string require_file(std::string_view relative) {
  std::string path = installed_file(relative);
  if (access(path.c_str(), R_OK) != 0) throw Error("{}: {}", path, last_error());
  return path;
}

// Each of these runs in a process of its own. It returns what it found, or throws what is wrong.

std::string try_layer() {
  std::string path = require_file("lib/urr/liburr_layer.so");
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) throw Error("{}", dlerror());
  return path;
}

std::string try_runtime() {
  const replay::Backend backend = replay::open_system();
  return format("oneAPI {}, in {}", backend.runtime->release().name, backend.library);
}

std::string why_no_page_tracking() {
  utsname system{};
  uname(&system);
  if (strverscmp(system.release, "6.7") < 0) return format("Linux {} is too old", system.release);
  return "this system forbids or lacks userfaultfd or PAGEMAP_SCAN";
}

std::string try_page_tracking() {
  const Mapping memory = Mapping::anonymous(1 << 20);
  if (!PageTracker::is_wanted_for(memory.size())) throw Error("URR_PAGE_TRACKING is off");
  const Range pages{address_of(memory.data()), address_of(memory.data()) + memory.size()};
  const auto tracker = PageTracker::create();
  if (!tracker || !tracker->watch(pages)) throw Error("{}", why_no_page_tracking());
  memory.data()[0] = std::byte{1};
  if (tracker->take_written(pages) != Ranges(Range{pages.begin, pages.begin + page_size})) {
    throw Error("a write to a watched page went unseen");
  }
  return "userfaultfd sees writes; urr uses it for CPU devices";
}

std::string try_translator(const std::string& target) {
  if (std::getenv("URR_TRANSLATOR") == nullptr) require_file("bin/urr-translate");
  // clang-format off
  constexpr auto empty_kernel = std::to_array<std::uint32_t>({
      0x07230203, 0x00010000, 0, 5, 0,
      0x00020011, 4,           // OpCapability Addresses
      0x00020011, 6,           // OpCapability Kernel
      0x0003000e, 2, 2,        // OpMemoryModel Physical64 OpenCL
      0x0004000f, 6, 3, 'k',   // OpEntryPoint Kernel %3 "k"
      0x00020013, 1,           // %1 = OpTypeVoid
      0x00030021, 2, 1,        // %2 = OpTypeFunction %1
      0x00050036, 1, 3, 0, 2,  // %3 = OpFunction %1 None %2
      0x000200f8, 4,           // %4 = OpLabel
      0x000100fd,              // OpReturn
      0x00010038});            // OpFunctionEnd
  // clang-format on
  const Bytes spirv = std::as_bytes(std::span(empty_kernel));
  setenv("URR_TRANSLATION_CACHE", "off", 1);
  translate::translate({.target = target, .modules = {{.spirv = {spirv.begin(), spirv.end()}}}});
  return format("{} translates for {}", translate::find_translator().string(), target);
}

std::string try_viewer() {
  std::string path = require_file("bin/urr-view");
  const translate::ProcessResult result = translate::run_process({path, "check=1"}, {});
  if (result.status != 0) throw Error("{} does not start: {}", path, result.errors);
  if (std::getenv("DISPLAY") != nullptr || std::getenv("WAYLAND_DISPLAY") != nullptr) return path;
  return path + "; for --screenshot only, as neither DISPLAY nor WAYLAND_DISPLAY is set";
}

struct Part {
  const char* name;
  /// What is blamed for a crash.
  const char* subject;
  std::string (*test)();
  /// What is lost without it, and how to get it.
  std::string remedy;
};

std::string known_releases() {
  std::string names;
  for (const schema::Release& release : schema::api.releases) {
    names += format("{}{}", names.empty() ? "" : ", ", release.name);
  }
  return names;
}

std::vector<Part> parts() {
  const auto translator = [](const char* maker, const char* target) {
    return format(
        "To replay SPIR-V on {} GPUs, install the package urr-translator or build urr where LLVM "
        "19 is found. Or run \"urr retarget --for {}\" on a machine that has it.",
        maker, target);
  };
  return {
      {"layer", "the layer", try_layer,
       "Nothing can be recorded. Install urr again, with lib/urr beside its bin, on a file system "
       "that allows execution."},
      {"runtime", "the runtime or a driver", try_runtime,
       format("Source oneAPI's setvars.sh, or put its lib folder in LD_LIBRARY_PATH; urr knows {}. "
              "Meanwhile replay uses the builtin adapters, and a program that finds its own "
              "runtime can be recorded.",
              known_releases())},
      {"page_tracking", "the test of it", try_page_tracking,
       "Results stay right, but large host and shared USM is slower to record and replay. It needs "
       "Linux 6.7, URR_PAGE_TRACKING unset, and in a container a seccomp profile that allows "
       "userfaultfd."},
      {"translator_cuda", "the translator", [] { return try_translator("cuda:sm_80"); },
       translator("NVIDIA", "cuda:sm_NN")},
      {"translator_hip", "the translator", [] { return try_translator("hip:gfx90a"); },
       translator("AMD", "hip:gfxNNN")},
      {"viewer", "the viewer", try_viewer,
       "For \"urr view\", install the package urr-viewer, or build urr where Qt 6.5 or later is "
       "found. \"urr export --format perfetto\" needs neither."},
  };
}

Json entry(bool is_ok, const std::string& detail, const std::string& remedy) {
  return {{"ok", is_ok}, {"detail", detail}, {"remedy", is_ok ? Json() : Json(remedy)}};
}

Json examine() {
  const Progress progress("examining");
  Progress::of_step("trying each part and each driver");
  const std::vector<Part> all = parts();
  std::vector<Probe> probes;
  probes.reserve(all.size());
  for (const Part& part : all) probes.emplace_back(part.subject, part.test);

  const Json found = find_devices();
  const std::size_t count = found["devices"].size();
  Json checks;
  for (std::size_t index = 0; index < all.size(); ++index) {
    const auto [value, failure] = probes[index].wait();
    checks[all[index].name] =
        entry(failure.empty() && !value.is_null(),
              value.is_null() ? failure : value.get<std::string>(), all[index].remedy);
  }
  checks["devices"] =
      entry(count != 0, count != 0 ? format("{} found", count) : "none found",
            "Nothing can be replayed. Install a GPU's driver, or Intel's OpenCL "
            "CPU runtime or PoCL; OCL_ICD_VENDORS names their folder of ICD files.");

  Json report{{"ready", checks["layer"]["ok"] && checks["devices"]["ok"]}, {"checks", checks}};
  report.update(found);
  for (const schema::Release& release : schema::api.releases) {
    report["releases"].push_back(release.name);
  }
  return report;
}

void print_report(const Json& report) {
  const auto text = [](const Json& item, const char* key) { return item.value(key, ""); };
  const auto print_below = [](const std::string& line) { print("{:<25}{}", "", line); };
  for (const auto& [name, check] : report["checks"].items()) {
    const bool is_needed = name == "layer" || name == "devices";
    const Tone tone = check["ok"] ? Tone::good : is_needed ? Tone::bad : Tone::doubtful;
    print_toned(format("{:<16} ", name), tone, check["ok"] ? "ok" : "missing",
                format("{:<{}}{}", "", check["ok"] ? 6 : 1, text(check, "detail")));
    if (!check["ok"]) print_below(text(check, "remedy"));
  }
  for (const Json& device : report["devices"]) {
    print_below(format("{}, {} adapter: {} [{}]", text(device, "selector"), text(device, "adapter"),
                       text(device, "name"), text(device, "driver")));
  }
  for (const Json& absent : report["absent"]) {
    print_below(
        format("none on the {} adapter: {}", text(absent, "adapter"), text(absent, "reason")));
  }
  print("{:<16} {}", "releases", known_releases());
}

struct DoctorArguments {
  bool json = false;
};

int doctor(const DoctorArguments& arguments) {
  const Json report = examine();
  if (arguments.json) {
    std::puts(analysis::to_text(report, 2).c_str());
  } else {
    print_report(report);
  }
  return report["ready"] ? 0 : no_verdict;
}

}  // namespace

void declare_doctor(Command& command) {
  command.flag("--json", command.runs(doctor).json, "Print the report as one JSON object");
  command.footer(
      "Tries the recording layer, the oneAPI runtime, page tracking, the translator, the viewer "
      "and each driver, and says what to do about each that is missing.\n\n"
      "Exit status: 0 if there is a recording layer and a device; else 3.");
}

}  // namespace urr::cli
