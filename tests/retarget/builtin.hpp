// Replays a trace from Intel's CPU device through urr's own OpenCL adapter, on both runtimes.
#pragma once

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {

/// A part of the reason that replay gives where the adapter lacks a feature, by case.
using Lacks = std::map<std::string, std::string>;

inline void expect_match_or_lack(const Sandbox& box, const std::string& name, const Lacks& lacks,
                                 const Words& options, const Environment& environment) {
  const Words all = options + Words{"--adapter", "builtin"};
  const auto lack = lacks.find(name);
  if (lack == lacks.end()) {
    CHECK(box.expect("match", all, environment).number("checked_bytes") > 0);
    return;
  }
  const Json report = box.expect("unsupported", all, environment).report;
  CHECK_THAT(report.at("stop").at("reason"), ContainsSubstring(lack->second));
}

/// For a sample, or a case that matches on the system's adapter.
inline void check_builtin_adapter(const Sandbox& box, const Words& program, const Words& options) {
  const std::string& name = program.back();
  // oneAPI's adapter ignores this launch property, and urr's refuses what it cannot give.
  Lacks lacks{{"cooperative_launch", "no cooperative launch"}};
  expect_match_or_lack(box, name, lacks, options, {});

  const char* prefix = std::getenv("URR_TEST_POCL");
  if (prefix == nullptr) return;
  INFO("on PoCL");
  const Environment pocl{{"OCL_ICD_VENDORS", std::string(prefix) + "/etc/OpenCL/vendors"}};
  if (program.front().ends_with("aot_cases") || name == "native_binary") {
    lacks[name] = "native binary";
  } else if (program.front().ends_with("device_global_cases")) {
    lacks[name] = "device globals";
  } else if (name == "compile_and_link" || name.starts_with("program_variable")) {
    lacks[name] = "OpenCL C version 2.0";
  }
  expect_match_or_lack(box, name, lacks, options, pocl);
}

}  // namespace urr::tests
