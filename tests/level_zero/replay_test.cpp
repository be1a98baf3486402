// Recording and replay on the stand-in driver. cases_test.cpp replays every case there too.
#include "tests/retarget/builtin.hpp"

namespace urr::tests {
namespace {

const Words on_stand_in{"--device", "level_zero:0", "--adapter", "builtin"};

TEST_CASE("faults on Level Zero get their verdicts") {
  const Sandbox box;
  box.record(ur_case("blend_on_shared_memory"));
  const Environment driver = level_zero_stand_in();
  const Replayed wrong = box.expect("diverged", on_stand_in, driver + with_fault("corrupt-output"));
  CHECK(wrong.number("differing_bytes") == 1);
  CHECK(wrong.report.at("culprit").at("kernel") == "blend");
  CHECK_THAT(wrong.report.at("device"), ContainsSubstring("level_zero:0"));
  box.expect("diverged", on_stand_in, driver + with_fault("skip-launch"));

  const Environment lost = driver + Environment{{"URR_TEST_LEVEL_ZERO", "lost"}};
  CHECK_THAT(box.expect("crashed", on_stand_in, lost).report.at("stop").at("reason"),
             ContainsSubstring("DEVICE_LOST"));
}

TEST_CASE("a trace from Level Zero replays there, and on OpenCL in spite of its build options") {
  const Sandbox box;
  const Environment driver = level_zero_stand_in();
  // oneAPI's Level Zero adapter makes SYCL add this option to every build.
  box.record({built("samples/reduction")}, {},
             driver + Environment{{"UR_ADAPTERS_FORCE_LOAD",
                                   built("lib/urr/libur_adapter_urr_level_zero.so")},
                                  {"SYCL_PROGRAM_APPEND_COMPILE_OPTIONS", "-ze-opt-level=2"}});
  REQUIRE_THAT(box.calls("urProgramBuildExp").at(0).dump(), ContainsSubstring("-ze-opt-level=2"));
  CHECK_THAT(box.expect("match", {"--adapter", "builtin"}, driver).report.at("device"),
             ContainsSubstring("level_zero:0"));
  for (const char* adapter : {"system", "builtin"}) {
    box.expect("match", {"--device", "opencl:0", "--adapter", adapter});
  }
}

}  // namespace
}  // namespace urr::tests
