// When floats are close enough, where the first NaN comes from, and which outputs vary.
#include <catch2/generators/catch_generators.hpp>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

/// Else replay would pass over a device that the fault has renamed.
const Words on_system{"--adapter", "system"};

TEST_CASE("one ulp is close, one percent diverges, and so does an integer off by one") {
  const Sandbox box;
  box.record(ur_case("numbers_of_each_type"), {"--outputs", GENERATE("observed", "all")});
  // Either the user gives a tolerance, or the device is another.
  const bool is_given = GENERATE(true, false);
  const Words options = is_given ? Words{"--ulp", "1"} : on_system;
  const auto replay = [&](const std::string& verdict, const std::string& fault) {
    return box.expect(verdict, options, with_fault(is_given ? fault : "other-device," + fault))
        .report;
  };
  CHECK(replay("match", "skip-launch:9").at("tolerance").at("default_because").is_null() ==
        is_given);

  for (const auto& [launch, type] :
       std::map<std::string, std::string>{{"2", "f64"}, {"3", "f16"}, {"4", "f32"}}) {
    const Json close = replay("close", "nudge-output:" + launch).at("close").at(0);
    CHECK(close.at("type") == type);
    CHECK(close.at("max_ulp") == 1);
  }
  CHECK(replay("diverged", "scale-output:4").at("differences").at(0).at("type") == "f32");
  // The second is the integer beside the float in a struct.
  for (const std::string fault : {"nudge-output:5", "nudge-next-output:4"}) {
    CHECK(replay("diverged", fault).at("differences").at(0).at("type") == "i32");
  }
}

TEST_CASE("floats are exact on the recording device, unless they are added atomically") {
  const Sandbox box;
  box.record(ur_case("floats_copied_in_rows"));
  CHECK_THAT(box.urr({"replay", "run.urr"}, with_fault("nudge-output")).out,
             ContainsSubstring("diverged") && ContainsSubstring("--ulp"));
  // The type goes with the bytes through a copy.
  CHECK_THAT(
      box.urr(Words{"replay", "run.urr"} + on_system, with_fault("other-device,nudge-output")).out,
      ContainsSubstring("verdict     close") && ContainsSubstring("f32: 4 ulp, rtol") &&
          ContainsSubstring("holds f32, going by the kernels' SPIR-V"));

  box.record(ur_case("floats_added_atomically"));
  CHECK_THAT(box.expect("close", {}, with_fault("nudge-output")).report.at("tolerance").dump(),
             ContainsSubstring("atomically"));
  box.expect("diverged", {}, with_fault("scale-output"));
}

TEST_CASE("a wrong float sum is not excused by rounding that varies") {
  const Sandbox box;
  box.record(ur_case("floats_added_atomically"));
  const Json report =
      box.expect("diverged", {"--repeat", "3"}, with_fault("wrong-and-noisy-output")).report;
  CHECK(report.at("varying").at(0).at("unstable") == false);
}

TEST_CASE("integers among floats stay exact, and small floats are not judged by large ones") {
  const Sandbox box;
  box.record(ur_case("integers_below_floats"));
  box.expect("diverged", on_system, with_fault("other-device,nudge-before-output"));
  box.record(ur_case("large_and_small_members"));
  box.expect("close", on_system, with_fault("other-device,round-outputs"));
  box.expect("diverged", on_system, with_fault("other-device,round-outputs-and-scale-one"));
}

TEST_CASE("the limits and the types that the user gives are the ones that count") {
  const Sandbox box;
  box.record(ur_case("numbers_of_each_type"));
  // The fault turns 13 into 13.13.
  const Environment percent = with_fault("scale-output:4");
  box.expect("close", {"--rtol", "0.011"}, percent);
  box.expect("diverged", {"--rtol", "0.009"}, percent);
  box.expect("close", {"--atol", "0.14"}, percent);
  box.expect("diverged", {"--atol", "0.12"}, percent);

  const std::vector<Json> allocations = box.calls("urUSMDeviceAlloc");
  const Environment nudge = with_fault("nudge-output:5");
  box.expect("close", {"--ulp", "1", "--as", allocations.at(4).at("call").dump() + "=Float"},
             nudge);
  box.expect("close", {"--ulp", "1", "--as", "f32"}, nudge);
  box.expect("diverged", {"--ulp", "1", "--as", allocations.at(3).at("call").dump() + "=f32"},
             nudge);
  box.expect("diverged", {"--ulp", "1", "--as", "i32,f32"}, nudge);

  for (const Words& wrong : {Words{"--as", "real"},
                             {"--as", "1=f32"},
                             {"--as", "x=f32"},
                             {"--as", "f32,"},
                             {"--ulp", "1.5"},
                             {"--rtol", "-1"},
                             {"--atol", "nan"},
                             {"--repeat", "0"}}) {
    const Outcome outcome = box.urr(Words{"replay", "run.urr"} + wrong);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring(wrong.front()));
  }
}

TEST_CASE("the command that first makes a NaN is named") {
  const Sandbox box;
  box.record(ur_case("root_of_a_negative_number"), {"--outputs", "all"});
  const std::vector<Json> launches = box.calls("urEnqueueKernelLaunch");
  const Json recorded = box.expect("match").report.at("first_nan");
  CHECK(recorded.at("call") == launches.at(2).at("call"));
  CHECK(recorded.at("expected") == true);
  CHECK(recorded.at("index") == 0);

  const Json planted = box.expect("diverged", {"--rtol", "1e9"}, with_fault("nan-output:2")).report;
  CHECK(planted.at("first_nan").at("call") == launches.at(1).at("call"));
  CHECK(planted.at("first_nan").at("expected") == false);

  box.record(ur_case("root_of_a_negative_number"));
  CHECK(box.expect("match").report.at("first_nan").at("made_it") == false);
  CHECK(box.expect("match", {"--against", "opencl:0"}).report.at("first_nan").at("call") ==
        launches.at(2).at("call"));

  // The same bits in an integer are no NaN.
  box.record(ur_case("numbers_of_each_type"), {"--outputs", "all"});
  CHECK(box.expect("diverged", {}, with_fault("nan-output:5")).report.at("first_nan").is_null());
}

TEST_CASE("outputs that vary between runs are shown, and excused only after atomics") {
  const Sandbox box;
  box.record(ur_case("tickets_from_a_counter"));
  const std::vector<Json> downloads = box.calls("urEnqueueUSMMemcpy");
  const Replayed excused = box.expect("match", {"--repeat", "3"}, with_fault("random-output:1"));
  CHECK(excused.number("unchecked_bytes") > 0);
  CHECK(excused.report.at("varying").at(0).at("call") == downloads.at(0).at("call"));
  CHECK(excused.report.at("varying").at(0).at("results") == 3);
  box.expect("unchecked", {"--repeat", "3", "--strict"}, with_fault("random-output:1"));
  box.expect("unchecked", {}, with_fault("random-output:1"));
  box.expect("diverged", on_system + Words{"--repeat", "3"},
             with_fault("other-device,random-output:1"));
  box.expect("diverged", {"--repeat", "3"}, with_fault("skip-launch:1"));

  const Json flaky =
      box.expect("diverged", {"--repeat", "3"}, with_fault("random-output:2")).report;
  CHECK(flaky.at("varying").back().at("call") == downloads.at(1).at("call"));
  CHECK(flaky.at("varying").back().at("unstable") == false);

  box.record(ur_case("chain_on_device_memory"));
  CHECK(box.expect("match", {"--repeat", "3"}).report.at("varying").empty());
}

}  // namespace
}  // namespace urr::tests
