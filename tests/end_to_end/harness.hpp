// Runs urr and the test programs as a user would.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace urr::tests {

using Catch::Matchers::ContainsSubstring;
using Json = nlohmann::json;
using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

Words operator+(Words left, const Words& right);
Environment operator+(Environment left, const Environment& right);

struct Outcome {
  /// 128+N for signal N.
  int status = 0;
  std::string out;
  std::string err;

  Json json() const { return Json::parse(out); }
  std::vector<Json> json_lines() const;
};

/// A file of the build, such as "samples/stencil".
std::string built(const std::string& path);
/// The command for a case of ur_cases or sycl_cases.
Words ur_case(const std::string& name);
Words sycl_case(const std::string& name);
/// Plants faults beneath the recorder or the replayer; see tests/faults.
Environment with_fault(const std::string& faults);

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, const std::string& contents);

/// Replaces a forked child with the command, or ends it with status 99.
[[noreturn]] void become(const Words& command, const Environment& environment);

struct Replayed {
  int status;
  Json report;
  std::string err;

  std::string verdict() const { return report.at("verdict"); }
  std::uint64_t number(const char* field) const { return report.at(field); }
};

/// A temporary folder in which commands run. Their trace is "run.urr".
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  std::filesystem::path path(const std::string& name = "run.urr") const { return folder_ / name; }

  Outcome run(const Words& command, const Environment& environment = {},
              const std::string& input = {}) const;
  /// URR_TEST_REPLAY_ON=opencl|pocl|level_zero moves each replay that names no adapter to that
  /// device of the builtin ones.
  Outcome urr(const Words& arguments, const Environment& environment = {}) const;
  Outcome try_record(const Words& program, const Words& options = {},
                     const Environment& environment = {}) const;
  /// Requires success, and skips the test if the device lacks what the program needs.
  Outcome record(const Words& program, const Words& options = {},
                 const Environment& environment = {}) const;
  /// Also checks that the exit status is the verdict's.
  Replayed replay(const Words& options = {}, const Environment& environment = {}) const;
  /// Requires a replay with this verdict.
  Replayed expect(const std::string& verdict, const Words& options = {},
                  const Environment& environment = {}) const;

  Json info() const;
  /// Every call, or only those to one function.
  std::vector<Json> calls(const std::string& function = {}) const;
  std::vector<Json> notes(const std::string& kind) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace urr::tests
