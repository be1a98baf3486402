// The samples, the cases of tests/programs and random programs: each replays, and each catches a
// planted fault. CTest runs the two hidden tests once for each case; see list_cases.cmake.in.
#include <catch2/generators/catch_generators.hpp>

#include "tests/end_to_end/harness.hpp"
#include "tests/retarget/builtin.hpp"

namespace urr::tests {
namespace {

const Environment tracking_on{{"URR_PAGE_TRACKING", "all"}, {"URR_FAST_PATHS", "all"}};
const Environment tracking_off{{"URR_PAGE_TRACKING", "off"}, {"URR_FAST_PATHS", "off"}};
/// Without command buffers their kernels are launched one by one, and so are skipped too.
const Environment without_kernels = with_fault("skip-launch,no-command-buffers");

std::string setting(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

Words chosen_case() {
  return {built("tests/programs/" + setting("URR_TEST_PROGRAM")), setting("URR_TEST_CASE")};
}

/// Where another thread writes beside a kernel, those bytes rightly go unchecked.
bool may_leave_bytes_unchecked(const Words& program) {
  const std::string& name = program.back();
  return name.starts_with("thread") || name.starts_with("host_task") ||
         name.starts_with("kernel_spins") || name.ends_with("host_task");
}

/// Returns how the trace is to be replayed to leave nothing unchecked unless it must.
Words replay_options(const Words& program) {
  return may_leave_bytes_unchecked(program) ? Words{} : Words{"--strict"};
}

/// Where the stock adapter lacks a feature, the program runs on urr's own.
Environment adapter_after(const Outcome& on_stock_adapter) {
  if (on_stock_adapter.status != 77) return {};
  return {{"UR_ADAPTERS_FORCE_LOAD", built("lib/urr/libur_adapter_urr_opencl.so")}};
}

/// The trace is of a correct program.
void check_finds_no_fault(const Sandbox& box) {
  const Json report = box.urr({"check", "run.urr", "--json"}).json();
  INFO(report.dump(1));
  for (const Json& finding : report.at("findings")) {
    CHECK(finding.at("kind") != "race");
    CHECK(finding.at("kind") != "use_after_free");
  }
}

void check_round_trip(const Words& program) {
  const Sandbox box;
  Words options = program.back().starts_with("kernel_spins") ? Words{"--wait", "0.3"} : Words{};
  Outcome native = box.run(program);
  Environment recording = tracking_on + adapter_after(native);
  if (native.status == 77) native = box.run(program, recording);
  const Outcome recorded = box.record(program, options, recording);
  REQUIRE(native.status == 0);
  CHECK(recorded.out == native.out);
  CHECK_THAT(recorded.err, ContainsSubstring("; replayable\n"));
  check_finds_no_fault(box);

  CHECK(box.expect("match", replay_options(program), tracking_on).number("checked_bytes") > 0);
  box.expect("diverged", {}, tracking_on + without_kernels);
  check_builtin_adapter(box, program, replay_options(program));

  const Json functions = box.info().at("functions");
  if (functions.contains("urCommandBufferCreateExp")) {
    box.expect("match", replay_options(program), with_fault("no-command-buffers"));
  }
  const bool is_sample = program.size() == 1;
  if (is_sample || functions.contains("urUSMHostAlloc") || functions.contains("urUSMSharedAlloc")) {
    std::filesystem::rename(box.path(), box.path("first.urr"));
    recording["URR_PAGE_TRACKING"] = "off";
    CHECK(box.record(program, options, recording).out == native.out);
    box.expect("match", replay_options(program), tracking_off);
    const Outcome compared = box.urr({"diff", "first.urr", "run.urr"});
    INFO(compared.out);
    // That one leaves halves of addresses behind.
    CHECK((compared.status == 0 || program.back() == "kernel_overwrites_half_a_pointer"));
  }
}

TEST_CASE("a case records, replays, and diverges without its kernels", "[.match]") {
  check_round_trip(chosen_case());
}

TEST_CASE("what cannot be replayed is named at once, and replay runs up to it", "[.unreplayable]") {
  const Sandbox box;
  const Outcome recorded = box.record(chosen_case(), {}, adapter_after(box.run(chosen_case())));
  const Json info = box.info();
  CHECK(info.at("replayable") == false);
  check_finds_no_fault(box);
  Json obstacle;
  for (const Json& problem : info.at("problems")) {
    if (obstacle.is_null() && problem.at("severity") == "unreplayable") obstacle = problem;
  }
  const std::string from_call = "from call " + obstacle.at("call").dump() + " on";
  CHECK_THAT(recorded.err, ContainsSubstring("urr: the trace is not replayable " + from_call));
  CHECK_THAT(box.urr({"info", "run.urr"}).out, ContainsSubstring(from_call));

  const Replayed replayed = box.expect("unsupported");
  CHECK(replayed.report.at("stop").at("call") == obstacle.at("call"));
  CHECK(replayed.number("checked_bytes") > 0);
  CHECK(box.expect("unsupported", {"--adapter", "builtin"}).report.at("stop") ==
        replayed.report.at("stop"));
  // A divergence before that call stays the verdict.
  CHECK(box.expect("diverged", {}, without_kernels).report.at("stop").at("verdict") ==
        "unsupported");
}

TEST_CASE("every sample prints the same when recorded, and replays") {
  const std::string sample = GENERATE("stencil", "reduction", "pipeline", "bare_ur");
  INFO(sample);
  check_round_trip({built("samples/" + sample)});
}

// For a long run, set the number of programs and the first seed in the two variables.
TEST_CASE("random race-free programs replay, and diverge if one launch is lost") {
  const int first = std::stoi(setting("URR_RANDOM_SEED", "1"));
  for (int seed = first; seed < first + std::stoi(setting("URR_RANDOM_PROGRAMS", "24")); ++seed) {
    INFO("seed " << seed);
    const Sandbox box;
    const Environment& tracking = seed % 2 == 0 ? tracking_on : tracking_off;
    const Outcome recorded =
        box.record({built("tests/programs/random_program"), std::to_string(seed)},
                   {"--outputs", seed % 3 == 0 ? "all" : "observed"}, tracking);
    check_finds_no_fault(box);
    const Words options{"--strict", "--schedule", seed % 5 == 0 ? "serial" : "recorded"};
    box.expect("match", options + Words{"--no-timing"}, tracking);
    // From here on, half of the traces hold a replay's results.
    if (seed % 4 >= 2)
      box.expect("match", options + Words{"--save", "run.urr", "--force"}, tracking);
    box.expect("match", options + Words{"--adapter", "builtin"}, tracking);
    if (has_level_zero()) {
      box.expect("match", options + on_level_zero + Words{"--adapter", "builtin"},
                 level_zero_stand_in());
    }
    box.expect("diverged", options, tracking + with_fault("skip-launch:" + recorded.out));
  }
}

}  // namespace
}  // namespace urr::tests
