// The file that lists a suite's known failures. docs/suites.md gives its form.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace urr::cli {

/// In a suite, what stands for the verdict of a trace whose replay could not begin.
inline constexpr std::string_view error_verdict = "error";

struct Expectation {
  std::size_t line = 0;
  /// As written. An empty backend or device fits any.
  std::string trace;
  std::string backend;
  std::string device;
  /// In lower case. None stands for every verdict that fails.
  std::set<std::string> verdicts;
  std::string reason;

  bool names(const std::filesystem::path& path) const;
  /// `devices` is as in a replay's report: "opencl:0 (NAME), cuda:0 (NAME)", or empty.
  bool holds_on(std::string_view devices) const;
};

/// Throws Error, with each bad line.
std::vector<Expectation> read_expectations(const std::string& path);

}  // namespace urr::cli
