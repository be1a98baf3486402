// The XPTI entry, and kernels' places in the source.
#include <catch2/generators/catch_generators.hpp>

#include "tests/releases/runtimes.hpp"

namespace urr::tests {
namespace {

const Environment through_xpti{{"URR_ENTRY", "xpti"}};

std::vector<std::string> functions_of(const Sandbox& box) {
  std::vector<std::string> functions;
  for (const Json& call : box.calls()) {
    const std::string function = call.at("function");
    // Of its own functions, such as urDeviceGetSelected, the loader traces only the calls they
    // make.
    if (functions.empty() && function != "urContextCreate") continue;
    if (!function.starts_with("urLoader")) functions.push_back(function);
  }
  return functions;
}

TEST_CASE("both entries record the same calls") {
  const std::string name = GENERATE("rectangular_copies", "done_by_callback",
                                    "profiling_only_where_asked_for", "allocation_queries");
  INFO(name);
  const Sandbox box;
  box.record(ur_case(name));
  CHECK(box.info().at("entry") == "preload");
  const std::size_t launches = box.info().at("launches");
  const auto preloaded = functions_of(box);
  box.record(ur_case(name), {}, through_xpti);
  CHECK(box.info().at("entry") == "xpti");
  CHECK(box.info().at("launches") == launches);
  if (name != "done_by_callback") CHECK(functions_of(box) == preloaded);
  box.expect("match", {"--strict"});
}

TEST_CASE("a program's own environment does not show the variables that turn XPTI on") {
  const Outcome outcome = Sandbox().try_record({"env"}, {}, through_xpti);
  CHECK_THAT(outcome.out, ContainsSubstring("URR_ENTRY=xpti") && !ContainsSubstring("XPTI_"));
}

TEST_CASE("an entry that does not exist is refused") {
  const Outcome outcome =
      Sandbox().try_record(ur_case("launch_geometry"), {}, {{"URR_ENTRY", "ptrace"}});
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, ContainsSubstring("URR_ENTRY") && ContainsSubstring("ptrace"));
}

TEST_CASE("a linked-in loader of an unknown release is refused") {
  const Sandbox box;
  const Installed runtime = newest();
  // A stand-in: the real library, in which one function has another name.
  std::string library = read_file(runtime.prefix + "/lib/libsycl.so.9");
  const std::string known("\0urGraphGetIdExp\0", 17);
  library.at(library.find(known) + 3) = 'X';
  write_file(box.path("libsycl.so.9"), library);
  const Outcome outcome =
      box.try_record({runtime.prefix + "/bin/python", "-c", "import dpctl; dpctl.SyclQueue()"}, {},
                     runtime.environment + Environment{{"LD_PRELOAD", "./libsycl.so.9"}});
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, ContainsSubstring("unknown oneAPI release"));
}

TEST_CASE("a verdict gives the place in the source where its kernel is launched") {
  const Sandbox box;
  box.record({built("samples/pipeline")}, {"--outputs", "all"},
             GENERATE(Environment{}, through_xpti));
  const Json culprit = box.expect("diverged", {}, with_fault("skip-launch:1")).report.at("culprit");
  const std::string source = culprit.at("source");
  REQUIRE(source.starts_with("pipeline.cpp:"));
  CHECK_THAT(box.urr({"replay", "run.urr"}, with_fault("skip-launch:1")).out,
             ContainsSubstring(source));

  std::istringstream text(read_file(URR_SOURCE_DIR "/samples/pipeline.cpp"));
  // The compiler gives the line on which the call ends.
  std::string before;
  std::string line;
  for (int left = std::stoi(source.substr(source.rfind(':') + 1)); left > 0; --left) {
    before = line;
    std::getline(text, line);
  }
  CHECK_THAT(before + line,
             ContainsSubstring("parallel_for<" + culprit.at("kernel").get<std::string>()));
}

}  // namespace
}  // namespace urr::tests
