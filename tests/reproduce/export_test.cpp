// export --format cpp and --format npy, with a real compiler and the real NumPy.
#include "tests/releases/runtimes.hpp"
#include "tests/reproduce/tools.hpp"

namespace urr::tests {
namespace {

namespace fs = std::filesystem;

Outcome succeed(const Sandbox& box, const Words& command) {
  Outcome outcome = box.run(command);
  INFO(outcome.out << outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

Words export_as(const std::string& kind, const std::string& folder) {
  return {built("bin/urr"), "export", "run.urr", "--format", kind, "-o", folder};
}

const Words configure{URR_CMAKE,
                      "-S",
                      "project",
                      "-B",
                      "build",
                      std::string("-DCMAKE_CXX_COMPILER=") + URR_CXX,
                      "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"};

/// All projects after the first go into its folder, so that its fixed part is compiled once.
void export_and_build(const Sandbox& box, const Words& filters = {}) {
  if (!fs::exists(box.path("project"))) {
    succeed(box, export_as("cpp", "project") + filters);
    succeed(box, configure);
  } else {
    succeed(box, export_as("cpp", "next") + filters);
    for (const std::string name : {"main.cpp", "data"}) {
      fs::remove_all(box.path("project/" + name));
      fs::rename(box.path("next/" + name), box.path("project/" + name));
    }
    fs::remove_all(box.path("next"));
  }
  succeed(box, {URR_CMAKE, "--build", "build"});
}

void check_passes_and_catches(const Sandbox& box, const std::string& fault) {
  CHECK_THAT(succeed(box, {"build/reproducer"}).out, ContainsSubstring("match: "));
  const Outcome faulty = box.run({"build/reproducer"}, with_fault(fault));
  CHECK(faulty.status == 1);
  CHECK_THAT(faulty.out, ContainsSubstring("diverged: "));
}

TEST_CASE("an exported project builds, checks itself, and fails under a fault") {
  const Sandbox box;
  box.record({built("tests/odd_text")});
  export_and_build(box, {"--kernel", "*/?"});
  check_passes_and_catches(box, "skip-launch");
  const std::string launch = box.calls("urEnqueueKernelLaunch").back().at("call").dump();
  CHECK_THAT(box.run({"build/reproducer"}, with_fault("skip-launch")).out,
             ContainsSubstring("call " + launch + ": 8 bytes of usm["));
  CHECK(box.run({"build/reproducer"}, with_fault("lose-device")).status == 4);
  CHECK(box.run({"build/reproducer"}, {{"ONEAPI_DEVICE_SELECTOR", "cuda:*"}}).status == 3);

  for (const Words& program :
       {sycl_case("list_built_by_the_host"), ur_case("non_blocking_maps"),
        ur_case("program_metadata_and_options"), ur_case("rectangular_copies"),
        Words{built("tests/programs/random_program"), "3"}}) {
    INFO(program.back());
    box.record(program);
    export_and_build(box);
    check_passes_and_catches(box, "skip-launch");
  }

  // A float's lowest bit.
  box.record({built("samples/stencil")});
  export_and_build(box, {"--launch", "7"});
  CHECK_THAT(succeed(box, {"build/reproducer"}).out, ContainsSubstring("match: "));
  const fs::path expected = "project/data/" +
                            box.calls("urEnqueueKernelLaunch").at(6).at("call").dump() +
                            "-expected.bin";
  std::string bytes = read_file(box.path(expected));
  bytes.at(4 * 130) ^= 1;
  write_file(box.path(expected), bytes);
  CHECK_THAT(box.run({"build/reproducer"}).out, ContainsSubstring("element 130 is"));
  CHECK_THAT(succeed(box, {"build/reproducer", "--rtol", "1e-6"}).out,
             ContainsSubstring("close: "));
  bytes.at(4 * 130 + 2) ^= 8;
  write_file(box.path(expected), bytes);
  CHECK(box.run({"build/reproducer", "--rtol", "1e-6"}).status == 1);
}

TEST_CASE("a project from a trace of the newest release builds and runs on that release") {
  const Installed runtime = newest();
  const Sandbox box;
  fs::copy_file(URR_SOURCE_DIR "/tests/fixtures/format1-oneapi-2026.2.urr", box.path());
  succeed(box, export_as("cpp", "project"));
  succeed(box, configure + Words{"-DCMAKE_PREFIX_PATH=" + runtime.prefix});
  succeed(box, {URR_CMAKE, "--build", "build"});
  const Outcome outcome = box.run({"build/reproducer"}, runtime.environment);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, ContainsSubstring("match: "));
  CHECK(box.run({"build/reproducer"}, runtime.environment + with_fault("skip-launch")).status == 1);
}

TEST_CASE("a call that a project cannot express is refused by its number, and nothing is written") {
  const Sandbox box;
  box.record(ur_case("native_buffer"));
  Outcome refused = box.run(export_as("cpp", "project"));
  CHECK(refused.status == 3);
  const Json stop = box.expect("unsupported").report.at("stop").at("call");
  CHECK_THAT(refused.err, ContainsSubstring("call " + stop.dump() + " "));

  box.record(ur_case("blend_on_shared_memory"), {"--overlap"});
  refused = box.run(export_as("cpp", "project"));
  CHECK(refused.status == 3);
  const Json launch = box.calls("urEnqueueKernelLaunch").front().at("call");
  CHECK_THAT(refused.err, ContainsSubstring("call " + launch.dump() + " cannot be exported"));
  CHECK_FALSE(fs::exists(box.path("project")));
}

/// Runs Python with `arrays`, in which each array of the folder stands under its role.
void check_in_numpy(const Sandbox& box, const Words& options, const std::string& code) {
  fs::remove_all(box.path("arrays"));
  succeed(box, export_as("npy", "arrays") + options);
  succeed(box, {URR_PYTHON, "-c", R"(
import collections, json, numpy as np
index = json.load(open("arrays/index.json"))["arrays"]
arrays = collections.defaultdict(list)
for entry in index:
    array = np.load("arrays/" + entry["file"])
    assert list(array.shape) == entry["shape"]
    arrays[entry["role"]].append(array)
)" + code});
}

TEST_CASE("NumPy loads a launch's inputs and outputs, with their types and shapes") {
  const Sandbox box;
  box.record({built("samples/stencil")});
  check_in_numpy(box, {"--kernel", "Diffuse", "--launch", "5"}, R"(
(after,) = arrays["after"]
assert after.dtype == np.float32 and len(arrays["before"]) == 2
def step(a):
    a = a.reshape(128, 128)
    mean = 0.25 * ((a[:-2, 1:-1] + a[2:, 1:-1]) + (a[1:-1, :-2] + a[1:-1, 2:]))
    return a[1:-1, 1:-1] + 0.9 * (mean - a[1:-1, 1:-1])
inner = after.reshape(128, 128)[1:-1, 1:-1]
assert sorted(np.allclose(step(a), inner) for a in arrays["before"]) == [False, True]
)");

  box.record(ur_case("padded_download"));
  check_in_numpy(box, {}, R"(
(download,) = arrays["download"]
assert download.dtype.itemsize == 4 and (download == np.arange(256).reshape(16, 16)).all()
assert arrays["before"][0].shape == (16, 16) and not arrays["after"]
)");
  const std::string made_by = box.calls("urUSMDeviceAlloc").front().at("call").dump();
  check_in_numpy(box, {"--launch", "1", "--as", made_by + "=u16,i16,f32"}, R"(
(after,) = arrays["after"]
assert after.dtype == np.dtype([("f0", "<u2"), ("f2", "<i2"), ("f4", "<f4")])
assert (after["f0"] == np.arange(0, 256, 2).reshape(16, 8)).all()
)");
  CHECK(box.run(export_as("npy", "other") + Words{"--as", "1=f32"}).status == 2);
  CHECK(box.run(export_as("npy", "other") + Words{"--as", made_by + "=f32,f32,i32"}).status == 2);
  CHECK_FALSE(fs::exists(box.path("other")));
}

}  // namespace
}  // namespace urr::tests
