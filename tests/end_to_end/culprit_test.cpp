// Which command is named for a wrong result, a crash or a hang, in each way of finding out.
#include <catch2/generators/catch_generators.hpp>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

/// The reference runs on the system's adapter, where the faults lie dormant.
const Words against{"--adapter", "builtin", "--against", "opencl:0", "--against-adapter", "system"};

Environment on_builtin(const std::string& fault) {
  return with_fault(fault) + Environment{{"URR_TEST_FAULT_ONLY_BUILTIN", "1"}};
}

/// Plants each fault in each of the twelve kernels in turn.
void check_each_is_named(const Sandbox& box, const Words& faults, const Words& options,
                         Environment (*plant)(const std::string&) = with_fault) {
  const std::vector<Json> launches = box.calls("urEnqueueKernelLaunch");
  REQUIRE(launches.size() == 12);
  box.expect("match", options);
  for (const std::string& fault : faults) {
    for (int stage = 1; stage <= 12; ++stage) {
      INFO(fault << " in stage " << stage);
      const std::string verdict = fault == "crash" ? "crashed" : "diverged";
      const Json report = box.expect(fault == "hang" ? "hung" : verdict, options,
                                     plant(fault + ":" + std::to_string(stage)))
                              .report;
      CHECK(report.at("culprit").at("call") == launches[stage - 1].at("call"));
      CHECK(report.at("culprit").at("kernel") == "stage" + std::to_string(stage));
      CHECK(report.at("differences").size() <= 1);
    }
  }
}

TEST_CASE("whichever of twelve kernels is wrong is named from all outputs") {
  const Sandbox box;
  box.record(ur_case("chain_of_twelve_kernels"), {"--outputs", "all"});
  check_each_is_named(box, {"skip-launch", "corrupt-output"}, {});
}

TEST_CASE("whichever of twelve kernels crashes or hangs is named") {
  const Sandbox box;
  box.record(ur_case("chain_of_twelve_kernels"));
  check_each_is_named(box, {"crash", "hang"}, {"--timeout", "1"});
}

TEST_CASE("whichever of twelve kernels is wrong is named against a reference") {
  const Sandbox box;
  box.record(ur_case("chain_of_twelve_kernels"));
  check_each_is_named(box, {"skip-launch"}, against, on_builtin);
  // The second is a stray write to the kernel's input.
  for (const std::string fault : {"corrupt-output:5", "corrupt-input:5"}) {
    CHECK(box.expect("diverged", against, on_builtin(fault)).report.at("culprit").at("kernel") ==
          "stage5");
  }
}

TEST_CASE("whichever of twelve kernels is wrong is named from a saved replay") {
  const Sandbox box;
  box.record(ur_case("chain_of_twelve_kernels"));
  const std::vector<Json> calls = box.calls();
  box.expect("match", {"--save", "run.urr", "--force"});
  CHECK(box.calls() == calls);
  CHECK(box.expect("match").number("checked_bytes") == 14 * 1024);
  check_each_is_named(box, {"corrupt-output"}, {});
}

TEST_CASE("a default trace narrows a wrong result to the commands that lead to it") {
  const Sandbox box;
  box.record(ur_case("numbers_of_each_type"));
  const Json report = box.expect("diverged", {}, with_fault("skip-launch:4")).report;
  CHECK(report.at("culprit").is_null());
  std::map<std::string, bool> kernels;
  for (const Json& suspect : report.at("suspects")) {
    if (!suspect.at("kernel").is_null()) kernels[suspect.at("kernel")] = suspect.at("wrote_there");
  }
  CHECK(kernels == std::map<std::string, bool>{{"ramp", false}, {"label", true}});
  CHECK_THAT(box.urr({"replay", "run.urr"}, with_fault("skip-launch:4")).out,
             ContainsSubstring("\"label\", which writes there") && ContainsSubstring("--against"));
}

TEST_CASE("a culprit comes with its argument, allocation, element, row and values") {
  const Sandbox box;
  box.record(ur_case("floats_copied_in_rows"), {"--outputs", "all"});
  const Environment fault = with_fault("scale-output");
  const Json culprit = box.expect("diverged", {}, fault).report.at("culprit");
  const Json wanted{{"kernel", "ramp"},
                    {"argument", 0},
                    {"type", "f32"},
                    {"index", 10},
                    {"row", 1},
                    {"column", 2},
                    {"elements", 1},
                    {"expected_value", "11.5"},
                    {"actual_value", "11.615"},
                    {"allocation", box.calls("urUSMDeviceAlloc").at(0).at("call")}};
  for (const auto& [field, value] : wanted.items()) CHECK(culprit.at(field) == value);
  CHECK_THAT(
      box.urr({"replay", "run.urr"}, fault).out,
      ContainsSubstring("kernel \"ramp\", argument 0") &&
          ContainsSubstring("index 10 (row 1, column 2, offset 40): expected 11.5, got 11.615"));
}

TEST_CASE("a good device's results replace those of a run that went wrong when it was recorded") {
  const Sandbox box;
  const std::string outputs = GENERATE("observed", "all");
  const auto [name, launch] = GENERATE(
      table<std::string, int>({{"chain_of_twelve_kernels", 7}, {"blend_on_shared_memory", 1}}));
  CAPTURE(outputs, name);
  const Environment fault = with_fault("corrupt-output:" + std::to_string(launch));
  // urr puts its layer before what is preloaded already, so the fault is beneath the recorder.
  CHECK(box.try_record(ur_case(name), {"--outputs", outputs}, fault).status == 1);
  box.expect("match", {}, fault);

  const Json both = box.expect("diverged", against).report;
  CHECK_THAT(both.at("caveats").dump(), ContainsSubstring("not with the recording"));
  const Json call = box.calls("urEnqueueKernelLaunch").at(launch - 1).at("call");
  CHECK(box.expect("diverged", against, on_builtin(fault.at("URR_TEST_FAULT")))
            .report.at("culprit")
            .at("call") == call);

  CHECK_THAT(box.expect("diverged", {"--save", "run.urr", "--force"}).err,
             ContainsSubstring("differ from the recorded"));
  box.expect("match", {"--strict"});
  CHECK(box.expect("diverged", {}, fault).report.at("culprit").at("call") == call);
}

TEST_CASE("a saved replay keeps pointers, images and parts of released buffers right") {
  const Sandbox box;
  box.record(GENERATE(ur_case("sub_buffers"), ur_case("image_write_copy_read"),
                      sycl_case("hashes_that_hit_an_allocation"),
                      sycl_case("list_built_by_a_kernel")));
  const std::uint64_t observed =
      box.expect("match", {"--save", "run.urr", "--force"}).number("checked_bytes");
  CHECK(box.expect("match", {"--strict"}).number("checked_bytes") > observed);
}

TEST_CASE("a reference that fails gives no verdict on the other device, and saves nothing") {
  const Sandbox box;
  box.record(ur_case("chain_of_twelve_kernels"));
  const Words swapped{"--adapter",         "system", "--against", "opencl:0",
                      "--against-adapter", "builtin"};
  CHECK_THAT(
      box.expect("unsupported", swapped, on_builtin("crash:3")).report.at("stop").at("reason"),
      ContainsSubstring("reference") && ContainsSubstring("SIGSEGV"));
  CHECK_THAT(box.expect("unsupported", {"--against", "opencl:9"}).report.at("stop").at("reason"),
             ContainsSubstring("opencl:9"));
  box.expect("crashed", {"--save", "saved.urr"}, with_fault("crash:3"));
  CHECK_FALSE(std::filesystem::exists(box.path("saved.urr")));
  CHECK_THAT(box.urr({"replay", "run.urr", "--save", "run.urr"}).err, ContainsSubstring("--force"));
}

TEST_CASE("each command's times and the bytes of a difference can be written out") {
  const Sandbox box;
  box.record(ur_case("chain_of_twelve_kernels"), {"--outputs", "all"});
  const Json difference = box.expect("diverged", {"--times", "times.csv", "--differences", "bytes"},
                                     with_fault("corrupt-output:5"))
                              .report.at("differences")
                              .at(0);
  std::string expected = read_file(box.path(difference.at("expected_file")));
  expected.at(41) ^= 1;
  CHECK(read_file(box.path(difference.at("actual_file"))) == expected);

  std::istringstream rows(read_file(box.path("times.csv")));
  std::string header;
  std::getline(rows, header);
  CHECK(header == "call,submit_ns,start_ns,end_ns,differs");
  int count = 0;
  char comma = 0;
  for (std::uint64_t call = 0, submit = 0, start = 0, end = 0, differs = 0;
       rows >> call >> comma >> submit >> comma >> start >> comma >> end >> comma >> differs;
       ++count) {
    CHECK((submit <= start && start <= end && end < submit + 60'000'000'000));
    CHECK((differs == 1) == (call == difference.at("call")));
  }
  CHECK(count == 14);
}

}  // namespace
}  // namespace urr::tests
