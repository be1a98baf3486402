// Real clients: dpctl and dpnp from PyPI, with oneMKL, on the newest runtime.
#include <catch2/generators/catch_generators.hpp>

#include "tests/releases/runtimes.hpp"

namespace urr::tests {
namespace {

Outcome record_python(const Sandbox& box, const Words& work, const Words& options = {}) {
  const Installed runtime = newest();
  return box.record(
      Words{runtime.prefix + "/bin/python", URR_SOURCE_DIR "/tests/releases/clients.py"} + work,
      options, runtime.environment);
}

TEST_CASE("dpnp's kernels replay on another release, and diverge if they are skipped") {
  const Sandbox box;
  record_python(box, {"memory", "reductions", "sorting"}, {"--max-work-group-size", "1024"});
  // Left alone, dpnp sums in groups of 2048 on this device, which no GPU runs.
  for (const Json& launch : box.calls("urEnqueueKernelLaunchWithArgsExp")) {
    for (const Json& size : launch.at("args").at("pLocalWorkSize")) CHECK(size <= 1024);
  }
  CHECK(box.info().at("entry") == "xpti");
  CHECK(box.info().at("launches") >= 8);
  box.expect("match", {"--strict"}, newest().environment);
  const std::string elsewhere = box.replay({"--strict"}).verdict();
  CHECK((elsewhere == "match" || elsewhere == "close"));
  box.expect("diverged", {}, with_fault("skip-launch:2"));
}

TEST_CASE("a kernel whose result only oneMKL reads is checked, also beside other threads") {
  const Sandbox box;
  record_python(box, {"product_of_a_sum", "threads"});
  box.expect("match", {}, newest().environment);
  const Json culprit = box.expect("diverged", {}, with_fault("skip-launch:1")).report.at("culprit");
  CHECK_THAT(culprit.at("kernel"), ContainsSubstring("add"));
}

TEST_CASE("what oneMKL computes on the host is carried, and named as unchecked") {
  const Sandbox box;
  const Outcome recorded =
      record_python(box, {"elementwise", "matrix_product", "fft", "random_numbers"});
  CHECK_THAT(recorded.err, ContainsSubstring("host code wrote device USM"));
  const Replayed replayed = box.expect("match", {}, newest().environment);
  // At least a product of 64 by 64 floats, 4096 complex floats, and 4096 doubles.
  CHECK(replayed.number("unchecked_bytes") >= 64 * 64 * 4 + 2 * 4096 * 8);
  CHECK(box.urr({"replay", "run.urr", "--strict"}).status == 3);
  box.expect("diverged", {}, with_fault("skip-launch"));
}

}  // namespace
}  // namespace urr::tests
