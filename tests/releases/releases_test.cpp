// One build of urr on several oneAPI releases.
#include <catch2/generators/catch_generators.hpp>

#include "tests/releases/runtimes.hpp"

namespace urr::tests {
namespace {

/// The replayer is a program on that runtime, so recording it gives the trace in that one's forms.
void carry_over(const Sandbox& box, const Installed& runtime) {
  std::filesystem::rename(box.path(), box.path("before.urr"));
  box.record({built("bin/urr"), "replay", "before.urr", "--adapter", "system"}, {},
             runtime.environment);
}

void expect_everywhere(const Sandbox& box) {
  for (const Environment& runtime : {oldest().environment, Environment{}, newest().environment}) {
    box.expect("match", {"--strict", "--adapter", "system"}, runtime);
  }
  box.expect("diverged", {}, with_fault("skip-launch,no-command-buffers"));
}

Words later_api(const std::string& name) {
  return {built("tests/releases/later_api"), name};
}

TEST_CASE("a SYCL program from the oldest or the newest release replays on the others") {
  const std::string driver = URR_SOURCE_DIR "/tests/releases/matrix.py";
  const Outcome outcome = Sandbox().run(
      {"python", driver, "--build", built(""), "--jobs", "1", "--samples", "pipeline", "--expect",
       "2025.1:preload,2025.3:preload,2026.2:xpti", oldest().prefix, newest().prefix});
  INFO(outcome.out << outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE("every kind of argument moves into a launch and out of it again") {
  const std::string name = GENERATE("sampled_image_copies_its_host_memory", "launch_geometry",
                                    "command_buffer_update_pointer_in_a_struct");
  INFO(name);
  const Sandbox box;
  box.record(ur_case(name));
  carry_over(box, newest());
  CHECK(box.info().at("release") == "2026.2");
  CHECK(box.calls("urEnqueueKernelLaunch").empty());
  expect_everywhere(box);
  CHECK(box.urr({"check", "run.urr"}).status == 0);
}

TEST_CASE("a cooperative launch takes each release's form") {
  const Sandbox box;
  box.record(ur_case("cooperative_launch"));
  carry_over(box, oldest());
  CHECK(box.calls("urEnqueueCooperativeKernelLaunchExp").size() == 1);
  carry_over(box, newest());
  CHECK(box.calls("urEnqueueKernelLaunchWithArgsExp")
            .at(0)
            .at("args")
            .at("pLaunchProperties")
            .at("flags") == "UR_KERNEL_LAUNCH_FLAG_COOPERATIVE");
  std::filesystem::rename(box.path(), box.path("before.urr"));
  box.record({built("bin/urr"), "replay", "before.urr"});
  CHECK(box.calls("urEnqueueKernelLaunch")
            .at(0)
            .at("args")
            .at("launchPropList")
            .at(0)
            .at("cooperative") == 1);
}

TEST_CASE("urr's adapters stay out of a loader that is linked into libsycl") {
  const Installed runtime = newest();
  const Outcome outcome = Sandbox().run(
      {runtime.prefix + "/bin/python", "-c", "import dpctl; dpctl.get_devices()"},
      runtime.environment +
          Environment{{"UR_ADAPTERS_FORCE_LOAD", built("lib/urr/libur_adapter_urr_opencl.so")}});
  CHECK(outcome.status < 128);
  CHECK_THAT(outcome.err, ContainsSubstring("needs the UR loader of oneAPI 2025.3"));
}

TEST_CASE("host tasks and captured graphs replay on releases that lack them") {
  const std::string name = GENERATE("host_tasks", "captured_graph");
  INFO(name);
  const Sandbox box;
  box.record(later_api(name), {"--outputs", "all"},
             newest().environment + with_fault("later-features"));
  CHECK(box.info().at("launches") == (name == "host_tasks" ? 3 : 5));
  expect_everywhere(box);
  CHECK(box.urr({"check", "run.urr"}).status == 0);

  REQUIRE(box.urr({"extract", "run.urr", "--kernel", "add", "-o", "part.urr"}).status == 0);
  CHECK(box.urr({"replay", "part.urr"}).status == 0);
}

TEST_CASE("a host task that urr cannot keep in step with is named") {
  const Sandbox box;
  const Environment runtime = newest().environment + with_fault("later-features");
  box.record(later_api("host_tasks"), {"--overlap"}, runtime);
  CHECK_THAT(box.expect("unsupported").report.at("stop").at("reason"),
             ContainsSubstring("host task") && ContainsSubstring("--overlap"));
  box.record(later_api("host_task_in_graph"), {}, runtime);
  CHECK_THAT(box.expect("unsupported").report.at("stop").at("reason"),
             ContainsSubstring("urEnqueueHostTaskExp") && ContainsSubstring("captured graph"));
}

TEST_CASE("an unknown runtime is refused") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  // A stand-in: the fault library exports the same functions as a loader, but not its types.
  std::filesystem::create_symlink(built("tests/liburr_faults.so"), box.path("libur_loader.so.0"));
  const Environment unknown{library_path(".")};
  CHECK_THAT(box.expect("unsupported", {"--adapter", "system"}, unknown).err,
             ContainsSubstring("unknown oneAPI release"));

  const Outcome recorded =
      box.try_record({built("bin/urr"), "replay", "run.urr", "--adapter", "system"}, {}, unknown);
  CHECK(recorded.status == 125);
}

}  // namespace
}  // namespace urr::tests
