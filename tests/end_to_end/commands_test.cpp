// devices, info and dump, and what every command does with bad input.
#include <catch2/generators/catch_generators.hpp>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

TEST_CASE("a missing, empty, foreign or newer file gets a clear error and exit 2") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  std::string newer = read_file(box.path());
  newer[8] = newer[12] = 99;
  write_file(box.path("newer.urr"), newer);
  write_file(box.path("empty.urr"), "");
  write_file(box.path("foreign.urr"), "#!/bin/sh\necho this is long enough to hold a header\n");
  std::filesystem::create_directory(box.path("folder.urr"));

  const std::map<std::string, std::string> causes{{"missing.urr", "No such file"},
                                                  {"empty.urr", "is empty"},
                                                  {"foreign.urr", "not a urr trace"},
                                                  {"folder.urr", "is a folder"},
                                                  {"newer.urr", "upgrade urr"}};
  for (const std::string command : {"replay", "info", "dump"}) {
    for (const auto& [file, cause] : causes) {
      const Outcome outcome = box.urr({command, file});
      INFO(command << ' ' << file);
      CHECK(outcome.status == 2);
      CHECK(outcome.out.empty());
      // replay takes a folder for a suite.
      const bool is_suite = command == "replay" && file == "folder.urr";
      CHECK_THAT(outcome.err, ContainsSubstring(file) &&
                                  ContainsSubstring(is_suite ? "holds no .urr file" : cause));
    }
  }
}

TEST_CASE("an absent device is exit 3, and a malformed selector exit 2") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  for (const std::string selector : {"opencl:9", "level_zero:9", "hip:9", "opencl:0.999"}) {
    CHECK_THAT(box.expect("unsupported", {"--device", selector}).err, ContainsSubstring(selector));
  }
  for (const std::string selector : {"vulkan:0", "opencl:first", "opencl:", "0", "opencl:0.x"}) {
    const Outcome outcome = box.urr({"replay", "run.urr", "--device", selector});
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring(selector) && ContainsSubstring("urr devices"));
  }
}

TEST_CASE("a cut trace keeps the calls before the cut, and replays as partial") {
  const Sandbox box;
  box.record(ur_case("thousands_of_launches_without_a_wait"));
  const std::size_t whole = box.info().at("calls");
  std::filesystem::resize_file(box.path(), std::filesystem::file_size(box.path()) * 3 / 4);
  const Json info = box.info();
  CHECK(info.at("complete") == false);
  CHECK(info.at("calls") > 1000);
  CHECK(info.at("calls") < whole);
  CHECK_THAT(box.expect("partial").report.at("stop").at("reason"), ContainsSubstring("cut"));
}

TEST_CASE("damage inside a whole trace is never a match") {
  const Sandbox box;
  box.record(ur_case("same_noise_uploaded_again"));
  std::string bytes = read_file(box.path());
  bytes[bytes.size() / 2] ^= 1;
  write_file(box.path(), bytes);
  CHECK_THAT(box.expect("partial").report.at("stop").at("reason"), ContainsSubstring("byte"));
}

TEST_CASE("devices lists the CPU device, from any folder and with no environment") {
  const Sandbox box;
  const Outcome listed = box.run({"env", "-i", built("bin/urr"), "devices", "--json"});
  REQUIRE(listed.status == 0);
  const Json device = listed.json().at("devices").at(0);
  CHECK(device.at("selector") == "opencl:0");
  CHECK(device.at("type") == "cpu");
  CHECK_THAT(box.urr({"devices"}).out, ContainsSubstring(device.at("name")));

  box.record({built("samples/reduction")});
  CHECK(box.run({"env", "-i", built("bin/urr"), "replay", "run.urr"}).status == 0);
}

TEST_CASE("info and dump agree, and show C++ names") {
  const Sandbox box;
  box.record({built("samples/stencil")});
  const Json info = box.info();
  const std::vector<Json> calls = box.calls();
  CHECK(info.at("calls") == calls.size());
  CHECK(calls.back().at("call") == calls.size());
  CHECK(info.at("launches") == box.calls("urEnqueueKernelLaunch").size());
  CHECK(info.at("complete") == true);
  CHECK(info.at("replayable") == true);

  const Json kernel = info.at("kernels").at(0);
  CHECK_THAT(kernel.at("symbol"), ContainsSubstring("_ZTS"));
  CHECK_THAT(kernel.at("name"), !ContainsSubstring("_Z") && !ContainsSubstring("typeinfo"));
  CHECK_THAT(box.urr({"info", "run.urr"}).out, ContainsSubstring(kernel.at("name")));
  const std::string text = box.urr({"dump", "run.urr"}).out;
  CHECK(static_cast<std::size_t>(std::ranges::count(text, '\n')) == calls.size());
  CHECK_THAT(text, ContainsSubstring("urEnqueueKernelLaunch(hQueue=queue#1") &&
                       ContainsSubstring(kernel.at("name")));
}

TEST_CASE("every command has help, and wrong usage is exit 2") {
  const Sandbox box;
  for (const std::string command : {"record", "replay", "devices", "info", "dump"}) {
    CHECK_THAT(box.urr({"--help"}).out, ContainsSubstring(command));
    const Outcome help = box.urr({command, "--help"});
    CHECK(help.status == 0);
    CHECK_THAT(help.out, ContainsSubstring(command == "record" ? "--overlap" : "--json"));
  }
  for (const Words& words : {Words{}, {"rewind"}, {"info"}, {"replay", "x", "--timeout", "soon"}}) {
    const Outcome outcome = box.urr(words);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring("--help"));
  }
}

}  // namespace
}  // namespace urr::tests
