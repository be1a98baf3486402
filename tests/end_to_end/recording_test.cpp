// What a trace holds, and how record treats the program.
#include <catch2/generators/catch_generators.hpp>

#include <csignal>
#include <regex>
#include <set>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

namespace fs = std::filesystem;

/// The lines that UR's tracing layer prints as calls return, without those nested in another.
Words outermost_traced_calls(const std::string& output) {
  Words lines;
  std::istringstream text(output);
  int depth = 0;
  for (std::string line; std::getline(text, line);) {
    if (line.find("---> ur") != std::string::npos) ++depth;
    const std::size_t arrow = line.find("<--- ur");
    if (arrow != std::string::npos && --depth == 0) lines.push_back(line.substr(arrow + 5));
  }
  return lines;
}

TEST_CASE("the recorded calls are those that UR's tracing layer prints") {
  const Sandbox box;
  const std::string sample = GENERATE("stencil", "pipeline", "reduction");
  const Environment tracing{{"UR_ENABLE_LAYERS", "UR_LAYER_TRACING"},
                            {"UR_LOG_TRACING", "level:info;output:stderr"}};
  const Words traced =
      outermost_traced_calls(box.record({built("samples/" + sample)}, {}, tracing).err);
  const Words native = outermost_traced_calls(box.run({built("samples/" + sample)}, tracing).err);

  // The tracing layer sees neither the loader's own functions nor anything before it is set up.
  std::vector<Json> calls = box.calls();
  std::erase_if(calls, [](const Json& call) {
    return call.at("function").get<std::string>().starts_with("urLoader");
  });
  REQUIRE(calls.size() > 20);
  // An unrecorded run makes the same calls, except that SYCL polls events as timing has it.
  std::map<std::string, int> recorded_counts;
  std::map<std::string, int> native_counts;
  for (const Json& call : calls) ++recorded_counts[call.at("function")];
  for (const std::string& text : native) ++native_counts[text.substr(0, text.find('('))];
  recorded_counts["urEventGetInfo"] = native_counts["urEventGetInfo"];
  CHECK(recorded_counts == native_counts);

  // It sees the recorder's calls as well, so the program's are a subsequence of what it prints.
  auto line = traced.begin();
  for (const Json& call : calls) {
    INFO(call.dump());
    const std::string function = call.at("function");
    Words pieces{") -> " + call.at("result").get<std::string>()};
    for (const auto& [name, value] : call.at("args").items()) {
      const bool is_enlarged = name == "size" && function.starts_with("urUSM");
      const bool is_plain =
          value.is_number() || (value.is_string() && value.get<std::string>().starts_with("UR_") &&
                                value.get<std::string>().find('|') == std::string::npos);
      if (!is_plain || is_enlarged || (name.starts_with('p') && std::isupper(name[1]) != 0))
        continue;
      pieces.push_back("." + name + " = " +
                       (value.is_string() ? value.get<std::string>() : value.dump()));
    }
    line = std::find_if(line, traced.end(), [&](const std::string& text) {
      return text.starts_with(function + "(") &&
             std::ranges::all_of(pieces, [&](const std::string& piece) {
               return text.find(piece) != std::string::npos;
             });
    });
    REQUIRE(line++ != traced.end());
  }
}

TEST_CASE("a program that dies leaves all its launches, and its exit status passes through") {
  const Sandbox box;
  const auto [name, signal] = GENERATE(table<std::string, int>(
      {{"sigsegv_after_500_launches", SIGSEGV}, {"sigkill_after_500_launches", SIGKILL}}));
  CHECK(box.try_record(ur_case(name)).status == 128 + signal);
  const Json info = box.info();
  CHECK(info.at("launches") == 500);
  CHECK(info.at("complete") == false);
  CHECK(box.calls("urEnqueueKernelLaunch").size() == 500);
  CHECK(box.expect("partial").number("checked_bytes") > 0);
  box.expect("diverged", {}, with_fault("skip-launch:100"));
}

TEST_CASE("the call in flight when a program dies is kept, and replay issues it") {
  const Sandbox box;
  const Environment paths{{"URR_FAST_PATHS", GENERATE("", "off")}};
  CHECK(
      box.try_record(ur_case("chain_on_device_memory"), {}, with_fault("crash:2") + paths).status ==
      128 + SIGSEGV);
  const Json last = box.calls().back();
  CHECK(last.at("function") == "urEnqueueKernelLaunch");
  CHECK(last.at("kernel") == "add");
  CHECK(last.at("result").is_null());
  box.expect("partial");
  CHECK(box.expect("crashed", {}, with_fault("crash:2")).report.at("culprit").at("call") ==
        last.at("call"));
}

TEST_CASE("structs, chains, arrays, strings and outputs are recorded") {
  const Sandbox box;
  box.record(ur_case("pnext_chains"));
  const Json allocation = box.calls("urUSMSharedAlloc").at(0).at("args");
  CHECK(allocation.at("pUSMDesc").at("align") == 128);
  CHECK(allocation.at("pUSMDesc").at("pNext").at("pNext").at("flags") ==
        "UR_USM_DEVICE_MEM_FLAG_WRITE_COMBINED");
  CHECK(allocation.at("ppMem") == "usm#1");
  CHECK(box.calls("urKernelCreate").at(0).at("args").at("pKernelName") == "iota");
  CHECK(box.calls("urKernelSetArgValue").at(0).at("args").at("pArgValue") == "04000000");
  // The program's own flags, without the profiling that the recorder adds.
  CHECK(box.calls("urQueueCreate").back().at("args").at("pProperties").at("flags") == "0");

  box.record(ur_case("launch_properties"));
  CHECK(box.calls("urEnqueueKernelLaunch").at(0).at("args").at("launchPropList").at(1) ==
        Json{{"id", "UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE"}, {"cooperative", 0}});
}

TEST_CASE("failed calls and null arguments are recorded as they were") {
  const Sandbox box;
  box.record(ur_case("null_arguments_and_invalid_enumerations"));
  std::set<std::string> results;
  int failures = 0;
  for (const Json& call : box.calls()) {
    results.insert(call.at("result").get<std::string>());
    failures += call.at("result") != "UR_RESULT_SUCCESS" ? 1 : 0;
    if (call.at("result") == "UR_RESULT_ERROR_INVALID_NULL_HANDLE")
      CHECK_THAT(call.at("args").dump(), ContainsSubstring("null"));
  }
  CHECK(results.contains("UR_RESULT_ERROR_INVALID_NULL_HANDLE"));
  CHECK(results.contains("UR_RESULT_ERROR_INVALID_NULL_POINTER"));
  CHECK(results.contains("UR_RESULT_ERROR_INVALID_ENUMERATION"));
  CHECK(box.info().at("failed_calls") == failures);
  CHECK(box.expect("match").report.at("failed_calls") == failures);
}

TEST_CASE("an object keeps an id of its own when its handle is reused") {
  const Sandbox box;
  box.record(ur_case("event_handles_reused"));
  std::set<std::string> events;
  for (const Json& call : box.calls()) {
    const Json made = call.at("args").value("phEvent", Json());
    if (made.is_string()) CHECK(events.insert(made.get<std::string>()).second);
  }
  CHECK(events.size() > 10);
}

TEST_CASE("calls keep their thread and their times") {
  const Sandbox box;
  box.record(ur_case("threads_share_a_kernel"));
  std::map<int, std::uint64_t> last_exits;
  bool in_order = true;
  for (const Json& call : box.calls()) {
    std::uint64_t& last_exit = last_exits[call.at("thread")];
    in_order =
        in_order && call.at("entry_ns") >= last_exit && call.at("exit_ns") >= call.at("entry_ns");
    last_exit = call.at("exit_ns");
  }
  CHECK(in_order);
  CHECK(last_exits.size() == 9);
}

TEST_CASE("every call of hundreds of threads is recorded once") {
  const Sandbox box;
  box.record(ur_case("crowd_of_threads"));
  std::map<int, int> calls;
  for (const Json& call : box.calls("urQueueGetInfo")) ++calls[call.at("thread")];
  CHECK(calls.size() == 300);
  CHECK(std::ranges::all_of(calls, [](const auto& item) { return item.second == 20; }));
  CHECK(box.info().at("open_calls") == 0);
}

TEST_CASE("a wrong URR_FAST_PATHS is refused before any work") {
  const Sandbox box;
  const Environment wrong{{"URR_FAST_PATHS", "page=off"}};
  const Outcome outcome = box.try_record({"echo", "ran"}, {}, wrong);
  CHECK(outcome.status == 125);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, ContainsSubstring("URR_FAST_PATHS holds \"page=off\""));
  CHECK(box.urr({"devices"}, wrong).status == 2);
}

TEST_CASE("every command gets device times on the host's clock, unless --no-timing") {
  const Sandbox box;
  box.record({built("samples/pipeline")});
  std::map<int, std::int64_t> untimed;
  std::int64_t last_exit = 0;
  for (const Json& call : box.calls()) {
    if (call.at("function").get<std::string>().starts_with("urEnqueue"))
      untimed[call.at("call")] = call.at("entry_ns");
    last_exit = call.at("exit_ns");
  }
  REQUIRE(untimed.size() > 10);
  constexpr std::int64_t clock_error = 50'000'000;  // A sample may be preempted.
  for (const Json& note : box.notes("completed")) {
    for (const Json& command : note.at("commands")) {
      CHECK(command.at("start_ns") >
            untimed.extract(command.at("call").get<int>()).mapped() - clock_error);
      CHECK(command.at("end_ns") < last_exit + clock_error);
    }
  }
  CHECK(untimed.empty());

  box.record({built("samples/pipeline")}, {"--no-timing"});
  CHECK_FALSE(box.notes("completed").at(0).at("commands").at(0).contains("device_ns"));
  box.expect("match");
}

TEST_CASE("the same data is stored once") {
  const Sandbox box;
  box.record(ur_case("same_noise_uploaded_again"));
  CHECK(fs::file_size(box.path()) > (20U << 20));
  CHECK(fs::file_size(box.path()) < (21U << 20));
}

TEST_CASE("a trace holds the runtime's variables and no others, and is private") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"), {},
             {{"SYCL_FOR_TEST", "\x1b[31m1"}, {"API_TOKEN", "hunter2"}});
  const Json info = box.info();
  CHECK(info.at("command").get<Words>() == ur_case("chain_on_device_memory"));
  CHECK_THAT(info.dump(), ContainsSubstring("SYCL_FOR_TEST=") && !ContainsSubstring("hunter2"));
  CHECK_THAT(box.urr({"info", "run.urr"}).out, ContainsSubstring("SYCL_FOR_TEST=\\x1b[31m1"));
  CHECK(fs::status(box.path()).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("record passes input, output and exit status through, and ends with one line") {
  const Sandbox box;
  const Outcome outcome =
      box.run({built("bin/urr"), "record", "-o", "run.urr", "--", "sh", "-c",
               "\"$0\" chain_on_device_memory >/dev/null; cat; exit 7", ur_case("").front()},
              {}, "typed\n");
  CHECK(outcome.status == 7);
  CHECK(outcome.out == "typed\n");
  CHECK(std::regex_match(
      outcome.err,
      std::regex(R"(urr: recorded \d+ calls and 5 launches in run.urr \(.+ KiB\); replayable\n)")));
  CHECK(box.info().at("complete") == true);
}

TEST_CASE("each further process gets a trace of its own") {
  const Sandbox box;
  box.record({"sh", "-c", "\"$0\" chain_on_device_memory; \"$0\" blend_on_shared_memory",
              ur_case("").front()});
  CHECK(box.info().at("launches") == 5);
  int others = 0;
  for (const auto& entry : fs::directory_iterator(box.path(""))) {
    if (!std::regex_match(entry.path().filename().string(), std::regex(R"(run\.\d+\.urr)")))
      continue;
    ++others;
    CHECK(box.urr({"info", entry.path(), "--json"}).json().at("launches") == 1);
    CHECK(box.urr({"replay", entry.path()}).status == 0);
  }
  CHECK(others == 1);
}

TEST_CASE("record's own failures are 125, 126 and 127, and leave no file") {
  const Sandbox box;
  write_file(box.path("text"), "not a program");
  const auto [program, options, status, cause] =
      GENERATE(table<std::string, Words, int, std::string>(
          {{"./missing", {}, 127, "No such file"},
           {"./text", {}, 126, "Permission denied"},
           {"true", {}, 125, "without a call"},
           {"true", {"--outputs", "some"}, 125, "--outputs"},
           {"true", {"--fill", "256"}, 125, "--fill"},
           {"true", {"--outputs", "all", "--overlap"}, 125, "choose one"}}));
  const Outcome outcome = box.try_record({program}, options);
  CHECK(outcome.status == status);
  CHECK_THAT(outcome.err, ContainsSubstring(cause));
  CHECK_FALSE(fs::exists(box.path()));
}

TEST_CASE("an existing trace is lost neither by accident nor by a failed run") {
  const Sandbox box;
  write_file(box.path(), "precious");
  const Outcome refused =
      box.urr(Words{"record", "-o", "run.urr", "--"} + ur_case("chain_on_device_memory"));
  CHECK(refused.status == 125);
  CHECK(refused.out.empty());
  CHECK_THAT(refused.err, ContainsSubstring("--force"));
  CHECK(box.try_record({"true"}).status == 125);
  CHECK(read_file(box.path()) == "precious");
}

TEST_CASE("when the disk fills, the program goes on and what was written opens") {
  const Sandbox box;
  // The limit must leave room for the ring, which is a file too.
  const Outcome outcome =
      box.run(Words{"prlimit", "--fsize=10000000", built("bin/urr"), "record", "-o", "run.urr",
                    "--", "sh", "-c", "\"$0\" \"$1\" && echo finished"} +
              ur_case("same_noise_uploaded_again"));
  CHECK(outcome.out == "finished\n");
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, ContainsSubstring("File too large"));
  CHECK(box.info().at("complete") == false);
  box.expect("partial");
}

}  // namespace
}  // namespace urr::tests
