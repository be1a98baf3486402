// extract, and the filters that it shares with dump and export.
#include <catch2/generators/catch_generators.hpp>

#include <random>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

std::vector<Json> dumped(const Sandbox& box, const Words& filters) {
  const Outcome outcome = box.urr(Words{"dump", "run.urr", "--json"} + filters);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.json_lines();
}

TEST_CASE("filters pick lines of the whole dump, with the same object names") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  const std::vector<Json> all = box.calls();
  const std::vector<Json> launches = box.calls("urEnqueueKernelLaunch");
  REQUIRE(launches.size() == 5);
  using Lines = std::vector<Json>;

  CHECK(dumped(box, {"--calls", "-2,9-10", "--calls", "20"}) ==
        Lines{all[0], all[1], all[8], all[9], all[19]});
  CHECK(dumped(box, {"--calls", "12-"}) == Lines(all.begin() + 11, all.end()));
  CHECK(dumped(box, {"--function", "KernelLaunch", "--thread", "1"}) == launches);
  CHECK(dumped(box, {"--launch", "2-3"}) == Lines{launches[1], launches[2]});
  CHECK(dumped(box, {"--kernel", "wic", "--launch", "last"}) == Lines{launches[4]});
  CHECK(dumped(box, {"--kernel", "^add$", "--kernel", "iota", "--launch", "1,3"}) ==
        Lines{launches[0], launches[3]});

  Lines named = all;
  std::erase_if(named, [](const Json& call) { return call.value("kernel", "") != "twice"; });
  CHECK(dumped(box, {"--kernel", "twice"}) == named);

  const Lines with_notes = dumped(box, {"--launch", "2", "--notes"});
  REQUIRE(with_notes.size() == 2);
  REQUIRE(with_notes[1].at("commands").size() == 1);
  CHECK(with_notes[1].at("commands").at(0).at("call") == launches[1].at("call"));
}

TEST_CASE("a malformed or empty selection is exit 2, and says what there is") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  const std::vector<std::pair<Words, std::string>> mistakes = {
      {{"--calls", "1..3"}, "is no range"},
      {{"--calls", "3,"}, "is no range"},
      {{"--calls", "99999999999999999999"}, "is no range"},
      {{"--calls", "9-3"}, "ends before it starts"},
      {{"--calls", "0"}, "start at 1"},
      {{"--calls", "9000-"}, "which has " + box.info().at("calls").dump() + " calls"},
      {{"--thread", "2"}, "on 1 thread"},
      {{"--kernel", "blur"}, R"(it has "iota", "add", "twice")"},
      {{"--kernel", "^dd"}, "no kernel"},
      {{"--kernel", "add", "--launch", "3"}, "2 launches to choose from"},
      {{"--function", "Image"}, "urContextCreate"}};
  for (const auto& [filters, message] : mistakes) {
    const Outcome outcome = box.urr(Words{"dump", "run.urr"} + filters);
    CHECK(outcome.status == 2);
    CHECK(outcome.out.empty());
    CHECK_THAT(outcome.err, ContainsSubstring(message));
  }
}

const Environment without_kernels = with_fault("skip-launch,no-command-buffers");

/// Records into whole.urr, so that run.urr is free for what is extracted.
void record_whole(const Sandbox& box, const Words& program, const std::string& outputs) {
  box.record(program, {"--outputs", outputs});
  std::filesystem::rename(box.path(), box.path("whole.urr"));
}

Outcome try_extract(const Sandbox& box, const Words& filters, const Environment& environment = {}) {
  return box.urr(Words{"extract", "whole.urr", "--force", "-o", "run.urr"} + filters, environment);
}

Outcome extract(const Sandbox& box, const Words& filters, const Environment& environment = {}) {
  Outcome outcome = try_extract(box, filters, environment);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

std::vector<Json> launches_in(const Sandbox& box, const std::string& file) {
  return box.urr({"dump", file, "--json", "--launch", "1-"}).json_lines();
}

TEST_CASE("each launch of an extracted kernel has its own inputs, and a fault in it is named") {
  const std::string outputs = GENERATE("all", "observed");
  const Sandbox box;
  record_whole(box, ur_case("chain_on_device_memory"), outputs);
  // With all outputs no device is used, so one that crashes does no harm.
  const Outcome outcome =
      extract(box, {"--kernel", "add"}, outputs == "all" ? with_fault("crash") : Environment{});
  CHECK_THAT(outcome.err, ContainsSubstring(outputs == "all" ? "come from the recording on"
                                                             : "come from a replay on opencl:0"));
  CHECK((box.info().dump().find("come from a replay on") == std::string::npos) ==
        (outputs == "all"));

  const std::vector<Json> before = launches_in(box, "whole.urr");
  const std::vector<Json> after = launches_in(box, "run.urr");
  REQUIRE(after.size() == 2);
  CHECK(box.info().at("kernels").size() == 1);
  CHECK(box.expect("match", {"--strict"}).number("checked_bytes") == 2 * 1024);
  for (const int index : {0, 1}) {
    CHECK(after[index].at("original_call") == before[1 + 2 * index].at("call"));
    const Environment fault = with_fault("corrupt-output:" + std::to_string(index + 1));
    CHECK(box.expect("diverged", {}, fault).report.at("culprit").at("call") ==
          after[index].at("call"));
  }

  std::filesystem::rename(box.path(), box.path("whole.urr"));
  extract(box, {"--launch", "last"}, with_fault("crash"));
  CHECK(box.expect("match", {"--strict"}).number("checked_bytes") == 1024);
}

TEST_CASE("a launch stands alone whichever way it gets to its memory") {
  const Words program =
      GENERATE(ur_case("sub_buffers"), ur_case("pointer_table_in_a_buffer"),
               ur_case("map_for_writing"), ur_case("sampled_image_copies_its_host_memory"),
               ur_case("program_variable_by_name"), ur_case("compile_and_link"),
               sycl_case("list_built_by_a_kernel"), sycl_case("host_writes_between_launches"),
               Words{built("tests/programs/device_global_cases"), "pointer_stored_by_a_kernel"});
  INFO(program.back());
  static int recorded = 0;
  const Sandbox box;
  record_whole(box, program, recorded++ % 2 == 0 ? "all" : "observed");
  extract(box, {"--launch", "last"});
  box.expect("match", {"--strict"});
  box.expect("diverged", {}, without_kernels);
}

TEST_CASE("a launch that rewrites the same values gets a warning, and the first such launch none") {
  const Sandbox box;
  record_whole(box, ur_case("same_values_written_again"), GENERATE("all", "observed"));
  const auto warns = ContainsSubstring("leaves memory as it was");
  // On device memory, and then on shared.
  for (const int first : {1, 3}) {
    CHECK_THAT(extract(box, {"--launch", std::to_string(first)}).err, !warns);
    box.expect("diverged", {}, without_kernels);
    CHECK_THAT(extract(box, {"--launch", std::to_string(first + 1)}).err, warns);
    CHECK_THAT(box.expect("unchecked", {"--strict"}, without_kernels).report.dump(), warns);
  }
  CHECK_THAT(extract(box, {"--kernel", "iota"}).err, warns && ContainsSubstring("1 later launch"));
  box.expect("match", {"--strict"});
}

TEST_CASE("memory that a selection does not need is left out") {
  const Sandbox box;
  record_whole(box, ur_case("same_noise_uploaded_again"), "all");
  extract(box, {"--function", "urProgramBuild"});
  CHECK(std::filesystem::file_size(box.path()) < 20000);
  CHECK(box.calls("urUSMDeviceAlloc").empty());
  box.expect("unchecked");

  // Its input and its result differ in one word, so they share nearly all their chunks.
  extract(box, {"--kernel", "iota"});
  CHECK(std::filesystem::file_size(box.path()) < (21 << 20));
  CHECK(box.calls("urEnqueueUSMMemcpy").empty());
  CHECK(box.expect("match", {"--strict"}).number("checked_bytes") == (20 << 20));
}

// For a long run, set the number of programs in the variable.
TEST_CASE("random ranges of random programs replay as match") {
  const char* count = std::getenv("URR_RANDOM_EXTRACTS");
  for (int seed = 1; seed <= (count != nullptr ? std::stoi(count) : 4); ++seed) {
    const Sandbox box;
    record_whole(box, {built("tests/programs/random_program"), std::to_string(seed)},
                 seed % 2 == 0 ? "all" : "observed");
    const std::vector<Json> launches = launches_in(box, "whole.urr");
    std::mt19937 random(seed);
    for (int round = 0; round < 2; ++round) {
      std::string ranges;
      for (int part = 0; part < 3; ++part) {
        const int call = launches.at(random() % launches.size()).at("call");
        ranges += (part == 0 ? "" : ",") + std::to_string(call - random() % 12) + "-" +
                  std::to_string(call + random() % 30);
      }
      INFO("seed " << seed << ", calls " << ranges);
      extract(box, {"--calls", ranges});
      box.expect("match", {"--strict"});
    }
  }
}

TEST_CASE("the bytes of a replay that diverges are not taken as expected unless that is allowed") {
  const Sandbox box;
  record_whole(box, ur_case("chain_on_device_memory"), "observed");
  const Environment faulty = with_fault("corrupt-output:2");
  const Outcome refused = try_extract(box, {"--kernel", "add"}, faulty);
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, ContainsSubstring("diverges from whole.urr"));
  CHECK(try_extract(box, {"--kernel", "add", "--device", "opencl:9"}).status == 3);
  CHECK(try_extract(box, {"--kernel", "twice"}, with_fault("crash:1")).status == 4);
  CHECK(try_extract(box, {}).status == 2);
  CHECK(try_extract(box, {"--function", "Release"}).status == 2);
  for (const auto& entry : std::filesystem::directory_iterator(box.path(""))) {
    const std::string name = entry.path().filename();
    CHECK((name == "whole.urr" || name == ".in" || name == ".out" || name == ".err"));
  }

  CHECK_THAT(extract(box, {"--kernel", "add", "--allow-divergence"}, faulty).err,
             ContainsSubstring("warning: the expected results may be wrong"));
  CHECK_THAT(box.expect("unchecked", {"--strict"}, with_fault("corrupt-output:1")).report.dump(),
             ContainsSubstring("the expected results may be wrong"));
}

TEST_CASE("a launch that crashes the only device is extracted with its inputs") {
  const Sandbox box;
  record_whole(box, ur_case("chain_on_device_memory"), "observed");
  CHECK_THAT(extract(box, {"--kernel", "twice"}, with_fault("crash:3")).err,
             ContainsSubstring("ended as crashed"));
  CHECK(launches_in(box, "run.urr").size() == 1);
  CHECK(box.notes("preset").size() == 1);
  CHECK(box.expect("crashed", {}, with_fault("crash")).report.at("culprit").at("kernel") ==
        "twice");
  box.expect("unchecked");
}

TEST_CASE("what follows a call that cannot be replayed is refused, and what precedes it is not") {
  const Sandbox box;
  record_whole(box, ur_case("native_buffer"), "observed");
  const Outcome refused = try_extract(box, {"--launch", "last"});
  CHECK(refused.status == 3);
  CHECK_THAT(refused.err, ContainsSubstring("not replayable from call"));
  extract(box, {"--launch", "1"});
  box.expect("match", {"--strict"});
}

}  // namespace
}  // namespace urr::tests
