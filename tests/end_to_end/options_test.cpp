// The options of record and replay.
#include <catch2/generators/catch_generators.hpp>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

bool urr_waited(const Sandbox& box) {
  return std::ranges::any_of(box.notes("completed"),
                             [](const Json& note) { return note.at("awaited_by_urr") == true; });
}

TEST_CASE("option --overlap never waits for a kernel, and the default does") {
  const Sandbox box;
  box.record(ur_case("blend_on_shared_memory"));
  CHECK(urr_waited(box));
  box.record(ur_case("blend_on_shared_memory"), {"--overlap"});
  CHECK_FALSE(urr_waited(box));
  box.expect("match", {"--strict"});
  box.expect("diverged", {}, with_fault("corrupt-output"));
  // A kernel that writes nothing cannot be told from a host that wrote instead.
  CHECK(box.expect("unchecked", {}, with_fault("skip-launch")).number("unchecked_bytes") == 1024);
}

TEST_CASE("option --overlap gives no false divergence on random programs") {
  const Sandbox box;
  const std::string seed = GENERATE("101", "102", "103", "104", "105", "106");
  box.record({built("tests/programs/random_program"), seed}, {"--overlap"});
  const Replayed replayed = box.replay();
  INFO(replayed.report.dump(1));
  CHECK(replayed.number("checked_bytes") > 0);
  CHECK(replayed.verdict() == (replayed.status == 0 ? "match" : "unchecked"));
}

TEST_CASE("option --strict turns unchecked bytes into exit 3") {
  const Sandbox box;
  const Outcome recorded = box.record(sycl_case("kernel_spins_on_a_flag"));
  CHECK_THAT(recorded.err, ContainsSubstring("warning") && ContainsSubstring("--wait"));
  const Replayed replayed = box.expect("match");
  CHECK(replayed.number("unchecked_bytes") == 8);
  CHECK(replayed.report.at("unchecked").at(0).at("call") ==
        box.calls("urEnqueueKernelLaunch").at(0).at("call"));
  box.expect("unchecked", {"--strict"});
  box.expect("match", {"--schedule", "serial", "--timeout", "2"});
}

TEST_CASE("a kernel that spins beside its result neither hangs nor counts as checked") {
  const Sandbox box;
  CHECK(box.record(sycl_case("kernel_spins_beside_its_result"), {"--wait", "0.3"}).out == "42\n");
  CHECK(box.expect("unchecked").number("unchecked_bytes") == 12);
}

TEST_CASE("option --fill sets new memory, and bytes that nothing wrote never diverge") {
  const Sandbox box;
  const Words program = ur_case("half_written_download");
  box.record(program, {"--fill", "0xAB"});
  CHECK(box.info().at("fill") == 0xab);
  CHECK(box.expect("match").number("checked_bytes") == 2048);
  CHECK(box.expect("diverged", {}, with_fault("skip-launch"))
            .report.at("differences")
            .at(0)
            .at("actual") == "abababababababab");
  CHECK(box.expect("match", {"--fill", "7"}).number("unchecked_bytes") == 1024);

  box.record(program, {"--fill", "none"});
  CHECK(box.expect("match").number("checked_bytes") >= 1024);
  box.expect("diverged", {}, with_fault("corrupt-output"));

  box.record(sycl_case("host_writes_sparsely"), {"--fill", GENERATE("none", "255")});
  box.expect("match", {"--strict"});
}

TEST_CASE("option --outputs all works on buffers, images, graphs and pointers", "[images]") {
  const Sandbox box;
  const Words program =
      GENERATE(Words{built("samples/stencil")}, ur_case("sampled_image_copies_its_host_memory"),
               ur_case("command_buffer_enqueued_many_times"), sycl_case("list_built_by_a_kernel"),
               sycl_case("tree_uploaded_node_by_node"), ur_case("sub_buffers"));
  INFO(program.back());
  box.record(program, {"--outputs", "all"});
  CHECK_FALSE(box.notes("output").empty());
  box.expect("match", {"--strict"});
  CHECK_FALSE(box.expect("diverged", {}, with_fault("skip-launch,no-command-buffers"))
                  .report.at("culprit")
                  .is_null());
}

TEST_CASE("option --schedule serial waits after each command") {
  const Sandbox box;
  box.record({built("samples/pipeline")});
  std::filesystem::rename(box.path(), box.path("pipeline.urr"));
  // Recording the replay shows its calls.
  const auto commands_in_a_row = [&](const std::string& schedule) {
    box.record({built("bin/urr"), "replay", "pipeline.urr", "--schedule", schedule});
    int longest = 0;
    int run = 0;
    for (const Json& call : box.calls()) {
      const std::string function = call.at("function");
      if (function == "urEventWait" || function == "urQueueFinish") run = 0;
      if (function.starts_with("urEnqueue")) longest = std::max(longest, ++run);
    }
    return longest;
  };
  CHECK(commands_in_a_row("serial") == 1);
  CHECK(commands_in_a_row("recorded") > 1);
}

TEST_CASE("option --device is given once for all recorded devices, or once for each", "[system]") {
  const Sandbox box;
  box.record(ur_case(GENERATE("sub_devices_in_one_context", "sub_devices_in_two_contexts")));
  const std::size_t devices = box.info().at("devices").size();
  REQUIRE(devices >= 2);
  box.expect("match", {"--device", "opencl:0"});
  box.expect("match", {"--device", "OpenCL:CPU"}, with_fault("no-sub-devices"));

  Words each;
  Words same;
  for (std::size_t index = 0; index < devices; ++index) {
    each = each + Words{"--device", "opencl:0." + std::to_string((index + 1) % 2)};
    same = same + Words{"--device", "opencl:0"};
  }
  box.expect("match", each);
  box.expect("match", same);
  const Outcome too_many = box.urr(Words{"replay", "run.urr", "--device", "opencl:0"} + each);
  CHECK(too_many.status == 2);
  CHECK_THAT(too_many.err, ContainsSubstring("once for each"));
}

TEST_CASE("option --list-relocations shows that allocations lie at other addresses") {
  const Sandbox box;
  box.record(sycl_case("list_built_by_the_host"));
  const Replayed replayed = box.expect("match", {"--list-relocations"});
  std::istringstream lines(replayed.err);
  std::uint64_t moved = 0;
  for (std::string word, from, to; lines >> word;) {
    if (word == "relocated" && lines >> from >> word >> to && from + "," != to) ++moved;
  }
  CHECK(moved > 1);
  CHECK(moved == replayed.number("relocations"));
}

TEST_CASE("option --adapter takes the path of an adapter") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  const std::string adapter = built("lib/urr/libur_adapter_urr_opencl.so");
  CHECK(box.expect("match", {"--adapter", adapter}).report.at("adapter") == adapter);
  CHECK(box.urr({"replay", "run.urr", "--adapter", "missing.so"}).status == 2);
}

TEST_CASE("shared memory that the host may not use beside a command is followed too") {
  const Sandbox box;
  const Words options = GENERATE(Words{}, Words{"--overlap"});
  box.record(ur_case(GENERATE("poll_empty_out_of_order", "copies_between_all_kinds")), options,
             with_fault("no-concurrent-access"));
  box.expect("match");
  box.expect("diverged", {}, with_fault("skip-launch"));
}

}  // namespace
}  // namespace urr::tests
