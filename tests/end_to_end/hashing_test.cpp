// Hashing device memory where it lies changes no trace and no report, and moves fewer bytes.
#include <catch2/generators/catch_generators.hpp>

#include <sstream>

#include "tests/releases/runtimes.hpp"
#include "tests/retarget/builtin.hpp"

namespace urr::tests {
namespace {

const Environment on{{"URR_FAST_PATHS", "device-hash=all"}};
const Environment off{{"URR_FAST_PATHS", "device-hash=off"}};
const Words all_outputs{"--outputs", "all"};

constexpr std::uint64_t chunk = 64 << 10;
/// Of the program's memory, which nine launches write.
constexpr std::uint64_t memory_bytes = 40 * chunk + 400;
constexpr const char* fallback = "is read back, and not hashed";

Words patches(const Words& arguments) {
  return Words{built("tests/patches")} + arguments;
}

/// From what the fault "log-reads" has said.
std::uint64_t bytes_read_back(const std::string& messages) {
  constexpr std::string_view start = "urr: read back ";
  std::uint64_t total = 0;
  std::istringstream lines(messages);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(start)) total += std::stoull(line.substr(start.size()));
  }
  return total;
}

Json without_times(Json report) {
  for (const char* field : {"kernels", "transfers", "command_buffers", "wall_ns", "compile_ns"}) {
    report.erase(field);
  }
  return report;
}

/// Replays with hashing and without, which must give one report.
Json expect_alike(const Sandbox& box, const std::string& verdict, const Environment& faults = {},
                  const Words& options = {}) {
  const Json hashed = without_times(box.expect(verdict, options, on + faults).report);
  CHECK(hashed == without_times(box.expect(verdict, options, off + faults).report));
  return hashed;
}

TEST_CASE("hashing on the device gives the same trace and report from fewer bytes") {
  const std::string kind = GENERATE("usm", "buffer");
  INFO(kind);
  const Sandbox box;
  const Environment logged = with_fault("log-reads");
  const Outcome plain = box.record(patches({kind}), all_outputs, off + logged);
  const Replayed read = box.expect("match", {"--strict"}, off + logged);
  CHECK(read.number("checked_bytes") >= 9 * memory_bytes);
  CHECK(bytes_read_back(plain.err) >= 9 * memory_bytes);
  CHECK(bytes_read_back(read.err) >= 9 * memory_bytes);
  std::filesystem::rename(box.path(), box.path("plain.urr"));

  const Outcome hashed = box.record(patches({kind}), all_outputs, on + logged);
  CHECK(hashed.out == plain.out);
  // All of it once, the nine chunks that change, and a copy that is not aligned.
  CHECK(bytes_read_back(hashed.err) < memory_bytes + 15 * chunk);
  CHECK(box.urr({"diff", "plain.urr", "run.urr"}).status == 0);
  CHECK(without_times(box.expect("match", {"--strict"}, off).report) == without_times(read.report));

  const Replayed checked = box.expect("match", {"--strict"}, on + logged);
  CHECK(without_times(checked.report) == without_times(read.report));
  CHECK(bytes_read_back(checked.err) < 6 * chunk);
}

TEST_CASE("device memory is hashed unasked only once much of it has been read back") {
  const Sandbox box;
  const Environment usual{{"URR_FAST_PATHS", ""}};
  const Outcome recorded =
      box.record(patches({"usm"}), all_outputs, usual + with_fault("log-reads"));
  CHECK(bytes_read_back(recorded.err) >= 9 * memory_bytes);

  // 200 launches on 4 MiB.
  const Outcome longer = box.record({built("benchmarks/gpu/gpu_workloads"), "patches", "200", "4"},
                                    all_outputs, usual + with_fault("log-reads"));
  CHECK(bytes_read_back(longer.err) >> 20 >= 500);
  CHECK(bytes_read_back(longer.err) >> 20 < 530);
}

TEST_CASE("hashing on the device finds each planted fault as reading back does") {
  const std::string kind = GENERATE("usm", "buffer");
  INFO(kind);
  const Sandbox box;
  box.record(patches({kind}), all_outputs, on);
  const Json launch = box.calls("urEnqueueKernelLaunch").at(4).at("call");
  const std::map<std::string, std::uint64_t> first_offsets{{"flip-far-bit", 3 * chunk + 70'001},
                                                           {"swap-chunks", 3 * chunk},
                                                           {"skip-launch", 15 * chunk}};
  for (const auto& [fault, offset] : first_offsets) {
    INFO(fault);
    const Json report = expect_alike(box, "diverged", with_fault(fault + ":5"));
    CHECK(report.at("culprit").at("call") == launch);
    // Only one, since what differs is mended.
    REQUIRE(report.at("differences").size() == 1);
    CHECK(report.at("differences").at(0).at("offset").get<std::uint64_t>() / 4 == offset / 4);
  }
}

TEST_CASE("a broken hash kernel hides no fault and spoils no trace") {
  const std::string broken =
      GENERATE("hash-never-runs", "hash-stalls", "hash-stops-short", "hash-fails");
  INFO(broken);
  const Sandbox box;
  const Outcome recorded = box.record(patches({"usm"}), all_outputs, on + with_fault(broken));
  const bool gives_up = broken == "hash-never-runs" || broken == "hash-fails";
  CHECK((recorded.err.find(fallback) != std::string::npos) == gives_up);
  box.expect("match", {"--strict"}, off);
  box.expect("match", {"--strict"}, on + with_fault(broken));
  // The chunk with the flipped bit is as before otherwise, so its stale digest is the expected one.
  const Json report =
      box.expect("diverged", {}, on + with_fault(broken + ",flip-far-bit:5")).report;
  CHECK(report.at("culprit").at("call") == box.calls("urEnqueueKernelLaunch").at(4).at("call"));
}

TEST_CASE("moved pointers in hashed memory still agree") {
  const Sandbox box;
  box.record(patches({"pointers"}), all_outputs, on);
  CHECK(expect_alike(box, "match").at("relocations") > 0);
  expect_alike(box, "diverged", with_fault("skip-launch:3"));
}

TEST_CASE("a NaN is found in a chunk that is known only by its hash") {
  const std::uint64_t offset = GENERATE(30 * chunk + 1000, 31 * chunk - 4);
  const Sandbox box;
  box.record(patches({"nan", std::to_string(offset)}), all_outputs, on);
  CHECK(expect_alike(box, "match").at("first_nan").at("offset") == offset);
}

TEST_CASE("results from a reference device are compared by hash too") {
  const Sandbox box;
  box.record(patches({"usm"}));
  const Words against{"--adapter", "builtin",           "--against",
                      "opencl:0",  "--against-adapter", "system"};
  const Environment only_builtin{{"URR_TEST_FAULT_ONLY_BUILTIN", "1"}};
  const Replayed agreed = box.expect("match", against, on + only_builtin + with_fault("log-reads"));
  CHECK(agreed.number("checked_bytes") >= 9 * memory_bytes);
  CHECK(bytes_read_back(agreed.err) < memory_bytes);
  expect_alike(box, "diverged", only_builtin + with_fault("flip-far-bit:5"), against);
}

TEST_CASE("the hash kernel runs through every adapter and release") {
  const std::string where = GENERATE("lanes", "pocl", "level_zero", "oldest", "newest");
  INFO(where);
  Words options{"--adapter", "builtin"};
  Environment environment;
  // As on a GPU.
  if (where == "lanes") environment = {{"URR_FAST_PATHS", "device-hash=all,vectors=off"}};
  if (where == "pocl") environment = on_pocl();
  if (where == "level_zero") {
    if (!has_level_zero()) SKIP("the build has no stand-in for Level Zero");
    options = options + on_level_zero;
    environment = level_zero_stand_in();
  }
  if (where == "oldest" || where == "newest") {
    options = {"--adapter", "system"};
    environment = (where == "oldest" ? oldest() : newest()).environment;
  }
  const Sandbox box;
  for (const std::string kind : {"usm", "buffer"}) {
    box.record(patches({kind}), all_outputs, off);
    environment.insert(on.begin(), on.end());
    const Replayed replayed = box.expect("match", options, environment + with_fault("log-reads"));
    CHECK_THAT(replayed.err, !ContainsSubstring(fallback));
    CHECK(bytes_read_back(replayed.err) < 6 * chunk);
  }
}

}  // namespace
}  // namespace urr::tests
