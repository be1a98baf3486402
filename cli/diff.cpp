#include "analysis/diff.hpp"

#include "analysis/json.hpp"
#include "cli/commands.hpp"

namespace urr::cli {
namespace {

using analysis::Difference;
using analysis::DiffReport;
using analysis::Json;

struct DiffArguments {
  std::array<std::string, 2> files;
  bool json = false;
};

bool is_partial(const DiffReport& report) {
  return !report.incompleteness[0].empty() || !report.incompleteness[1].empty();
}

std::string_view verdict_of(const DiffReport& report) {
  if (report.difference) return "different";
  return is_partial(report) ? "partial" : "same";
}

int status_of(const DiffReport& report) {
  if (report.difference) return 1;
  return is_partial(report) ? no_verdict : 0;
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json json_of(const Difference& difference) {
  Json json;
  json["kind"] = name_of(difference.kind);
  json["what"] = difference.what;
  for (const Difference::Side& side : difference.sides) {
    const bool exists = side.call != CallId::none;
    json["calls"].push_back(exists ? Json(number(side.call)) : Json());
    json["threads"].push_back(exists ? Json(side.thread) : Json());
    json["functions"].push_back(exists ? Json(name_of(side.function)) : Json());
    json["kernels"].push_back(text_or_null(side.kernel));
    json["values"].push_back(text_or_null(side.value));
  }
  const bool is_data = !difference.memory.empty();
  json["memory"] = text_or_null(difference.memory);
  json["offset"] = is_data ? Json(difference.offset) : Json();
  json["bytes"] = is_data ? Json(difference.bytes) : Json();
  return json;
}

void print_json(const DiffReport& report) {
  Json json;
  json["verdict"] = verdict_of(report);
  json["difference"] = report.difference ? json_of(*report.difference) : Json();
  json["compared_calls"] = report.calls;
  json["compared_bytes"] = report.bytes;
  for (const std::string& reason : report.incompleteness) {
    json["incomplete_because"].push_back(text_or_null(reason));
  }
  json["notes"] = report.notes;
  std::puts(analysis::to_text(json, 2).c_str());
}

void print_text(const DiffArguments& arguments, const DiffReport& report) {
  const auto print_line = [&](const std::string& text) {
    print_toned("", tone_of(status_of(report)), verdict_of(report), ": " + text);
  };
  if (const auto& difference = report.difference) {
    print_line(difference->what +
               (difference->memory.empty()
                    ? ""
                    : format(", in {} from offset {}", counted(difference->bytes, "byte"),
                             difference->offset)));
    for (const int index : {0, 1}) {
      const Difference::Side& side = difference->sides[index];
      const std::string call = side.call == CallId::none ? "no such call"
                               : side.kernel.empty()
                                   ? format("call {} {}", side.call, name_of(side.function))
                                   : format("call {} kernel \"{}\"", side.call, side.kernel);
      print("  {}: {}{}{}", arguments.files[index], call, side.value.empty() ? "" : ": ",
            side.value);
    }
  } else {
    print_line(format("no difference in {} and {} of data", counted(report.calls, "call"),
                      byte_count(report.bytes)));
  }
  for (const int index : {0, 1}) {
    const std::string& reason = report.incompleteness[index];
    if (!reason.empty()) print("note: {} ends early: {}", arguments.files[index], reason);
  }
  for (const std::string& note : report.notes) print("note: {}", note);
}

DiffReport diff_files(const std::array<std::string, 2>& paths) {
  const Progress progress("comparing");
  trace::Reader first(paths[0], trace::Checking::all);
  trace::Reader second(paths[1], trace::Checking::all);
  return analysis::diff(first, second);
}

int diff(const DiffArguments& arguments) {
  const DiffReport report = diff_files(arguments.files);
  if (arguments.json) {
    print_json(report);
  } else {
    print_text(arguments, report);
  }
  return status_of(report);
}

}  // namespace

void declare_diff(Command& command) {
  DiffArguments& arguments = command.runs(diff);
  command.option("first", arguments.files[0], "A trace").required();
  command.option("second", arguments.files[1], "The trace to compare it with").required();
  command.flag("--json", arguments.json, "Print the report as one JSON object");
  command.footer(
      "Ignores addresses, handles, times, queries and the interleaving of threads. Exits 1 for a "
      "difference,\nand 3 if a trace ends early without one.\nExample: urr diff good.urr bad.urr");
}

}  // namespace urr::cli
