#include "replay/replay.hpp"

#include <unistd.h>

#include <filesystem>

#include "analysis/json.hpp"
#include "cli/commands.hpp"

namespace urr::cli {
namespace {

using analysis::Json;
using namespace urr::replay;

struct ReplayArguments {
  std::string file;
  std::vector<std::string> devices;
  std::string adapter;
  std::string schedule = "recorded";
  std::string fill;
  double timeout = 0;
  bool strict = false;
  bool no_timing = false;
  bool list_relocations = false;
  bool json = false;
};

Json json_of(CallId call) {
  return call != CallId::none ? Json(number(call)) : Json();
}

Json json_of(const Suspect& suspect) {
  return {{"call", json_of(suspect.call)},
          {"kernel", suspect.kernel.empty() ? Json() : Json(suspect.kernel)}};
}

Json json_of(const Difference& difference) {
  Json json = json_of(difference.command);
  json.update({{"memory", difference.memory},
               {"offset", difference.offset},
               {"bytes", difference.bytes},
               {"expected", difference.expected},
               {"actual", difference.actual}});
  return json;
}

Json json_of(const Remark& remark) {
  return {{"call", json_of(remark.call)}, {"reason", remark.text}, {"bytes", remark.bytes}};
}

Json json_of(const DeviceTime& time) {
  return {{"name", time.name}, {"runs", time.runs}, {"device_ns", time.nanoseconds}};
}

template <typename T>
Json json_of(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const Report& report) {
  Json stop;
  if (report.stop) {
    stop = {{"verdict", name_of(*report.stop)},
            {"call", json_of(report.stop_reason.call)},
            {"reason", report.stop_reason.text}};
  }
  return {{"verdict", name_of(report.verdict)},
          {"checked_bytes", report.checked_bytes},
          {"unchecked_bytes", report.unchecked_bytes},
          {"differing_bytes", report.differing_bytes},
          {"adapter", report.adapter},
          {"device", report.device},
          {"driver", report.driver},
          {"culprit", report.culprit ? json_of(*report.culprit) : Json()},
          {"stop", stop},
          {"differences", json_of(report.differences)},
          {"unchecked", json_of(report.unchecked)},
          {"caveats", json_of(report.caveats)},
          {"calls_replayed", report.calls_replayed},
          {"failed_calls", report.failed_calls},
          {"relocations", report.relocations},
          {"kernels", json_of(report.kernels)},
          {"transfers", json_of(report.transfers)},
          {"command_buffers", json_of(report.graphs)}};
}

std::string text_of(const Suspect& suspect) {
  return format("call {}{}", suspect.call,
                suspect.kernel.empty() ? "" : format(", kernel \"{}\"", suspect.kernel));
}

std::string text_of(const Remark& remark) {
  return remark.call != CallId::none ? format("call {}: {}", remark.call, remark.text)
                                     : remark.text;
}

void print_times(const Report& report, bool timed) {
  std::vector<DeviceTime> rows = report.kernels;
  for (const DeviceTime& other : {report.graphs, report.transfers}) {
    if (other.runs != 0)
      rows.push_back({format("({})", other.name), other.runs, other.nanoseconds});
  }
  if (rows.empty() || !timed) return;
  print("");
  print("{:>12} {:>8} {:>10}  kernel", "device time", "runs", "mean");
  for (const DeviceTime& row : rows) {
    print("{:>12} {:>8} {:>10}  {}", duration(row.nanoseconds), row.runs,
          duration(row.nanoseconds / row.runs), row.name);
  }
}

void print_report(const Report& report, const Options& options) {
  const auto field = [](std::string_view label, const std::string& text) {
    print("{:<11} {}", label, text);
  };
  field("verdict", std::string(name_of(report.verdict)));
  field("checked",
        format("{} ({} unchecked)", counted(report.checked_bytes, "byte"), report.unchecked_bytes));
  if (!report.device.empty()) {
    field("device", format("{}, through the {} adapter", report.device, report.adapter));
    field("driver", report.driver);
  }
  if (!report.differences.empty()) {
    const Difference& first = report.differences.front();
    field("difference",
          format("{} {}", first.made_them ? "written by" : "read back by", text_of(first.command)));
    field("", format("{} in {}, the first at offset {}", counted(first.bytes, "wrong byte"),
                     first.memory, first.offset));
    field("", format("expected {}, got {}", first.expected, first.actual));
    if (report.differing_bytes != first.bytes) {
      field("", format("{} in all", counted(report.differing_bytes, "wrong byte")));
    }
    if (!first.made_them) field("", "to name the kernel, record with --outputs all");
  } else if (report.culprit) {
    field("culprit", text_of(*report.culprit));
  }
  if (report.stop) field(name_of(*report.stop), text_of(report.stop_reason));
  for (const Remark& remark : report.unchecked) field("unchecked", text_of(remark));
  if (report.verdict == Verdict::unchecked && report.unchecked.empty()) {
    field("unchecked", "the program read no results back; record with --outputs all to check them");
  }
  if (report.verdict == Verdict::diverged || exit_status(report.verdict) == 4) {
    for (const Remark& remark : report.caveats) field("note", text_of(remark));
  }
  print_times(report, options.timing);
}

int run(const ReplayArguments& arguments) {
  Options options{.adapter = arguments.adapter,
                  .strict = arguments.strict,
                  .timeout = arguments.timeout,
                  .serial = arguments.schedule == "serial",
                  .timing = !arguments.no_timing,
                  .list_relocations = arguments.list_relocations};
  for (const std::string& text : arguments.devices)
    options.devices.push_back(Selector::parse(text));
  if (!arguments.fill.empty()) options.fill = parse_fill(arguments.fill);
  if (!options.adapter.empty() && options.adapter != "system" && options.adapter != "builtin") {
    if (access(options.adapter.c_str(), R_OK) != 0) {
      throw Error("--adapter takes system, builtin or a library, and {} cannot be read: {}",
                  options.adapter, last_error());
    }
    options.adapter = std::filesystem::absolute(options.adapter);
  }

  trace::Reader reader(arguments.file);
  const Report report = urr::replay::replay(reader, options);
  // Where nothing could run at all, the reason is an error message too.
  if (report.stop && report.device.empty()) tell(report.stop_reason.text);
  if (arguments.json) {
    std::puts(analysis::to_text(json_of(report), 2).c_str());
  } else {
    print_report(report, options);
  }
  return exit_status(report.verdict);
}

}  // namespace

void declare_replay(Command& command) {
  ReplayArguments& arguments = command.runs(run);
  command.trace(arguments.file);
  command
      .option("-d,--device", arguments.devices,
              "A device such as opencl:0, once for all recorded devices or once for each "
              "(default: the one most like the recorded one)")
      .named("SELECTOR");
  command
      .option("--adapter", arguments.adapter,
              "system, builtin, or a UR adapter's library (default: the system's if it offers "
              "the device and can load the kernels, else builtin)")
      .named("WHICH");
  command.flag("--strict", arguments.strict, "Exit 3 if anything goes unchecked");
  command
      .option("--timeout", arguments.timeout,
              "The time without progress after which the backend has hung (default: 60, plus "
              "50 times what the step took when recorded)")
      .named("SECONDS")
      .between(0.001, 1e6);
  command
      .option("--schedule", arguments.schedule,
              "recorded: keep the program's asynchrony. serial: wait after each command")
      .one_of({"recorded", "serial"})
      .shows_default();
  command
      .option("--fill", arguments.fill,
              "The byte for new device memory and buffers, or none (default: as recorded)")
      .named("BYTE");
  command.flag("--no-timing", arguments.no_timing, "Leave event profiling off");
  command.flag("--list-relocations", arguments.list_relocations,
               "List on stderr every value that is taken for a pointer");
  command.flag("--json", arguments.json, "Print the report as JSON");
  command.footer(
      "Example: urr replay run.urr --device opencl:0\n\n"
      "Exit status: 0 match; 1 diverged; 2 wrong usage or an unreadable file; 3 unsupported, "
      "unchecked or partial; 4 crashed or hung.");
}

}  // namespace urr::cli
