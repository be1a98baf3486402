// check and diff on recordings of real programs.
#include <catch2/generators/catch_generators.hpp>

#include <set>
#include <sstream>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

Outcome check(const Sandbox& box) {
  return box.urr({"check", "run.urr", "--json"});
}

/// The possible ones too.
Json races_in(const Sandbox& box) {
  Json races = Json::array();
  const Json report = check(box).json();
  for (const Json& finding : report.at("findings")) {
    if (finding.at("kind").get<std::string>().ends_with("race")) races.push_back(finding);
  }
  return races;
}

void keep_as_first(const Sandbox& box) {
  std::filesystem::rename(box.path(), box.path("first.urr"));
}

TEST_CASE("an omitted dependency is a race, even where the run passed, and diff shows it") {
  const Sandbox box;
  box.record({built("samples/pipeline")}, {"--outputs", "all"});
  CHECK(box.urr({"check", "run.urr"}).out == "clean: nothing found in 48 commands\n");
  keep_as_first(box);

  // urr then waits for every command, so the result is right, and those waits order nothing.
  const Outcome recorded =
      box.record({built("samples/pipeline"), "--omit-dependency"}, {"--outputs", "all"});
  CHECK_THAT(recorded.out, ContainsSubstring("correct"));
  const Outcome checked = check(box);
  CHECK(checked.status == 1);
  const Json race = checked.json().at("findings").at(0);
  CHECK(race.at("kind") == "race");
  CHECK(race.at("memory") == "usm#2");
  CHECK(race.at("calls").at(0) == box.calls("urEnqueueUSMMemcpy").at(1).at("call"));
  CHECK(race.at("calls").at(1) == box.calls("urEnqueueKernelLaunch").at(4).at("call"));
  CHECK_THAT(race.at("kernels").at(0).get<std::string>(), ContainsSubstring("Smooth"));
  CHECK_THAT(box.urr({"check", "run.urr"}).out,
             ContainsSubstring("on queue#2 writes through argument"));

  const Outcome compared = box.urr({"diff", "first.urr", "run.urr", "--json"});
  CHECK(compared.status == 1);
  CHECK(compared.json().at("difference").at("what") == "what it waits for");
  CHECK(compared.json().at("difference").at("calls").at(1) == race.at("calls").at(1));
}

TEST_CASE("random programs that lose dependencies have the races that their own order gives") {
  const char* wanted = std::getenv("URR_RANDOM_PROGRAMS");
  int racy_programs = 0;
  for (int seed = 1; seed <= (wanted != nullptr ? std::stoi(wanted) : 10); ++seed) {
    INFO("seed " << seed);
    const Sandbox box;
    std::istringstream printed(box.record({built("tests/programs/random_program"),
                                           std::to_string(seed), std::to_string(1 + seed % 5)})
                                   .out);
    std::vector<std::uint64_t> commands{0};
    for (const Json& call : box.calls()) {
      const bool is_command = call.at("function").get<std::string>().starts_with("urEnqueue");
      if (is_command && call.at("args").at("hQueue") != "queue#1")
        commands.push_back(call.at("call"));
    }
    // By the later command first.
    std::set<std::pair<std::uint64_t, std::uint64_t>> races;
    for (std::size_t first = 0, second = 0; printed >> first >> second;) {
      races.emplace(commands.at(second), commands.at(first));
    }

    const Json findings = races_in(box);
    REQUIRE(findings.empty() == races.empty());
    for (const Json& finding : findings) {
      CHECK(finding.at("kind") == "race");
      CHECK(races.contains({finding.at("calls").at(1), finding.at("calls").at(0)}));
    }
    if (races.empty()) continue;
    ++racy_programs;
    CHECK(findings.at(0).at("calls").at(1) == races.begin()->first);
  }
  CHECK(racy_programs > 0);
}

TEST_CASE("a free that relies on the adapter to wait is a finding") {
  const Sandbox box;
  box.record(ur_case("done_by_blocking_free"));
  const Outcome checked = check(box);
  CHECK(checked.status == 1);
  CHECK(checked.json().at("findings").at(0).at("kind") == "free_in_use");
}

TEST_CASE("a trace that ends early gets no clean bill from check or diff") {
  const Sandbox box;
  box.try_record(ur_case("sigkill_after_500_launches"));
  const Outcome checked = check(box);
  CHECK(checked.status == 3);
  CHECK(checked.json().at("verdict") == "partial");
  CHECK(checked.json().at("findings").empty());
  const Outcome compared = box.urr({"diff", "run.urr", "run.urr"});
  CHECK(compared.status == 3);
  CHECK_THAT(compared.out, ContainsSubstring("run.urr ends early"));

  write_file(box.path("text.urr"), "no trace");
  CHECK(box.urr({"check", "text.urr"}).status == 2);
  CHECK(box.urr({"diff", "run.urr", "text.urr"}).status == 2);
}

TEST_CASE("diff finds an early batch's input beside threads, though the last contents agree") {
  const Sandbox box;
  const Words program = sycl_case("batches_beside_other_threads");
  const Environment shape = GENERATE(Environment{}, Environment{{"URR_TEST_HOST_TASKS", "1"}});
  const Words options = GENERATE(Words{"--force"}, Words{"--force", "--overlap"});
  box.record(program, options, shape);
  std::filesystem::rename(box.path(), box.path("first.urr"));
  box.record(program, options, shape);
  CHECK(box.urr({"diff", "first.urr", "run.urr"}).status == 0);
  box.record(program, options, shape + Environment{{"URR_TEST_OTHER_INPUT", "1"}});
  const Outcome compared = box.urr({"diff", "first.urr", "run.urr", "--json"});
  INFO(compared.out);
  REQUIRE(compared.status == 1);
  CHECK(compared.json().at("difference").at("offset") == 28);
}

TEST_CASE("diff lets threads take their turns at one buffer in another order") {
  const Sandbox box;
  box.record(sycl_case("threads_take_turns_at_one_buffer"));
  std::filesystem::rename(box.path(), box.path("first.urr"));
  box.record(sycl_case("threads_take_turns_at_one_buffer"), {}, {{"URR_TEST_OTHER_ORDER", "1"}});
  const Outcome compared = box.urr({"diff", "first.urr", "run.urr"});
  INFO(compared.out);
  CHECK(compared.status == 0);
}

TEST_CASE("diff names the first command whose results differ") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"), {"--outputs", "all"});
  keep_as_first(box);
  box.try_record(ur_case("chain_on_device_memory"), {"--outputs", "all"},
                 with_fault("skip-launch:2"));
  const Outcome compared = box.urr({"diff", "first.urr", "run.urr", "--json"});
  CHECK(compared.status == 1);
  const Json difference = compared.json().at("difference");
  CHECK(difference.at("kind") == "result");
  CHECK(difference.at("calls").at(1) == box.calls("urEnqueueKernelLaunch").at(1).at("call"));
}

}  // namespace
}  // namespace urr::tests
