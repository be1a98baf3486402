// Waits that replay adds, behind commands that the program had not waited for.
#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

TEST_CASE("a backlog of kernels is no hang, and one among them that hangs is named") {
  const Sandbox box;
  box.record(ur_case("upload_behind_backlog"));
  const Json second = box.calls("urEnqueueKernelLaunch").at(1).at("call");
  const Environment streamed{{"URR_FAST_PATHS", "uploads=all"}};
  const Words timed{"--timeout", "1.5"};
  for (const Words& options : {timed, timed + Words{"--no-timing"}}) {
    INFO(options.back());
    box.expect("match", options, streamed);
    // Without the first launch, the second takes the fill for its number of rounds.
    const Replayed hung = box.expect("hung", options + Words{"--fill", "255"},
                                     streamed + with_fault("skip-launch:1"));
    CHECK(hung.report.at("culprit").at("call") == second);
    CHECK(hung.report.at("culprit").at("kernel") == "churn");
  }
}

}  // namespace
}  // namespace urr::tests
