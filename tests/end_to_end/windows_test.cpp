// Recording less than a whole run: --from and --to, and --no-data.
#include <catch2/generators/catch_generators.hpp>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

const Environment without_kernels = with_fault("skip-launch,no-command-buffers");
const Words chain = ur_case("chain_on_device_memory");

Words launched(const Sandbox& box) {
  Words kernels;
  for (const Json& call : box.calls("urEnqueueKernelLaunch")) kernels.push_back(call.at("kernel"));
  return kernels;
}

/// The programs check their own results, so recording also shows that it changed none.
void check_stands_alone(const Sandbox& box, const Words& options = {}) {
  CHECK(box.info().at("complete") == true);
  box.expect("match", options + Words{"--strict"});
  box.expect("diverged", options, without_kernels);
  CHECK(box.urr({"check", "run.urr"}).status == 0);
}

TEST_CASE("a window holds the launches that its ends name") {
  const auto [options, kernels] = GENERATE(table<Words, Words>({
      {{"--from", "3", "--to", "4"}, {"twice", "add"}},
      {{"--from", "add@2"}, {"add", "twice"}},
      {{"--from", "^tw", "--to", "twice"}, {"twice"}},
      {{"--from", "add", "--to", "+3"}, {"add", "twice", "add"}},
      {{"--to", "add@2"}, {"iota", "add", "twice", "add"}},
  }));
  const Sandbox box;
  box.record(chain, options);
  CHECK(launched(box) == kernels);
}

TEST_CASE("a window's results are checked although the program reads them only later") {
  const Sandbox box;
  const Outcome recorded = box.record(chain, {"--from", "3", "--to", "4"});
  CHECK_THAT(recorded.err, ContainsSubstring("recording from launch 3, of kernel \"twice\""));
  CHECK(box.info().at("window") == Json{{"from", "3"}, {"to", "4"}});
  check_stands_alone(box);
  const Json wrong = box.expect("diverged", {}, with_fault("corrupt-output:2")).report;
  CHECK(wrong.at("suspects").back().at("kernel") == "add");
  const Json launch = box.calls("urEnqueueKernelLaunch").front();

  std::filesystem::rename(box.path(), box.path("window.urr"));
  CHECK(box.urr({"extract", "window.urr", "--kernel", "add", "-o", "run.urr", "-f"}).status == 0);
  box.expect("match");

  box.record(chain, {"--no-data"});
  CHECK(box.calls("urEnqueueKernelLaunch").at(2).at("call") == launch.at("original_call"));
}

TEST_CASE("diff compares what two windows start from") {
  const Sandbox box;
  for (const auto& [launch, name] :
       {std::pair("add@1", "one.urr"), {"add@1", "same.urr"}, {"add@2", "other.urr"}}) {
    box.record(chain, {"--from", launch, "--to", "+1"});
    std::filesystem::rename(box.path(), box.path(name));
  }
  CHECK(box.urr({"diff", "one.urr", "same.urr"}).status == 0);
  const Json found = box.urr({"diff", "one.urr", "other.urr", "--json"}).json();
  CHECK(found.at("difference").at("kind") == "input");
}

TEST_CASE("a window that is malformed or never reached is an error, and leaves no trace") {
  const auto [options, message] = GENERATE(table<Words, std::string>({
      {{"--from", "6"}, "--from 6 was never reached: the program made 5 launches"},
      {{"--from", "add@3"}, "5 launches, 2 of them of a kernel with \"add\" in its name"},
      {{"--from", "twice", "--to", "add@1"}, "is launch 2, which comes before --from twice"},
      {{"--from", "0"}, "--from takes a launch's number from 1"},
      {{"--from", "2-4"}, "but not \"2-4\""},
      {{"--from", "4", "--to", "2"}, "write --to +2"},
      {{"--no-data", "--outputs", "all"}, "does not go with"},
  }));
  const Sandbox box;
  const Outcome outcome = box.try_record(chain, options);
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
  CHECK(!std::filesystem::exists(box.path()));
}

TEST_CASE("a window starts from maps, sub-buffers, pointers, events and commands in flight") {
  const Words end = GENERATE(Words{}, Words{"--to", "+1"});
  const Sandbox box;
  box.record(ur_case("state_outlives_a_window_start"), Words{"--from", "blend"} + end);
  check_stands_alone(box);
}

TEST_CASE("a window's trace does not grow with the run around it") {
  // The stock adapter cannot update a command whose buffer the program has released.
  const auto [name, late, adapter] = GENERATE(table<std::string, std::string, Environment>({
      {"objects_come_and_go", "290", {}},
      {"command_buffer_updated_before_each_run",
       "45",
       {{"UR_ADAPTERS_FORCE_LOAD", built("lib/urr/libur_adapter_urr_opencl.so")}}},
  }));
  const Sandbox box;
  box.record(ur_case(name), {"--from", "3", "--to", "+2"}, adapter);
  const Json early = box.info();
  box.record(ur_case(name), {"--from", late, "--to", "+2"}, adapter);
  CHECK(box.info().at("functions") == early.at("functions"));
  CHECK(box.info().at("data_bytes") == early.at("data_bytes"));
  CHECK(early.at("launches") == 2);
  box.expect("match", {"--strict"});
  box.expect("diverged", {}, without_kernels);
}

TEST_CASE("windows of SYCL programs and of threads replay alone") {
  const auto [program, options] = GENERATE(table<Words, Words>({
      {sycl_case("threads_share_queues"), {"--from", "5", "--to", "+4"}},
      {sycl_case("image_with_sampler"), {"--from", "1", "--to", "+1"}},
      {sycl_case("graph_runs_many_times"), {"--from", "2"}},
      {{built("tests/programs/device_global_cases"), "array_in_the_image"},
       {"--from", "2", "--to", "2"}},
  }));
  INFO(program.back());
  const Sandbox box;
  box.record(program, options);
  box.expect("match");
  box.expect("diverged", {}, without_kernels);
}

TEST_CASE("windows of random programs replay alone") {
  const int seed = GENERATE(1, 2, 3);
  const Sandbox box;
  box.record({built("tests/programs/random_program"), std::to_string(seed)},
             {"--from", std::to_string(3 * seed), "--to", "+6"});
  check_stands_alone(box);
}

void check_is_refused(const Sandbox& box, const Outcome& recorded, const std::string& reason) {
  CHECK_THAT(recorded.err, ContainsSubstring(reason));
  CHECK(box.info().at("replayable") == false);
  CHECK_THAT(box.expect("unsupported").report.at("stop").at("reason"), ContainsSubstring(reason));
}

TEST_CASE("a window keeps a program's variables, or names the one that it cannot read") {
  const Sandbox box;
  const Words program = ur_case("program_variable_persists");
  box.record(program, {"--from", "2", "--to", "2"});
  check_stands_alone(box);
  check_is_refused(box, box.record(program, {"--from", "2"}, with_fault("no-variable-reads")),
                   "variable \"totals\"");
  // The third launch is of another program.
  box.record(program, {"--from", "3"}, with_fault("no-variable-reads"));
  box.expect("match");
}

TEST_CASE("a kernel that spins across either end of a window is named") {
  const Sandbox box;
  const Words program = ur_case("kernel_spins_across_a_launch");
  check_is_refused(box, box.record(program, {"--from", "2", "--wait", "0.2"}), "still running");
  CHECK_THAT(box.record(program, {"--to", "2", "--wait", "0.2"}).err,
             ContainsSubstring("could not be saved at the window's end"));
  box.expect("unchecked", {"--timeout", "1"});
}

TEST_CASE("a native handle spoils a window only while its object lives") {
  const Sandbox box;
  check_is_refused(box, box.record(ur_case("native_buffer"), {"--from", "2"}),
                   "urMemGetNativeHandle");
  box.record(ur_case("native_handle_comes_and_goes"), {"--from", "1"});
  box.expect("match");
}

TEST_CASE("a trace without data has calls and times, and each command works or says why not") {
  const Sandbox box;
  const Words program = ur_case("blend_on_shared_memory");
  box.record(program);
  const Json whole = box.info();
  CHECK(box.notes("completed").at(0).at("awaited_by_urr") == true);
  std::filesystem::rename(box.path(), box.path("whole.urr"));

  box.record(program, {"--no-data"});
  CHECK(box.info().at("functions") == whole.at("functions"));
  CHECK(box.info().at("no_data") == true);
  CHECK(box.info().at("replayable") == false);
  CHECK(box.notes("change").empty());
  const Json completed = box.notes("completed").at(0);
  CHECK(completed.at("awaited_by_urr") == false);
  CHECK(completed.at("commands").at(0).at("device_ns") > 0);

  CHECK(box.expect("unsupported").number("calls_replayed") == 0);
  for (const Words& command : {Words{"bench", "run.urr"},
                               {"extract", "run.urr", "--kernel", "blend", "-o", "out"},
                               {"export", "run.urr", "--format", "cpp", "-o", "out"},
                               {"export", "run.urr", "--format", "npy", "-o", "out"}}) {
    const Outcome refused = box.urr(command);
    CHECK(refused.status == 3);
    CHECK_THAT(refused.err, ContainsSubstring("--no-data"));
    CHECK(!std::filesystem::exists(box.path("out")));
  }
  CHECK(box.urr({"check", "run.urr"}).status == 0);
  CHECK(box.urr({"export", "run.urr", "--format", "perfetto", "-o", "out"}).status == 0);
  const Outcome compared = box.urr({"diff", "whole.urr", "run.urr"});
  CHECK(compared.status == 0);
  CHECK_THAT(compared.out, ContainsSubstring("no memory was compared"));

  box.record(ur_case("state_outlives_a_window_start"), {"--no-data"});
  CHECK(box.info().at("data_bytes") ==
        box.calls("urProgramCreateWithIL").at(0).at("args").at("length"));
  CHECK_THAT(box.urr({"check", "run.urr"}).out, ContainsSubstring("pointers in memory is unknown"));
}

}  // namespace
}  // namespace urr::tests
