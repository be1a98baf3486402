// Replays many traces, and judges them against the known failures.
#pragma once

#include "analysis/json.hpp"
#include "cli/expectations.hpp"
#include "replay/replay.hpp"

namespace urr::cli {

struct SuiteRequest {
  /// Traces, and folders of them.
  std::vector<std::string> paths;
  std::string expectations;
  std::string junit;
  bool force = false;
  bool json = false;
  bool progress = false;
};

struct TraceResult {
  enum class Outcome : std::uint8_t { passed, failed, known_failure, unexpected_pass };

  std::string path;
  /// A verdict's name, or error_verdict, and the exit status of this trace alone.
  std::string verdict;
  int status = 0;
  /// The cause in one line, and the report as "urr replay" prints it.
  std::string summary;
  std::string text;
  /// Null without a verdict.
  analysis::Json report;
  std::uint64_t nanoseconds = 0;

  Outcome outcome = Outcome::passed;
  /// The entry that fits this trace and device, if any.
  std::optional<Expectation> expectation;
  /// The summary, with what the entry says of it.
  std::string message;

  std::string device() const { return report.is_null() ? "" : report.at("device"); }
};

/// Prints the results, and returns the exit status. Throws Error before anything runs, or if the
/// JUnit file cannot be written.
int run_suite(const SuiteRequest& request, const replay::Options& options);

// suite_trace.cpp

/// Replays in a process of its own, so that nothing in a trace can end the suite.
TraceResult replay_apart(const std::string& path, const replay::Options& options);

// junit.cpp

/// Throws Error unless the file may be written. An earlier report of urr's needs no `force`.
void check_can_write_junit(const std::string& path, bool force);
/// `remarks` are about the suite as a whole.
void write_junit(const std::string& path, const std::vector<TraceResult>& results,
                 const std::vector<std::string>& remarks);

}  // namespace urr::cli
