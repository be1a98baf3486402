// Wrapper scripts, fork, exec and daemons.
#include <catch2/generators/catch_generators.hpp>

#include <csignal>
#include <set>

#include "tests/end_to_end/background.hpp"

namespace urr::tests {
namespace {

const std::string cases = ur_case("").front();

Words script(const std::string& text) {
  return {"sh", "-c", text, cases};
}

/// Requires that every trace is whole, is private and replays alone. Returns their launches.
std::multiset<int> check_traces(const Sandbox& box) {
  std::multiset<int> launches;
  for (const std::string& trace : traces_in(box)) {
    const Json info = info_of(box, trace);
    INFO(info.dump());
    CHECK(info.at("complete") == true);
    CHECK(static_cast<int>(std::filesystem::status(box.path(trace)).permissions()) == 0600);
    CHECK(box.urr({"replay", trace, "--json"}).json().at("verdict") == "match");
    launches.insert(info.at("launches").get<int>());
  }
  return launches;
}

TEST_CASE("a process that calls UR, execs and calls it again leaves two whole traces") {
  const Sandbox box;
  box.record(ur_case("exec_after_work"), {},
             {{"URR_TEST_THEN", "exec '" + cases + "' chain_on_device_memory"}});
  const std::string pid = box.info().at("pid").dump();
  CHECK(traces_in(box) == Words{"run." + pid + ".urr", "run.urr"});
  CHECK(check_traces(box) == std::multiset{1, 5});
}

TEST_CASE("an exec ends a trace well, whatever the next program does, and a failed one does not") {
  const Sandbox box;
  const Words program =
      GENERATE(ur_case("exec_after_work"), script("\"$0\" exec_after_work; exit $?"));
  CHECK(box.try_record(program, {}, {{"URR_TEST_THEN", "kill -KILL $$"}}).status == 128 + SIGKILL);
  CHECK(box.info().at("complete") == true);

  CHECK(box.try_record(program).status == 128 + SIGKILL);
  CHECK_THAT(box.info().at("incomplete_because").get<std::string>(), ContainsSubstring("killed"));
}

TEST_CASE("children that are forked without exec get traces of their own") {
  const Sandbox box;
  const auto [name, launches] = GENERATE(table<std::string, std::multiset<int>>(
      {{"fork_before_any_call", {1, 1, 1}}, {"fork_after_finding_the_device", {1, 1}}}));
  box.record(ur_case(name));
  CHECK(check_traces(box) == launches);
}

TEST_CASE("a forked child that uses its parent's context is named as not replayable") {
  const Sandbox box;
  CHECK_THAT(box.record(ur_case("fork_with_a_context")).err, ContainsSubstring("before it forked"));
  box.expect("match");
  const Words traces = traces_in(box);
  REQUIRE(traces.size() == 2);
  CHECK(info_of(box, traces.front()).at("replayable") == false);
  CHECK(box.urr({"replay", traces.front(), "--json"}).json().at("verdict") == "unsupported");
}

TEST_CASE("a daemon that starts its work after the program has ended is recorded") {
  const Sandbox box;
  box.record(ur_case("work_as_a_daemon"), {"--linger", "100"});
  CHECK(check_traces(box) == std::multiset{1});
}

TEST_CASE("record does not wait long for a process that makes no call, and names it") {
  const Sandbox box;
  const Background run(
      box, recording(script("sleep 1000 & \"$0\" chain_on_device_memory"), {"--linger", "0.1"}));
  const Outcome outcome = run.wait();
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, ContainsSubstring("left sleep (") && ContainsSubstring("--linger"));
  CHECK(run.has_processes());
}

TEST_CASE("record does not wait for a child that the shell started before it") {
  const Sandbox box;
  const Background run(box, Words{"sh", "-c", "sleep 1000 & exec \"$@\"", "sh"} +
                                recording(ur_case("chain_on_device_memory"), {"--linger", "1000"}));
  CHECK_THAT(run.wait().err, ContainsSubstring("replayable") && !ContainsSubstring("sleep"));
}

TEST_CASE("a wrapper that clears the environment is named as the cause") {
  const Sandbox box;
  const std::string wrapper = GENERATE(
      "env -i LD_LIBRARY_PATH=\"$LD_LIBRARY_PATH\" "
      "OCL_ICD_VENDORS=\"$OCL_ICD_VENDORS\"",
      "LD_PRELOAD=libm.so.6", "env -u URR_COLLECTOR");
  const Outcome outcome = box.try_record(script(wrapper + " \"$0\" chain_on_device_memory"));
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.out, ContainsSubstring("256 values"));
  CHECK_THAT(outcome.err, ContainsSubstring("calls of ur_cases went unrecorded") &&
                              ContainsSubstring("inside the wrapper"));
  CHECK(traces_in(box).empty());
}

TEST_CASE("a cleared environment stays cleared, and is named beside what was recorded") {
  const Sandbox box;
  const Outcome outcome = box.record(ur_case("exec_after_work"), {}, {{"URR_TEST_THEN", "env"}});
  CHECK(outcome.out.ends_with("\nONLY=this\nAND=that\n"));
  CHECK_THAT(outcome.err, ContainsSubstring("calls of env went unrecorded"));
}

TEST_CASE("a further process's trace replaces an existing file only with --force") {
  const Sandbox box;
  const bool forces = GENERATE(false, true);
  const Outcome outcome = box.run(
      recording(script("\"$0\" chain_on_device_memory; echo precious >run.$$.urr; echo $$ >pid; "
                       "exec \"$0\" blend_on_shared_memory"),
                forces ? Words{"--force"} : Words()));
  CHECK(outcome.status == 0);
  const std::string name = "run." + std::to_string(std::stoi(read_file(box.path("pid"))));
  CHECK(info_of(box, name + (forces ? ".urr" : "-2.urr")).at("launches") == 1);
  CHECK((read_file(box.path(name + ".urr")) == "precious\n") == !forces);
}

TEST_CASE("many processes in a row need few descriptors") {
  const Sandbox box;
  const Outcome outcome = box.run(
      Words{"prlimit", "--nofile=20"} +
          recording(script("for i in $(seq 20); do \"$0\" nothing_read_back 2>&-; done; true")),
      {{"ONEAPI_DEVICE_SELECTOR", "!*:*"}, {"OCL_ICD_VENDORS", box.path("none")}});
  CHECK(outcome.status == 0);
  CHECK(traces_in(box).size() == 20);
}

}  // namespace
}  // namespace urr::tests
