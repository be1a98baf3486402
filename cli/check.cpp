#include "analysis/check.hpp"

#include "analysis/json.hpp"
#include "cli/commands.hpp"

namespace urr::cli {
namespace {

using analysis::CheckReport;
using analysis::Finding;
using analysis::Json;
using analysis::Party;

constexpr std::size_t most_printed_of_a_kind = 10;

struct CheckArguments {
  std::string file;
  bool json = false;
};

std::string_view verdict_of(const CheckReport& report) {
  if (report.has_errors()) return "faulty";
  return report.incompleteness.empty() ? "clean" : "partial";
}

int status_of(const CheckReport& report) {
  if (report.has_errors()) return 1;
  return report.incompleteness.empty() ? 0 : no_verdict;
}

/// "3 leaks", "2 uses after free".
std::string count_of(Finding::Kind kind, std::size_t count) {
  constexpr auto nouns = std::to_array<std::pair<const char*, const char*>>({
      {"race", "races"},
      {"use after free", "uses after free"},
      {"free in use", "frees in use"},
      {"access out of range", "accesses out of range"},
      {"possible race", "possible races"},
      {"possible use after free", "possible uses after free"},
      {"possible access out of range", "possible accesses out of range"},
      {"leak", "leaks"},
  });
  const auto [one, several] = nouns.at(static_cast<std::size_t>(kind));
  return counted(count, one, several);
}

template <typename Value>
Json unless_empty(const Value& value) {
  return value != Value{} ? Json(value) : Json();
}

Json json_of(const Finding& finding) {
  Json calls = Json::array();
  Json kernels = Json::array();
  Json parties = Json::array();
  for (const Party& party : finding.parties) {
    calls.push_back(number(party.call));
    if (!party.kernel.empty()) kernels.push_back(party.kernel);
    Json& item = parties.emplace_back();
    item["call"] = number(party.call);
    item["function"] = name_of(party.function);
    item["action"] = party.action;
    item["kernel"] = unless_empty(party.kernel);
    item["argument"] = party.argument ? Json(*party.argument) : Json();
    item["queue"] = unless_empty(party.queue);
    item["thread"] = unless_empty(party.thread);
    item["appended_by"] = unless_empty(number(party.appended_by));
  }
  Json json;
  json["kind"] = name_of(finding.kind);
  json["calls"] = std::move(calls);
  json["kernels"] = std::move(kernels);
  json["memory"] = finding.memory;
  json["offset"] = finding.offset;
  json["bytes"] = finding.bytes;
  json["count"] = finding.count;
  json["reason"] = finding.reason;
  json["parties"] = std::move(parties);
  return json;
}

void print_json(const CheckReport& report) {
  Json json;
  json["verdict"] = verdict_of(report);
  json["commands"] = report.commands;
  json["complete"] = report.incompleteness.empty();
  json["incomplete_because"] = unless_empty(report.incompleteness);
  json["findings"] = Json::array();
  json["unchecked"] = Json::array();
  for (const Finding& finding : report.findings) json["findings"].push_back(json_of(finding));
  for (const auto& [call, reason] : report.unchecked) {
    Json& gap = json["unchecked"].emplace_back();
    gap["call"] = number(call);
    gap["reason"] = reason;
  }
  std::puts(analysis::to_text(json, 2).c_str());
}

void print_finding(const Finding& finding) {
  const bool is_address = finding.memory == "host memory";
  const std::string place = is_address            ? format(" at {:#x}", finding.offset)
                            : finding.offset != 0 ? format(" from offset {}", finding.offset)
                                                  : "";
  print("{}: {}, {}{}{}", name_of(finding.kind), finding.memory, counted(finding.bytes, "byte"),
        place, finding.count > 1 ? format(" (and {} more like it)", finding.count - 1) : "");
  for (const Party& party : finding.parties) {
    print("  call {}: {}{}{} {}{}", party.call,
          party.kernel.empty() ? std::string(name_of(party.function))
                               : format("kernel \"{}\"", party.kernel),
          party.appended_by != CallId::none ? format(" (appended by call {})", party.appended_by)
                                            : "",
          party.queue.empty() ? "" : " on " + party.queue, party.action,
          party.argument ? format(" through argument {}", *party.argument) : "");
  }
  print("  {}", finding.reason);
}

void print_text(const CheckReport& report) {
  std::map<Finding::Kind, std::size_t> counts;
  for (const Finding& finding : report.findings) {
    if (++counts[finding.kind] <= most_printed_of_a_kind) print_finding(finding);
  }
  for (const auto& [call, reason] : report.unchecked) print("unchecked: call {}: {}", call, reason);
  std::string found;
  for (const auto& [kind, count] : counts) {
    if (count > most_printed_of_a_kind) {
      print("{}: {} more; --json lists them", name_of(kind), count - most_printed_of_a_kind);
    }
    found += format("{}{}", found.empty() ? "" : ", ", count_of(kind, count));
  }
  if (!report.incompleteness.empty()) {
    print("the trace ends early, so leaks were not looked for: {}", report.incompleteness);
  }
  print_toned("", tone_of(status_of(report)), verdict_of(report),
              format(": {} in {}", found.empty() ? "nothing found" : found,
                     counted(report.commands, "command")));
}

CheckReport check_file(const std::string& path) {
  const Progress progress("checking");
  trace::Reader reader(path, trace::Checking::all);
  return analysis::check(reader);
}

int check(const CheckArguments& arguments) {
  const CheckReport report = check_file(arguments.file);
  if (arguments.json) {
    print_json(report);
  } else {
    print_text(report);
  }
  return status_of(report);
}

}  // namespace

void declare_check(Command& command) {
  CheckArguments& arguments = command.runs(check);
  command.trace(arguments.file);
  command.flag("--json", arguments.json, "Print the findings as one JSON object");
  command.footer(
      "Exits 1 for a race, a use after free, a free in use or a copy out of range, and 3 for a "
      "trace that ends early.\nLeaks and possible faults are listed, and leave the status 0.\n"
      "Example: urr check run.urr");
}

}  // namespace urr::cli
