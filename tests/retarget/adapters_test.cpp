// Choosing between the system's adapters and urr's own. cases_test.cpp replays every case on both.
#include <catch2/generators/catch_generators.hpp>

#include "tests/retarget/builtin.hpp"

namespace urr::tests {
namespace {

namespace fs = std::filesystem;

const Words builtin{"--adapter", "builtin"};
const Environment no_gpu{{"CUDA_VISIBLE_DEVICES", ""},
                         {"HIP_VISIBLE_DEVICES", "-1"},
                         {"ZE_ENABLE_ALT_DRIVERS", "/nonexistent"}};

/// A stand-in for a machine without oneAPI: what is found in the loader's place is no loader.
Environment without_loader(const Sandbox& box) {
  fs::create_symlink(built("lib/urr/libur_adapter_urr_cuda.so"), box.path("libur_loader.so.0"));
  return {{"LD_LIBRARY_PATH", "."}};
}

Words adapters_in(const Json& list) {
  Words adapters;
  for (const Json& item : list) adapters.push_back(item.at("adapter"));
  return adapters;
}

TEST_CASE("the default is the system's adapter, and the builtin one where that is missing") {
  const Sandbox box;
  box.record(ur_case("compile_and_link"));
  CHECK(box.expect("match").report.at("adapter") == "system");
  CHECK(box.expect("match", builtin).report.at("adapter") == "builtin");

  const Environment bare = without_loader(box);
  CHECK(box.expect("match", {}, bare).report.at("adapter") == "builtin");
  CHECK(box.expect("match", {"--device", "opencl:cpu"}, bare).report.at("adapter") == "builtin");
  box.expect("unsupported", {"--adapter", "system"}, bare);
}

TEST_CASE("the builtin adapter needs no environment, and loads none of oneAPI's UR") {
  const Sandbox box;
  box.record(ur_case("compile_and_link"));
  const Outcome outcome = box.run(
      Words{"env", "-i", "LD_DEBUG=files", built("bin/urr"), "replay", "run.urr"} + builtin);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, ContainsSubstring("libur_adapter_urr_opencl.so") &&
                              !ContainsSubstring("libur_loader"));
}

TEST_CASE("devices lists both kinds of adapter, and says why one has no device") {
  const Sandbox box;
  const Json both = box.urr({"devices", "--json"}, no_gpu).json();
  CHECK(adapters_in(both.at("devices")) == Words{"system", "builtin"});
  CHECK(adapters_in(both.at("absent")) ==
        Words{"builtin level_zero", "builtin cuda", "builtin hip"});
  for (const Json& absent : both.at("absent")) {
    CHECK(absent.at("adapter") == "builtin " + absent.at("backend").get<std::string>());
    CHECK_THAT(absent.at("reason"), ContainsSubstring("; "));
  }

  const Outcome bare = box.urr({"devices"}, no_gpu + without_loader(box));
  CHECK(bare.status == 0);
  CHECK_THAT(bare.out, ContainsSubstring("builtin") && !ContainsSubstring("system"));
  CHECK_THAT(bare.err, ContainsSubstring("system adapter") && ContainsSubstring("NVIDIA"));
}

TEST_CASE("devices names a driver that crashes, and lists the others") {
  const Sandbox box;
  fs::create_symlink(built("tests/libcrashing_driver.so"), box.path("libcuda.so.1"));
  const Outcome outcome = box.urr({"devices"}, no_gpu + Environment{{"LD_LIBRARY_PATH", "."}});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, ContainsSubstring("opencl:0      builtin"));
  CHECK_THAT(outcome.err, ContainsSubstring("cuda adapter offers no device: its driver was killed "
                                            "by SIGABRT") &&
                              ContainsSubstring("builtin hip"));
}

TEST_CASE("a replay on the system's OpenCL adapter does not load its Level Zero adapter") {
  const Sandbox box;
  box.record(ur_case("blend_on_shared_memory"));
  const auto loads_level_zero = [&](const Words& options) {
    const std::string loaded = box.expect("match", options, {{"LD_DEBUG", "files"}}).err;
    return loaded.find("libur_adapter_level_zero") != std::string::npos;
  };
  CHECK_FALSE(loads_level_zero({}));
  CHECK_FALSE(loads_level_zero({"--device", "opencl:0"}));
  CHECK(loads_level_zero({"--device", "*:cpu"}));
}

TEST_CASE("a replay on OpenCL starts no other backend, even on a device of another name") {
  const char* prefix = std::getenv("URR_TEST_POCL");
  if (prefix == nullptr) SKIP("URR_TEST_POCL must name PoCL's prefix");
  const Sandbox box;
  box.record(ur_case("blend_on_shared_memory"));
  const Environment pocl{{"OCL_ICD_VENDORS", std::string(prefix) + "/etc/OpenCL/vendors"},
                         {"LD_DEBUG", "files"}};
  const std::string loaded = box.expect("match", builtin, pocl).err;
  for (const std::string backend : {"opencl", "level_zero", "cuda", "hip"}) {
    CHECK((loaded.find("adapter_urr_" + backend) != std::string::npos) == (backend == "opencl"));
  }
}

TEST_CASE(
    "timing does not keep a command buffer from running on PoCL, which is strict about queues") {
  const Sandbox box;
  box.record(
      ur_case(GENERATE("command_buffer_in_order", "command_buffer_with_branches_and_events")), {},
      on_pocl());
  box.expect("match", {"--strict", "--adapter", "system"}, on_pocl());
}

TEST_CASE("an absent device is exit 3, with its backend and the reason") {
  const Sandbox box;
  box.record(ur_case("compile_and_link"));
  const Words adapter = GENERATE(Words{}, builtin);
  const auto refusal = [&](const std::string& device) {
    return box.expect("unsupported", adapter + Words{"--device", device}, no_gpu).err;
  };
  CHECK_THAT(refusal("cuda:0"), ContainsSubstring("cuda:0") && ContainsSubstring("NVIDIA"));
  CHECK_THAT(refusal("opencl:7"), ContainsSubstring("no device opencl:7, only opencl:0"));
  for (const std::string backend : {"level_zero", "hip"}) {
    CHECK_THAT(refusal(backend + ":0"),
               ContainsSubstring("cannot replay on " + backend + ":0") &&
                   ContainsSubstring("the builtin " + backend + " adapter offers no device"));
  }
}

TEST_CASE("a copy of urr without its adapters names the missing file") {
  const Sandbox box;
  box.record(ur_case("compile_and_link"));
  fs::create_directory(box.path("bin"));
  fs::copy_file(built("bin/urr"), box.path("bin/urr"));
  const Outcome outcome = box.run(Words{"bin/urr", "replay", "run.urr"} + builtin);
  CHECK(outcome.status == 3);
  CHECK_THAT(outcome.err, ContainsSubstring("lib/urr/libur_adapter_urr_opencl.so is missing"));
}

TEST_CASE("faults beneath a builtin adapter get their verdicts") {
  const Sandbox box;
  box.record(ur_case("blend_on_shared_memory"));
  const Replayed wrong = box.expect("diverged", builtin, with_fault("corrupt-output"));
  CHECK(wrong.number("differing_bytes") == 1);
  CHECK(wrong.report.at("culprit").at("kernel") == "blend");
  box.expect("diverged", builtin, with_fault("skip-launch"));
  CHECK(box.expect("crashed", builtin, with_fault("crash")).report.at("culprit").at("kernel") ==
        "blend");
}

TEST_CASE("the builtin adapter gives kernels their recorded sub-group size") {
  const Sandbox box;
  // Intel's runtime then makes sub-groups of 4, which it never chooses by itself.
  box.record(sycl_case("sub_groups"), {}, {{"CL_CONFIG_CPU_VECTORIZER_MODE", "4"}});
  REQUIRE(box.notes("kernel").at(0).at("sub_group_size") == 4);
  CHECK(box.expect("match", builtin).report.at("caveats").empty());
  // The system's adapter cannot be told the size.
  CHECK_THAT(box.expect("diverged").report.at("caveats").dump(),
             ContainsSubstring("had sub-groups of 4 when recorded"));
}

}  // namespace
}  // namespace urr::tests
