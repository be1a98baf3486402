// One build of urr on two oneAPI releases, and on traces that earlier builds wrote.
#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

Environment older_runtime() {
  const char* prefix = std::getenv("URR_TEST_ONEAPI_2025_2");
  if (prefix == nullptr)
    SKIP("URR_TEST_ONEAPI_2025_2 must name that runtime, as scripts/test makes it do");
  return {{"LD_LIBRARY_PATH", std::string(prefix) + "/lib"},
          {"OCL_ICD_VENDORS", std::string(prefix) + "/etc/OpenCL/vendors"}};
}

TEST_CASE("a trace moves between oneAPI 2025.3 and 2025.2, whose launch calls differ") {
  const Sandbox box;
  const Environment older = older_runtime();
  box.record({built("samples/pipeline")});
  CHECK(box.calls("urEnqueueKernelLaunch").at(0).at("args").contains("numPropsInLaunchPropList"));
  CHECK_THAT(box.expect("match", {}, older).report.at("driver"), ContainsSubstring("2025.2"));
  box.expect("diverged", {}, older + with_fault("skip-launch:2"));

  // The replayer is a program on the older runtime, so recording it gives a trace from there.
  std::filesystem::rename(box.path(), box.path("newer.urr"));
  box.record({built("bin/urr"), "replay", "newer.urr"}, {}, older);
  CHECK(box.info().at("release") == "2025.2");
  CHECK_FALSE(
      box.calls("urEnqueueKernelLaunch").at(0).at("args").contains("numPropsInLaunchPropList"));
  CHECK_THAT(box.expect("match").report.at("driver"), ContainsSubstring("2025.3"));
}

TEST_CASE("an argument that the older release cannot take is named, not dropped") {
  const Sandbox box;
  box.record(ur_case("cooperative_launch"));
  CHECK_THAT(box.expect("unsupported", {}, older_runtime()).report.at("stop").at("reason"),
             ContainsSubstring("LaunchPropList") && ContainsSubstring("2025.2"));
}

TEST_CASE("an unknown runtime is refused") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  // A stand-in: the fault library exports the same functions as a loader, but not its types.
  std::filesystem::create_symlink(built("tests/liburr_faults.so"), box.path("libur_loader.so.0"));
  const Environment unknown{{"LD_LIBRARY_PATH", "."}};
  CHECK_THAT(box.expect("unsupported", {"--adapter", "system"}, unknown).err,
             ContainsSubstring("unknown oneAPI release"));

  const Outcome recorded =
      box.try_record({built("bin/urr"), "replay", "run.urr", "--adapter", "system"}, {}, unknown);
  CHECK(recorded.status == 125);
}

TEST_CASE("the fixture traces open whole and replay") {
  int fixtures = 0;
  for (const auto& entry : std::filesystem::directory_iterator(URR_SOURCE_DIR "/tests/fixtures")) {
    if (entry.path().extension() != ".urr") continue;
    INFO(entry.path());
    const Sandbox box;
    std::filesystem::copy_file(entry.path(), box.path());
    CHECK(box.info().at("complete") == true);
    CHECK(box.info().at("calls") == box.calls().size());
    box.expect("match", {"--strict"});
    box.expect("diverged", {}, with_fault("skip-launch:1"));
    ++fixtures;
  }
  CHECK(fixtures >= 2);
}

}  // namespace
}  // namespace urr::tests
