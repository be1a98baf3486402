#include "cli/commands.hpp"
#include "cli/replay_report.hpp"

namespace urr::cli {
namespace {

using namespace urr::replay;

std::string label_of(std::string_view label) {
  return format("{:<11} ", label);
}

std::string text_of(const Suspect& suspect) {
  if (suspect.call == CallId::none) return "an earlier command";
  return format("call {}{}{}", suspect.call,
                suspect.kernel.empty() ? "" : format(", kernel \"{}\"", suspect.kernel),
                suspect.source.empty() ? "" : format(" ({})", suspect.source));
}

std::string text_of(const Suspect& suspect, const Position& position) {
  return text_of(suspect) + (position.argument ? format(", argument {}", *position.argument) : "");
}

std::string text_of(const Remark& remark) {
  return remark.call != CallId::none ? format("call {}: {}", remark.call, remark.text)
                                     : remark.text;
}

std::string text_of(const Position& position) {
  const std::string grid =
      position.pitch != 0 ? format("row {}, column {}, ", position.row(), position.column()) : "";
  if (position.type == ElementType::bytes) return format("{}offset {}", grid, position.offset);
  return format("index {} ({}offset {})", position.index(), grid, position.offset);
}

void print_suspects(const Report& report) {
  std::vector<Suspect> kernels;
  std::ranges::copy_if(report.suspects, std::back_inserter(kernels),
                       [](const Suspect& suspect) { return !suspect.kernel.empty(); });
  std::string others;
  for (const Suspect& suspect : report.suspects) {
    if (suspect.kernel.empty()) others += format("{}{}", others.empty() ? "" : ", ", suspect.call);
  }
  std::string_view label = "suspects";
  if (report.has_older_suspects) print_field(std::exchange(label, ""), "earlier commands, and:");
  for (const Suspect& suspect : kernels) {
    print_field(std::exchange(label, ""),
                text_of(suspect) + (suspect.wrote_there ? ", which writes there" : ""));
  }
  if (!others.empty()) print_field(label, format("copies and the like: call {}", others));
  if (report.reference.empty() && (!kernels.empty() || report.has_older_suspects)) {
    print_field("",
                "to name the kernel, replay with --against DEVICE, or record with --outputs all");
  }
}

void print_difference(const Report& report, const Options& options) {
  const Difference& first = report.differences.front();
  const std::string command = text_of(first.command, first.first);
  if (report.culprit) {
    print_field("culprit", command);
  } else {
    print_field("difference",
                format("{} {}", first.made_them ? "written by" : "read back by", command));
  }
  const bool is_typed = first.first.type != ElementType::bytes;
  print_field("", format("{} in {}",
                         is_typed ? counted(first.elements, "wrong element")
                                  : counted(first.bytes, "wrong byte"),
                         first.memory));
  print_field("", is_typed ? format("the first is the {} at {}: expected {}, got {}",
                                    name_of(first.first.type), text_of(first.first),
                                    first.expected_value, first.actual_value)
                           : format("the first is at {}: expected {}, got {}", text_of(first.first),
                                    first.expected, first.actual));
  if (report.differing_bytes != first.bytes) {
    print_field("", format("{} in all", counted(report.differing_bytes, "wrong byte")));
  }
  const bool has_tolerance = options.tolerance || !report.tolerance_because.empty();
  if (has_tolerance && !is_typed && first.first.allocation != CallId::none) {
    print_field(
        "",
        format("their type is unknown, so they must be equal; if they are floats, say --as {}=f32",
               first.first.allocation));
  } else if (!has_tolerance && is_floating(first.first.type)) {
    print_field("",
                "on the recording device floats must be equal, unless --ulp or --rtol is given");
  }
  print_suspects(report);
}

void print_tolerance(const Report& report, const Options& options) {
  if (options.tolerance) {
    print_field("tolerance", options.tolerance->text());
  } else if (!report.tolerance_because.empty()) {
    print_field("tolerance", format("the default, as {}", report.tolerance_because));
    for (const ElementType type : floating_types) {
      const auto is_used = [&](const Remark& remark) {
        return remark.text.find(name_of(type)) != std::string::npos;
      };
      if (type == ElementType::bf16 && std::ranges::none_of(report.assumptions, is_used)) continue;
      print_field("", format("{}: {}", name_of(type), default_tolerance(type).text()));
    }
  }
  for (const Closeness& close : report.closeness) {
    print_field("close",
                format("{} of {}, by at most {} ulp or {:.3g}", counted(close.elements, "element"),
                       name_of(close.type), close.max_ulp, close.max_absolute));
  }
  for (const Remark& remark : report.assumptions) print_field("assumed", remark.text);
}

void print_nan(const FirstNan& nan) {
  print_field("first NaN", format("{} {}", nan.made_it ? "written by" : "read back by",
                                  text_of(nan.command, nan.position)));
  print_field("", format("at {} of {}", text_of(nan.position), nan.memory));
  if (nan.is_expected) print_field("", "the expected results have it too");
  if (nan.supplied_by != CallId::none) {
    print_field("",
                format("it may be the program's own, as it gave call {} a NaN", nan.supplied_by));
  } else if (!nan.made_it) {
    print_field("",
                "to name the kernel, replay with --against DEVICE, or record with --outputs all");
  }
}

void print_variations(const Report& report, const Options& options) {
  if (options.runs > 1 && report.variations.empty()) {
    print_field("runs", format("all {} gave the same results", report.runs));
  }
  for (const Variation& variation : report.variations) {
    print_field("varies",
                format("{}: {} in {} runs, in {}", text_of(variation.command),
                       counted(variation.results, "result"), report.runs, variation.memory));
  }
}

}  // namespace

void print_field(std::string_view label, const std::string& text) {
  print("{}{}", label_of(label), text);
}

void print_verdict(const Report& report, const Options& options) {
  print_toned(label_of("verdict"), tone_of(exit_status(report.verdict)), name_of(report.verdict));
  print_field("checked", format("{} ({} unchecked)", counted(report.checked_bytes, "byte"),
                                report.unchecked_bytes));
  if (!report.device.empty()) {
    print_field("device", format("{}, through the {} adapter", report.device, report.adapter));
    print_field("driver", report.driver);
  }
  if (!report.reference.empty()) print_field("reference", report.reference);
  if (!report.differences.empty()) {
    print_difference(report, options);
  } else if (report.culprit) {
    print_field("culprit", text_of(*report.culprit));
  }
  if (report.stop) print_field(name_of(*report.stop), text_of(report.stop_reason));
  print_tolerance(report, options);
  if (report.first_nan) print_nan(*report.first_nan);
  print_variations(report, options);
  for (const Remark& remark : report.unchecked) print_field("unchecked", text_of(remark));
  if (report.verdict == Verdict::unchecked && report.unchecked.empty()) {
    print_field("unchecked",
                "the program read no results back; record with --outputs all to check them");
  }
  if (report.verdict == Verdict::diverged || exit_status(report.verdict) == 4) {
    for (const Remark& remark : report.caveats) print_field("note", text_of(remark));
  }
}

std::string one_line(const Report& report) {
  if (!report.differences.empty()) {
    const Difference& first = report.differences.front();
    return format("{}, first at {}, in {}", counted(report.differing_bytes, "wrong byte"),
                  text_of(first.command), first.memory);
  }
  if (report.stop) return text_of(report.stop_reason);
  if (report.verdict == Verdict::unchecked) {
    return report.unchecked.empty() ? "the program read no results back"
                                    : text_of(report.unchecked.front());
  }
  return format("{} checked, {} unchecked", counted(report.checked_bytes, "byte"),
                report.unchecked_bytes);
}

void print_times(const Report& report) {
  std::vector<DeviceTime> rows = report.kernels;
  for (const DeviceTime& other : {report.graphs, report.transfers}) {
    if (other.runs != 0)
      rows.push_back({format("({})", other.name), other.runs, other.nanoseconds});
  }
  if (rows.empty()) return;
  print("");
  print("{:>12} {:>8} {:>10}  kernel", "device time", "runs", "mean");
  for (const DeviceTime& row : rows) {
    print("{:>12} {:>8} {:>10}  {}", duration(row.nanoseconds), row.runs,
          duration(row.nanoseconds / row.runs), row.name);
  }
}

}  // namespace urr::cli
