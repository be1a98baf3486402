// What can be checked of the HIP adapter with no GPU: finding the real ROCm, and reading binaries.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "adapters/hip/code_object.hpp"
#include "tests/adapters/adapter.hpp"
#include "tests/hip/offload_bundle.hpp"

namespace urr::adapters::hip {
namespace {

using Catch::Matchers::ContainsSubstring;
using testing::Adapter;
using testing::offload_bundle;

std::string foreign(const std::string& processor) {
  std::ifstream file(URR_FOREIGN + processor + ".hsaco", std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

TEST_CASE("the real ROCm runtime has every function, and having no GPU is no failure") {
  setenv("HIP_VISIBLE_DEVICES", "-1", 1);
  const Adapter ours(URR_HIP_ADAPTER);
  uint32_t count = 1;
  CHECK(ours.urPlatformGet(ours.adapter, 0, nullptr, &count) == UR_RESULT_SUCCESS);
  CHECK(count == 0);
  // The version is the runtime's own answer, which is asked for once every function is found.
  CHECK_THAT(ours.why_no_device(),
             Catch::Matchers::Matches(R"(AMD's runtime, HIP [567]\.\d+, found no GPU.*; .*)"));
}

TEST_CASE("a runtime that lacks a function is named with it") {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / ("urr-rocm-" + std::to_string(getpid()));
  fs::create_directories(root / "lib");
  // Any library without HIP's functions will do.
  fs::create_symlink(URR_HIP_ADAPTER, root / "lib/libamdhip64.so.5");
  setenv("ROCM_PATH", root.c_str(), 1);
  const std::string reason = Adapter(URR_HIP_ADAPTER).why_no_device();
  unsetenv("ROCM_PATH");
  fs::remove_all(root);
  CHECK_THAT(reason, ContainsSubstring("lib/libamdhip64.so.5 lacks hipInit; install AMD's ROCm"));
}

TEST_CASE("a code object tells its kernels' arguments, without the runtime's own") {
  const std::string bytes = foreign("gfx90a");
  REQUIRE_THAT(bytes, ContainsSubstring("hidden_global_offset_x"));
  const CodeObject object = read_code_object(bytes + "more");
  CHECK(object.architecture == "gfx90a");
  CHECK(object.size == bytes.size());
  std::vector<translate::Parameter> expected{
      {.offset = 0, .size = 8}, {.offset = 8, .size = 4}, {.offset = 12, .size = 4}};
  CHECK(object.kernels.size() == 2);
  CHECK(object.kernels.at("foreign") == expected);
  expected.push_back({.offset = 16, .size = 12});
  CHECK(object.kernels.at("foreign_with_offset") == expected);
}

TEST_CASE("an offload bundle gives the code whose features the GPU has") {
  const std::string bundle =
      offload_bundle({{"gfx90a:xnack+", "on"}, {"gfx90a:xnack-", "off"}, {"gfx942", "any"}});
  CHECK(choose_code_object(bundle, "gfx90a:sramecc+:xnack+") == "on");
  CHECK(choose_code_object(bundle, "gfx90a:sramecc+:xnack-") == "off");
  CHECK(choose_code_object(bundle, "gfx942:sramecc+:xnack-") == "any");
  CHECK_THROWS_WITH(choose_code_object(bundle, "gfx94"),
                    ContainsSubstring("no code for gfx94, only for gfx90a:xnack+ and gfx90a"));
  CHECK_THROWS_WITH(choose_code_object("CCOB....", "gfx942"), ContainsSubstring("compressed"));
}

TEST_CASE("a binary that is cut short or damaged is refused, or read within its bytes") {
  const std::string object = foreign("gfx1100");
  const auto is_refused = [](const std::string& binary) {
    try {
      const std::string_view chosen = choose_code_object(binary, "gfx1100");
      const CodeObject read = read_code_object(chosen);
      REQUIRE(read.size <= chosen.size());
      return false;
    } catch (const InvalidCodeObject&) {
      return true;
    }
  };
  for (const std::string& whole : {object, offload_bundle({{"gfx1100", object}})}) {
    CHECK_FALSE(is_refused(whole));
    int refused = 0;
    for (std::size_t at = 0; at < whole.size(); at += 7) {
      REQUIRE(is_refused(whole.substr(0, at)));
      std::string damaged = whole;
      damaged[at] = '\xdd';
      refused += is_refused(damaged);
    }
    CHECK(refused > 20);
  }
  // Arrays within arrays, as deep as the metadata is long.
  std::string nested = object;
  nested.replace(nested.find("amdhsa.kernels") - 2, 500, 500, '\x91');
  CHECK_THROWS_WITH(read_code_object(nested), "the binary's metadata is damaged");
}

}  // namespace
}  // namespace urr::adapters::hip
