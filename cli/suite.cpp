#include "cli/suite.hpp"

#include <strings.h>

#include <algorithm>

#include "cli/side_files.hpp"
#include "cli/staged_files.hpp"

namespace urr::cli {
namespace {

namespace fs = std::filesystem;
using analysis::Json;
using Outcome = TraceResult::Outcome;

constexpr int diverged_status = 1;
/// The suite's status is the first of these that a trace gives unexpectedly.
constexpr std::array statuses_by_rank{diverged_status, 4, usage_error, no_verdict};

struct OutcomeNames {
  const char* label;
  const char* key;
  const char* one;
  const char* many;
};
constexpr std::array<OutcomeNames, 4> outcome_names{
    {{"pass", "passed", "passed", "passed"},
     {"FAIL", "failed", "failed", "failed"},
     {"known", "known_failure", "known failure", "known failures"},
     {"FIXED", "unexpected_pass", "unexpected pass", "unexpected passes"}}};

const OutcomeNames& names_of(Outcome outcome) {
  return outcome_names.at(static_cast<int>(outcome));
}

/// Hidden files and folders are passed over, and links to folders are not followed.
void add_folder(const fs::path& folder, std::vector<std::string>& traces) {
  std::error_code error;
  std::vector<fs::directory_entry> entries;
  for (fs::directory_iterator at(folder, error), end; at != end; at.increment(error)) {
    if (!at->path().filename().native().starts_with('.')) entries.push_back(*at);
  }
  // Its replay fails in turn, and so it is named among the results.
  if (error) traces.push_back(folder);
  std::ranges::sort(entries);
  for (const fs::directory_entry& entry : entries) {
    if (entry.is_directory(error)) {
      if (!entry.is_symlink(error)) add_folder(entry.path(), traces);
    } else if (strcasecmp(entry.path().extension().c_str(), ".urr") == 0) {
      traces.push_back(entry.path());
    }
  }
}

std::vector<std::string> find_traces(const std::vector<std::string>& paths) {
  std::vector<std::string> traces;
  for (const std::string& path : paths) {
    if (path.empty()) throw Error("the name of a trace is empty");
    const std::size_t before = traces.size();
    if (std::error_code ignored; fs::is_directory(path, ignored)) {
      add_folder(path, traces);
    } else {
      traces.push_back(path);
    }
    if (traces.size() == before) throw Error("the folder {} holds no .urr file", path);
  }
  std::set<fs::path> seen;
  std::erase_if(traces, [&](const std::string& path) {
    return !seen.insert(fs::absolute(path).lexically_normal()).second;
  });
  return traces;
}

bool allows(const Expectation& entry, const TraceResult& result) {
  if (result.status == 0)
    return entry.verdicts.contains("match") || entry.verdicts.contains("close");
  return entry.verdicts.empty() ? result.verdict != error_verdict
                                : entry.verdicts.contains(result.verdict);
}

void judge(TraceResult& result, const std::vector<Expectation>& entries, const std::string& file) {
  bool is_allowed = false;
  for (const Expectation& entry : entries) {
    if (is_allowed || !entry.names(result.path) || !entry.holds_on(result.device())) continue;
    is_allowed = allows(entry, result);
    if (is_allowed || !result.expectation) result.expectation = entry;
  }
  const bool has_passed = result.status == 0;
  result.outcome = has_passed ? Outcome::passed : Outcome::failed;
  result.message = result.summary;
  if (!result.expectation || (has_passed && is_allowed)) return;

  const Expectation& entry = *result.expectation;
  const std::string place = format("{}:{}", file, entry.line);
  if (has_passed) {
    result.outcome = Outcome::unexpected_pass;
    result.message = format("an unexpected pass, as {} lists it; remove that entry", place);
  } else if (is_allowed) {
    result.outcome = Outcome::known_failure;
    result.message = format("{} ({})", entry.reason.empty() ? result.summary : entry.reason, place);
  } else {
    result.message += format(" ({} expects another verdict)", place);
  }
}

int status_of(const std::vector<TraceResult>& results) {
  for (const int status : statuses_by_rank) {
    const auto gives_it = [&](const TraceResult& result) {
      return (result.outcome == Outcome::failed && result.status == status) ||
             (result.outcome == Outcome::unexpected_pass && status == diverged_status);
    };
    if (std::ranges::any_of(results, gives_it)) return status;
  }
  return 0;
}

std::uint64_t count(const std::vector<TraceResult>& results, std::size_t outcome) {
  return std::ranges::count(results, static_cast<Outcome>(outcome), &TraceResult::outcome);
}

Json json_of(const Expectation& entry) {
  return {{"line", entry.line}, {"trace", entry.trace}, {"reason", entry.reason}};
}

void print_json(const std::vector<TraceResult>& results, const std::vector<Expectation>& unused,
                int status) {
  Json json{{"status", status}};
  for (std::size_t outcome = 0; outcome < outcome_names.size(); ++outcome) {
    json["counts"][outcome_names[outcome].key] = count(results, outcome);
  }
  for (const TraceResult& result : results) {
    json["traces"].push_back(
        {{"trace", result.path},
         {"outcome", names_of(result.outcome).key},
         {"verdict", result.verdict},
         {"message", result.message},
         {"duration_ns", result.nanoseconds},
         {"expectation", result.expectation ? json_of(*result.expectation) : Json()},
         {"report", result.report}});
  }
  json["unused_expectations"] = Json::array();
  for (const Expectation& entry : unused) json["unused_expectations"].push_back(json_of(entry));
  std::puts(analysis::to_text(json, 2).c_str());
}

void print_totals(const std::vector<TraceResult>& results,
                  const std::vector<std::string>& remarks) {
  print("");
  std::set<std::string> devices;
  for (const TraceResult& result : results) {
    if (result.device().empty()) continue;
    const std::string line =
        format("on {}, through the {} adapter, driver {}", result.device(),
               result.report.value("adapter", ""), result.report.value("driver", ""));
    if (devices.insert(line).second) print("{}", line);
  }
  for (const std::string& remark : remarks) print("{}", remark);
  std::string totals;
  for (std::size_t outcome = 0; outcome < outcome_names.size(); ++outcome) {
    const std::uint64_t number = count(results, outcome);
    if (number == 0) continue;
    totals += format("{} {}", totals.empty() ? ":" : ",",
                     counted(number, outcome_names[outcome].one, outcome_names[outcome].many));
  }
  print("{}{}", counted(results.size(), "trace"), totals);
}

}  // namespace

int run_suite(const SuiteRequest& request, const replay::Options& options) {
  std::vector<Expectation> entries;
  if (!request.expectations.empty()) entries = read_expectations(request.expectations);
  const std::vector<std::string> traces = find_traces(request.paths);
  for (const std::string& path : traces) require_apart("--junit", request.junit, path);
  require_apart("--junit", request.junit, request.expectations);
  if (!request.junit.empty()) check_can_write_junit(request.junit, request.force);

  std::vector<TraceResult> results;
  for (const std::string& path : traces) {
    TraceResult& result = results.emplace_back(replay_apart(path, options));
    judge(result, entries, request.expectations);
    if (request.progress) tell(format("progress {}/{}", results.size(), traces.size()));
    if (request.json) continue;
    const bool is_wrong =
        result.outcome == Outcome::failed || result.outcome == Outcome::unexpected_pass;
    print_toned("", tone_of(is_wrong ? diverged_status : 0),
                format("{:<5}", names_of(result.outcome).label),
                format(" {:<11} {}: {}", result.verdict, path, result.message));
  }

  std::erase_if(entries, [&](const Expectation& entry) {
    return std::ranges::any_of(traces, [&](const std::string& path) { return entry.names(path); });
  });
  std::vector<std::string> remarks;
  remarks.reserve(entries.size());
  for (const Expectation& entry : entries) {
    remarks.push_back(format("{}:{}: \"{}\" names no trace of this suite", request.expectations,
                             entry.line, entry.trace));
  }
  SideFiles side_files;
  if (!request.junit.empty())
    side_files.write([&] { write_junit(request.junit, results, remarks); });
  const int status = side_files.status_after(status_of(results));
  if (request.json) {
    print_json(results, entries, status);
  } else {
    print_totals(results, remarks);
  }
  return status;
}

}  // namespace urr::cli
