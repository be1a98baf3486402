// Nothing here depends on how fast the machine is: a baseline is scaled far beyond any noise.
// benchmarks/bench measures how small a slowdown is found.
#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

void scale(Json& timing, double factor) {
  timing["best_ns"] = timing.at("best_ns").get<double>() * factor;
  for (Json& sample : timing.at("samples_ns")) sample = timing.at("best_ns");
}

TEST_CASE("a bench gives each kernel's times, and names the one that regressed") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  const Words bench{"bench", "run.urr", "--repeat", "3", "--warmup", "0"};
  const Outcome first = box.urr(bench + Words{"--json"});
  REQUIRE(first.status == 0);
  Json baseline = first.json();
  CHECK(baseline.at("runs") == 3);
  CHECK(baseline.at("kernels").size() == 3);
  for (const char* total : {"compile", "submit", "transfer", "device", "wall"}) {
    CHECK(baseline.at("totals").at(total).at("median_ns") > 0);
  }
  for (Json& total : baseline.at("totals")) scale(total, 1e4);
  for (Json& kernel : baseline.at("kernels")) {
    CHECK(kernel.at("best_ns") <= kernel.at("median_ns"));
    CHECK(kernel.at("count") == (kernel.at("name") == "iota" ? 1 : 2));
    scale(kernel, 1e4);
  }
  baseline["driver"] = "an older one";
  write_file(box.path("old.json"), baseline.dump());
  const Words judged = bench + Words{"--baseline", "old.json"};
  const Outcome clean = box.urr(judged);
  CHECK(clean.status == 0);
  CHECK_THAT(clean.out, ContainsSubstring("no regression") &&
                            ContainsSubstring("the driver, from an older one to"));

  // A stand-in adds 100 s to the device's time of the first launch, which is iota.
  const Outcome slow = box.urr(judged + Words{"--json"}, with_fault("late-first-launch"));
  CHECK(slow.status == 1);
  const Json report = slow.json();
  CHECK(report.at("status") == 1);
  CHECK(report.at("stop").is_null());
  for (const Json& kernel : report.at("kernels")) {
    CHECK(kernel.at("regression") == (kernel.at("name") == "iota"));
  }
  // Wrong results are no good timing, however fast.
  CHECK(box.urr(judged, with_fault("skip-launch:2")).status == 1);
  const Outcome crashed = box.urr(judged + Words{"--json"}, with_fault("crash:2"));
  CHECK(crashed.status == 4);
  CHECK(crashed.json().at("stop").at("verdict") == "crashed");

  box.record(ur_case("blend_on_shared_memory"));
  CHECK(box.urr(judged).status == 3);
}

TEST_CASE("a baseline that cannot serve is refused before anything runs") {
  const Sandbox box;
  for (const std::string text : {"", "{", "[]", R"({"totals": {}, "kernels": [{"name": 1}]})"}) {
    write_file(box.path("old.json"), text);
    const Outcome outcome = box.urr({"bench", "run.urr", "--baseline", "old.json"});
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring("baseline old.json"));
  }
}

}  // namespace
}  // namespace urr::tests
