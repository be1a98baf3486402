// Traces with enough data for replay's fast paths to begin by themselves.
#include <catch2/generators/catch_generators.hpp>

#include <regex>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

const Environment plain{{"URR_FAST_PATHS", "off"}};

Words workload(const std::string& name, int count, int mebibytes) {
  return {built("benchmarks/costs/memory_workloads"), name, std::to_string(count),
          std::to_string(mebibytes)};
}

/// All that a verdict rests on.
Json findings(const Replayed& replayed) {
  Json report = replayed.report;
  for (const char* times : {"kernels", "transfers", "wall_ns", "compile_ns"}) report.erase(times);
  return report;
}

/// By the command and its children, libraries and all.
std::uint64_t bytes_read(const Sandbox& box, const Words& arguments) {
  const Outcome outcome = box.run(
      Words{"sh", "-c", "\"$@\" >&2 && cat /proc/$$/io", "sh", built("bin/urr")} + arguments);
  std::smatch found;
  if (!std::filesystem::exists("/proc/self/io")) SKIP("the kernel counts no reads");
  REQUIRE(std::regex_search(outcome.out, found, std::regex("rchar: (\\d+)")));
  return std::stoull(found[1]);
}

TEST_CASE("uploads that pass through the ring many times arrive whole, or are found damaged") {
  const Sandbox box;
  box.record(workload("queued-uploads", 5, 19));
  const Replayed streamed = box.expect("match", {"--strict"});
  CHECK(streamed.number("checked_bytes") == 19 << 20);
  CHECK(streamed.report.at("transfers").at("runs") == 6);
  CHECK(findings(streamed) == findings(box.expect("match", {"--strict"}, plain)));
  box.expect("match", {"--adapter", "builtin", "--schedule", "serial"});

  std::string bytes = read_file(box.path());
  bytes[bytes.size() / 2] ^= 1;
  write_file(box.path(), bytes);
  const Json stop = box.expect("partial").report.at("stop");
  CHECK_THAT(stop.at("reason"), ContainsSubstring("fails its checksum"));
  CHECK(stop == box.expect("partial", {}, plain).report.at("stop"));
}

TEST_CASE("shared memory beyond the room for expected contents is judged as with a full copy") {
  const Sandbox box;
  const std::string name = GENERATE("dense", "scattered");
  box.record(workload(name, 3, 40));
  CHECK(findings(box.expect("match", {"--strict"})) == findings(box.expect("match", {}, plain)));
  if (name == "dense") return;
  const Environment faulty = with_fault("skip-launch:2");
  CHECK(findings(box.expect("diverged", {}, faulty)) ==
        findings(box.expect("diverged", {}, faulty + plain)));
}

TEST_CASE("info reads the index alone, and replay reads each frame once") {
  const Sandbox box;
  box.record(workload("queued-uploads", 1, 1));
  const std::uint64_t to_start = bytes_read(box, {"replay", "run.urr"});
  box.record(workload("queued-uploads", 1, 40), {"--force"});
  const std::uint64_t size = std::filesystem::file_size(box.path());
  CHECK(bytes_read(box, {"info", "run.urr"}) < bytes_read(box, {"--version"}) + (32 << 10));
  CHECK(bytes_read(box, {"info", "run.urr", "--verify"}) > size);
  // The download needs the upload's frames again.
  CHECK(bytes_read(box, {"replay", "run.urr"}) < to_start + 2 * size + size / 2);
}

}  // namespace
}  // namespace urr::tests
