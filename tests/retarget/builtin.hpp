// Replays a trace from Intel's CPU device through urr's own adapters: OpenCL on both runtimes, and
// Level Zero on the stand-in driver.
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

/// Puts the stand-in driver beneath the Level Zero loader and its validation layer.
inline Environment level_zero_stand_in() {
  return {{"ZE_ENABLE_ALT_DRIVERS", built("tests/level_zero/libze_stand_in.so")},
          {"ZE_ENABLE_VALIDATION_LAYER", "1"},
          {"ZE_ENABLE_PARAMETER_VALIDATION", "1"},
          {"ZE_ENABLE_HANDLE_LIFETIME", "1"}};
}

inline const Words on_level_zero{"--device", "level_zero:0"};

/// False if the build has left the stand-in out.
inline bool has_level_zero() {
  return std::filesystem::exists(level_zero_stand_in().at("ZE_ENABLE_ALT_DRIVERS"));
}

inline Environment on_pocl() {
  const char* prefix = std::getenv("URR_TEST_POCL");
  if (prefix == nullptr) SKIP("URR_TEST_POCL is not set");
  return {{"OCL_ICD_VENDORS", std::string(prefix) + "/etc/OpenCL/vendors"}};
}

/// For a sample, or a case that matches on the system's adapter.
inline void check_builtin_adapter(const Sandbox& box, const Words& program, const Words& options) {
  const std::string& name = program.back();
  // oneAPI's adapter ignores this launch property, and urr's refuses what it cannot give.
  Lacks lacks{{"cooperative_launch", "no cooperative launch"}};
  expect_match_or_lack(box, name, lacks, options, {});

  if (program.front().ends_with("aot_cases") || name == "native_binary") {
    lacks[name] = "native binary";
  }
  if (has_level_zero()) {
    INFO("on Level Zero");
    Lacks without_images = lacks;
    if (name.starts_with("image_") || name.starts_with("sampled_image_")) {
      without_images[name] = "no images";
    }
    expect_match_or_lack(box, name, without_images, options + on_level_zero, level_zero_stand_in());
  }

  if (std::getenv("URR_TEST_POCL") == nullptr) return;
  INFO("on PoCL");
  if (program.front().ends_with("device_global_cases")) {
    lacks[name] = "device globals";
  } else if (name == "compile_and_link" || name.starts_with("program_variable")) {
    lacks[name] = "OpenCL C version 2.0";
  }
  expect_match_or_lack(box, name, lacks, options, on_pocl());
}

}  // namespace urr::tests
