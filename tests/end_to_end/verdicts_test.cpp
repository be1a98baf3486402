// Each verdict with a planted cause, beside the same trace without it.
#include <catch2/generators/catch_generators.hpp>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

Json launch_call(const Sandbox& box, int number) {
  return box.calls("urEnqueueKernelLaunch").at(number - 1).at("call");
}

TEST_CASE("results seen by polling an empty queue are checked") {
  const Sandbox box;
  const std::string name = GENERATE("poll_empty_in_order", "poll_empty_out_of_order");
  const Words options = GENERATE(Words{}, Words{"--overlap"});
  CHECK(box.record(ur_case(name), options).out == "3200\n");
  CHECK(box.calls("urQueueFinish").empty());
  CHECK(box.expect("match", {"--strict"}).number("checked_bytes") >= 400);

  // The last launch makes 3200, 0x0c80, of 1600, 0x0640.
  const Json wrong =
      box.expect("diverged", {}, with_fault("skip-launch:5")).report.at("differences").at(0);
  CHECK(wrong.at("expected") == "800c0000800c0000");
  CHECK(wrong.at("actual") == "4006000040060000");
  CHECK(wrong.at("bytes") == 200);
}

TEST_CASE("one changed output byte is found, with its kernel and its offset") {
  const Sandbox box;
  box.record(ur_case("blend_on_shared_memory"));
  CHECK(box.expect("match").number("checked_bytes") == 2048);

  const Replayed replayed = box.expect("diverged", {}, with_fault("corrupt-output"));
  CHECK(replayed.number("differing_bytes") == 1);
  CHECK(replayed.report.at("culprit").at("call") == launch_call(box, 1));
  CHECK(replayed.report.at("culprit").at("kernel") == "blend");
  CHECK(replayed.report.at("differences").at(0).at("offset") == 41);

  const Outcome text = box.urr({"replay", "run.urr"}, with_fault("corrupt-output"));
  CHECK(text.status == 1);
  CHECK_THAT(text.out, ContainsSubstring("diverged") && ContainsSubstring("kernel \"blend\"") &&
                           ContainsSubstring("offset 41") &&
                           ContainsSubstring("expected 36, got 292"));
}

TEST_CASE("a stray write to a kernel's input is found") {
  const Sandbox box;
  box.record(ur_case("blend_on_shared_memory"));
  CHECK(box.expect("diverged", {}, with_fault("corrupt-input")).number("differing_bytes") == 1);
}

TEST_CASE("one wrong byte in a buffer read is found") {
  const Sandbox box;
  box.record({built("samples/bare_ur")});
  const Replayed replayed = box.expect("diverged", {}, with_fault("corrupt-download:1"));
  CHECK(replayed.number("differing_bytes") == 1);
  CHECK(replayed.report.at("differences").at(0).at("offset") == 5);
}

TEST_CASE("a write to the padding of a 2D copy is found") {
  const Sandbox box;
  box.record(ur_case("padded_download"));
  CHECK(box.expect("match").number("checked_bytes") == 1024);
  CHECK(box.expect("diverged", {}, with_fault("corrupt-padding"))
            .report.at("differences")
            .at(0)
            .at("offset") == 64);
}

TEST_CASE("a kernel is named only where the trace can tell which one went wrong") {
  const Sandbox box;
  const int faulty = GENERATE(1, 3, 5);
  const Environment fault = with_fault("corrupt-output:" + std::to_string(faulty));

  box.record(ur_case("chain_on_device_memory"));
  const Json observed = box.expect("diverged", {}, fault).report;
  CHECK(observed.at("culprit").is_null());
  CHECK(observed.at("differences").at(0).at("call") ==
        box.calls("urEnqueueUSMMemcpy").at(0).at("call"));

  box.record(ur_case("chain_on_device_memory"), {"--outputs", "all"});
  CHECK(box.expect("match").number("checked_bytes") == 6 * 1024);
  const Json all = box.expect("diverged", {}, fault).report;
  CHECK(all.at("culprit").at("call") == launch_call(box, faulty));
  CHECK(all.at("differences").size() == 1);  // Later kernels get the recorded inputs.
}

TEST_CASE("a backend that crashes, hangs or fails gives exit 4 and its command") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  const auto [fault, verdict, cause] = GENERATE(
      table<std::string, std::string, std::string>({{"crash:3", "crashed", "SIGSEGV"},
                                                    {"hang:3", "hung", "--timeout"},
                                                    {"lose-device:3", "crashed", "DEVICE_LOST"}}));
  const Json report = box.expect(verdict, {"--timeout", "2"}, with_fault(fault)).report;
  CHECK(report.at("culprit") ==
        Json{{"call", launch_call(box, 3)}, {"kernel", "twice"}, {"source", nullptr}});
  CHECK_THAT(report.at("stop").at("reason"), ContainsSubstring(cause));
}

TEST_CASE("launches that go without events are counted, checked and blamed like others") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  const Words untimed{"--no-timing", "--timeout", "2"};
  int runs = 0;
  const Json report = box.expect("match", untimed).report;
  for (const Json& kernel : report.at("kernels")) runs += kernel.at("runs").get<int>();
  CHECK(runs == 5);
  box.expect("diverged", untimed, with_fault("skip-launch:3"));
  CHECK(box.expect("hung", untimed, with_fault("hang:3")).report.at("culprit").at("call") ==
        launch_call(box, 3));
}

TEST_CASE("a divergence before a crash stays the verdict, and both are reported") {
  const Sandbox box;
  box.record(ur_case("poll_empty_in_order"));
  const Json report = box.expect("diverged", {}, with_fault("skip-launch:1,crash:4")).report;
  CHECK(report.at("culprit").at("call") == launch_call(box, 1));
  CHECK(report.at("stop").at("verdict") == "crashed");
  CHECK(report.at("stop").at("call") == launch_call(box, 4));
}

TEST_CASE("a device that lacks the memory gives unsupported, with the call") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  const Json stop = box.expect("unsupported", {}, with_fault("no-memory")).report.at("stop");
  CHECK(stop.at("call") == box.calls("urUSMDeviceAlloc").at(0).at("call"));
  CHECK_THAT(stop.at("reason"),
             ContainsSubstring("urUSMDeviceAlloc") && ContainsSubstring("OUT_OF_DEVICE_MEMORY"));
}

TEST_CASE("a run that reads nothing back is unchecked, unless all outputs are recorded") {
  const Sandbox box;
  box.record(ur_case("nothing_read_back"));
  CHECK(box.expect("unchecked").number("checked_bytes") == 0);
  box.record(ur_case("nothing_read_back"), {"--outputs", "all"});
  CHECK(box.expect("match").number("checked_bytes") == 1024);
}

TEST_CASE("a native binary is refused on another kind of device") {
  const Sandbox box;
  box.record(ur_case("native_binary"));
  const Json stop = box.expect("unsupported", {"--adapter", "system"}, with_fault("other-device"))
                        .report.at("stop");
  CHECK(stop.at("call") == box.calls("urProgramCreateWithBinary").at(0).at("call"));
  CHECK_THAT(stop.at("reason"), ContainsSubstring("native binary"));
}

TEST_CASE("2D copies run row by row on a device without them") {
  const Sandbox box;
  box.record(ur_case(GENERATE("usm_copy_2d", "padded_download")));
  box.expect("match", {"--strict"}, with_fault("no-2d-copies"));
  box.expect("diverged", {}, with_fault("no-2d-copies,skip-launch"));
}

TEST_CASE("a pointer to malloc's memory that urr could not see never gives match") {
  const Sandbox box;
  box.record(sycl_case("malloc_memory_behind_a_pointer"));
  const Replayed replayed = box.replay();
  CHECK(replayed.status != 0);
  CHECK_THAT(replayed.report.at("caveats").dump() + replayed.report.at("stop").dump(),
             ContainsSubstring("malloc"));
}

TEST_CASE("a lost kernel is no match, even if another thread could have made its changes") {
  const Sandbox box;
  box.record(sycl_case("busy_thread_beside_a_kernel"));
  box.expect("match", {"--strict"});
  box.expect("diverged", {}, with_fault("corrupt-output:2"));
  box.expect("diverged", {}, with_fault("skip-launch:2"));
  box.expect("diverged", {}, with_fault("half-launch:2"));
}

TEST_CASE("device time is given for each kernel, under its C++ name") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  std::map<std::string, int> runs;
  const Json report = box.expect("match").report;
  for (const Json& kernel : report.at("kernels")) {
    runs[kernel.at("name")] = kernel.at("runs");
    CHECK(kernel.at("device_ns") > 0);
  }
  CHECK(runs == std::map<std::string, int>{{"iota", 1}, {"add", 2}, {"twice", 2}});

  box.record(sycl_case("host_writes_between_launches"));
  CHECK_THAT(box.urr({"replay", "run.urr"}).out,
             ContainsSubstring("urr::programs::") && !ContainsSubstring("_ZTS"));
}

}  // namespace
}  // namespace urr::tests
