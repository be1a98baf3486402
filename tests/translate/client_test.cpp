// The client library: bundles, launch plans, and asking the real urr-translate.

#include "adapters/translate/client.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <future>
#include <optional>

#include "adapters/translate/launch.hpp"
#include "adapters/translate/targets.hpp"
#include "adapters/translate/wire.hpp"

namespace urr::translate {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;
using Cause = InvalidLaunch::Cause;
using Kind = Parameter::Kind;
using Triple = std::array<std::uint32_t, 3>;

constexpr auto features = std::to_array<unsigned char>({
#include "features.spv.inc"
});
constexpr auto triple = std::to_array<unsigned char>({
#include "triple.spv.inc"
});

SourceModule module_of(std::span<const unsigned char> spirv) {
  const auto bytes = std::as_bytes(spirv);
  return {.spirv = {bytes.begin(), bytes.end()}};
}

Request request_for(const std::string& kernel) {
  return {.target = "cuda:sm_90", .modules = {module_of(features)}, .kernels = {kernel}};
}

/// Gives a test a cache of its own.
class Cache {
 public:
  Cache() { setenv("URR_TRANSLATION_CACHE", folder.c_str(), 1); }
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache() { fs::remove_all(folder); }

  std::vector<fs::path> entries() const { return {fs::directory_iterator(folder), {}}; }

  const fs::path folder = fs::temp_directory_path() / ("urr-translate-" + std::to_string(getpid()));
};

class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { unsetenv(name_); }

 private:
  const char* name_;
};

Kernel bare_kernel() {
  return {.name = "blur", .symbol = "urr_blur", .sub_group_size = 16};
}

Bundle sample_bundle() {
  Kernel kernel = bare_kernel();
  kernel.parameters = {
      {Kind::pointer, 0, 8}, {Kind::local, 8, 4}, {Kind::value, 12, 2}, {Kind::local, 16, 4}};
  kernel.hidden_offset = 24;
  kernel.reserved_local_bytes = 100;
  return {"cuda:sm_90",
          "code",
          {kernel, {.name = "other", .unsupported = "builtin x"}},
          {{"a", "b", "c", 4}}};
}

Launch plan(const NdRange& range, const Kernel& kernel = bare_kernel()) {
  Launch launch;
  plan_launch(kernel, range, {}, launch);
  return launch;
}

std::optional<Cause> refusal(const NdRange& range, const Kernel& kernel = bare_kernel(),
                             std::span<const Argument> arguments = {}) {
  try {
    Launch launch;
    plan_launch(kernel, range, arguments, launch);
    return std::nullopt;
  } catch (const InvalidLaunch& error) {
    return error.cause;
  }
}

template <class T>
T parameter_at(const Launch& launch, std::size_t offset) {
  T value{};
  REQUIRE(offset + sizeof value <= launch.parameters.size());
  std::memcpy(&value, &launch.parameters[offset], sizeof value);
  return value;
}

TEST_CASE("a bundle and a request read back as they were written") {
  CHECK(parse_bundle(serialize(sample_bundle())) == sample_bundle());
  Request request = request_for("blur");
  request.modules[0].spec_constants[7] = {std::byte{1}};
  request.sub_group_sizes["blur"] = 8;
  request.sub_group_layout = SubGroupLayout::by_row;
  CHECK(parse_request(serialize(request)) == request);
  CHECK_FALSE(is_bundle(request.modules[0].spirv));
}

TEST_CASE("a bundle that is cut or changed anywhere is refused") {
  const std::vector<std::byte> bytes = serialize(sample_bundle());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    REQUIRE_THROWS_AS(parse_bundle(std::span(bytes).first(i)), InvalidBundle);
    std::vector<std::byte> changed = bytes;
    changed[i] ^= std::byte{1};
    REQUIRE_THROWS_AS(parse_bundle(changed), InvalidBundle);
  }
}

TEST_CASE("a forged bundle with a right checksum never puts a parameter out of bounds") {
  const std::vector<std::byte> bytes = serialize(sample_bundle());
  const std::size_t body = bytes.size() - sizeof(std::uint64_t);
  std::size_t refused = 0;
  for (std::size_t i = 0; i < body; ++i) {
    std::vector<std::byte> forged = bytes;
    forged[i] = std::byte{0xff};
    const std::uint64_t sum = wire::checksum(std::span(forged).first(body));
    std::memcpy(&forged[body], &sum, sizeof sum);
    try {
      const Kernel kernel = parse_bundle(forged).kernels.at(0);
      REQUIRE(kernel.hidden_offset < max_parameter_bytes);
      for (const Parameter& parameter : kernel.parameters) {
        REQUIRE(std::uint64_t{parameter.offset} + parameter.size <= kernel.hidden_offset);
      }
    } catch (const InvalidBundle&) {
      ++refused;
    }
  }
  CHECK(refused > 100);
}

TEST_CASE("arguments land at their offsets, and local ones get aligned room of their own") {
  const Kernel kernel = sample_bundle().kernels[0];
  const std::uint64_t address = 0x7f0000001000;
  const std::uint16_t value = 513;
  std::vector<Argument> arguments{{std::as_bytes(std::span(&address, 1))},
                                  {.local_size = 4},
                                  {std::as_bytes(std::span(&value, 1))},
                                  {.local_size = 1000}};
  Launch launch;
  plan_launch(kernel, {2, {64, 6, 99}, {32, 2, 99}, {5, 7, 99}}, arguments, launch);
  CHECK(launch.grid == Triple{2, 3, 1});
  CHECK(launch.block == Triple{32, 2, 1});
  CHECK(parameter_at<std::uint64_t>(launch, 0) == address);
  CHECK(parameter_at<std::uint32_t>(launch, 8) == 112);
  CHECK(parameter_at<std::uint16_t>(launch, 12) == value);
  CHECK(parameter_at<std::uint32_t>(launch, 16) == 128);
  CHECK(launch.dynamic_shared_bytes == 1128);
  const auto hidden = parameter_at<HiddenArguments>(launch, 24);
  CHECK(hidden.global_offset == std::array<std::uint64_t, 3>{5, 7, 0});
  CHECK(hidden.folded == 0);

  CHECK(refusal({}, kernel, std::span(arguments).first(3)) == Cause::arguments);
  arguments[1].local_size = UINT64_MAX;
  CHECK(refusal({}, kernel, arguments) == Cause::local_memory);
  arguments[0] = arguments[2];
  CHECK(refusal({}, kernel, arguments) == Cause::argument_size);
}

TEST_CASE("ranges past the hardware's Y and Z limits are folded") {
  const Launch tall = plan({3, {4, 70001, 3}, {4, 1, 1}});
  CHECK(tall.grid[1] <= 65535);
  CHECK(tall.grid[1] * tall.grid[2] >= 70001 * 3);
  CHECK(tall.grid[1] * tall.grid[2] < 70001 * 3 + tall.grid[2]);
  CHECK(parameter_at<HiddenArguments>(tall, 0).group_count == Triple{1, 70001, 3});
  CHECK(parameter_at<HiddenArguments>(tall, 0).folded == tall.grid[1]);

  const Launch deep = plan({3, {1, 2, 256}, {1, 2, 128}});
  CHECK(deep.block == Triple{1, 256, 1});
  CHECK(parameter_at<HiddenArguments>(deep, 0).local_size == Triple{1, 2, 128});
  CHECK(parameter_at<HiddenArguments>(deep, 0).folded != 0);
}

TEST_CASE("a launch heeds the wave and the dispatch of an AMD GPU") {
  const Limits amd{.max_threads_in_x = UINT32_MAX, .warp_size = 64};
  CHECK(suggest_local_size(bare_kernel(), {1, {640}})[0] == 160);
  CHECK(suggest_local_size(bare_kernel(), {1, {640}}, amd)[0] == 128);
  Launch launch;
  plan_launch(bare_kernel(), {1, {(1ULL << 32) - 256}}, {}, launch, amd);
  CHECK_THROWS_WITH(plan_launch(bare_kernel(), {1, {1ULL << 32}}, {}, launch, amd),
                    ContainsSubstring("at most 4294967295 work-items in X"));
}

TEST_CASE("PTX suits every later GPU, and a code object only its own") {
  CHECK(fit("cuda:sm_80", "cuda:sm_90") > fit("cuda:sm_70", "cuda:sm_90"));
  CHECK(fit("cuda:sm_70", "cuda:sm_90") > 0);
  CHECK(fit("hip:gfx90a:sramecc+:xnack-", "hip:gfx90a") > 0);
  for (const char* gpu : {"cuda:sm_80", "hip:gfx942", "hip:gfx90c"}) {
    CHECK(fit("cuda:sm_90", gpu) == 0);
    CHECK(fit("hip:gfx90a", gpu) == 0);
  }
  CHECK(code_extension("hip:gfx90a:xnack-") == "gfx90a.hsaco");
  CHECK(code_extension("hip:gfx90a/../x").find('/') == std::string::npos);
}

TEST_CASE("rows are padded to whole sub-groups where sub-groups go by row") {
  Kernel kernel = bare_kernel();
  kernel.sub_groups_by_row = true;
  CHECK(plan({2, {6, 5}, {6, 5}}, kernel).block == Triple{8, 5, 1});
  CHECK(plan({2, {20, 5}, {20, 5}}, kernel).block == Triple{32, 5, 1});
  CHECK(plan({2, {1, 1024}, {1, 1024}}, kernel).block == Triple{1, 1024, 1});
  CHECK(refusal({2, {3, 257}, {3, 257}}, kernel) == Cause::work_group_size);
  CHECK(refusal({2, {3, 4096}}, kernel) == std::nullopt);
}

TEST_CASE("a chosen work-group size divides the range and prefers whole warps") {
  CHECK(plan({1, {1 << 20}}).block == Triple{256, 1, 1});
  CHECK(plan({1, {96 * 125}}).block == Triple{160, 1, 1});
  CHECK(plan({1, {1031}}).block == Triple{1, 1, 1});
  CHECK(plan({2, {8, 4096}}).block == Triple{8, 32, 1});
  CHECK(plan({1, {0}}).grid[0] == 0);
  Kernel kernel = bare_kernel();
  kernel.required_work_group_size = {2, 4, 8};
  CHECK(plan({3, {16, 16, 16}}, kernel).block == Triple{2, 4, 8});
  CHECK(refusal({3, {16, 16, 16}, {8, 4, 2}}, kernel) == Cause::work_group_size);
}

TEST_CASE("a range that the device cannot run is refused with its cause") {
  CHECK(refusal({4}) == Cause::work_dimension);
  CHECK(refusal({1, {10}, {3}}) == Cause::work_group_size);
  CHECK(refusal({2, {8, 8}, {8, 0}}) == Cause::work_group_size);
  CHECK(refusal({2, {64, 32}, {64, 32}}) == Cause::work_group_size);
  CHECK(refusal({1, {1ULL << 31}, {1}}) == Cause::global_size);
  CHECK(refusal({3, {1, 1ULL << 32, 1ULL << 32}, {1, 1, 1}}) == Cause::global_size);
  CHECK(refusal({}, sample_bundle().kernels[1]) == Cause::unsupported_kernel);
}

TEST_CASE("a bundle states each kernel's parameters and the device globals") {
  const Cache cache;
  const Bundle bundle = translate(request_for("values"));
  REQUIRE(bundle.kernels.size() == 1);
  const std::vector<Parameter> expected{
      {Kind::pointer, 0, 8},  {Kind::pointer, 8, 8}, {Kind::local, 16, 4},
      {Kind::value, 20, 1},   {Kind::value, 32, 96}, {Kind::value, 128, 2},
      {Kind::value, 144, 16}, {Kind::value, 160, 2}, {Kind::value, 168, 8}};
  CHECK(bundle.kernels[0].parameters == expected);
  CHECK_THAT(bundle.code, ContainsSubstring(".entry " + bundle.kernels[0].symbol + "("));
  const DeviceGlobal* counter = bundle.find_global("counter");
  REQUIRE(counter != nullptr);
  CHECK(counter->size == 16);
  CHECK_THAT(bundle.code, ContainsSubstring(counter->symbol + "["));
}

TEST_CASE("modules link, and a missing or doubled function is named") {
  const Cache cache;
  Request request = request_for("linked");
  CHECK(translate(request).kernels.at(0).unsupported == "function triple, which no module defines");
  request.modules.push_back(module_of(triple));
  CHECK_THAT(translate(request).code, ContainsSubstring(", 42;"));
  request.modules.push_back(module_of(triple));
  CHECK_THROWS_WITH(translate(request),
                    ContainsSubstring("module 3") && ContainsSubstring("triple"));
}

TEST_CASE("a translation is taken from the cache, unless the request differs or it is damaged") {
  const Cache cache;
  Request request = request_for("count");
  const Bundle first = translate(request);
  {
    const Variable no_reader("URR_LLVM_SPIRV", "/nonexistent");
    CHECK(translate(request) == first);
    request.sub_group_sizes["count"] = 8;
    CHECK_THROWS_WITH(translate(request), ContainsSubstring("URR_LLVM_SPIRV"));
  }
  REQUIRE(cache.entries().size() == 1);
  fs::resize_file(cache.entries()[0], 100);
  CHECK(translate(request_for("count")) == first);
  CHECK(fs::file_size(cache.entries()[0]) == serialize(first).size());
}

TEST_CASE("a cache that is off or cannot be written does not stop a translation") {
  for (const char* place : {"off", "/dev/null/cache"}) {
    const Variable cache("URR_TRANSLATION_CACHE", place);
    CHECK(translate(request_for("count")).kernels.size() == 1);
  }
  CHECK_FALSE(fs::exists("off"));
}

TEST_CASE("threads of a program that reaps no children translate at once") {
  const Cache cache;
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  auto other = std::async(std::launch::async, [] { return translate(request_for("count")); });
  const Bundle own = translate(request_for("count"));
  CHECK(other.get() == own);
  std::signal(SIGCHLD, before);
  CHECK(cache.entries().size() == 1);
}

TEST_CASE("a request that cannot be met is refused with its cause") {
  const Cache cache;
  Request request = request_for("constants");
  SECTION("an unknown target") {
    request.target = "cuda:sm_60";
    CHECK_THROWS_WITH(translate(request), ContainsSubstring("from cuda:sm_70 on"));
  }
  SECTION("a constant of the wrong size") {
    request.modules[0].spec_constants[1] = {std::byte{1}};
    CHECK_THROWS_WITH(translate(request), ContainsSubstring("constant 1 has 4 bytes"));
  }
  SECTION("bytes that are not SPIR-V") {
    request.modules[0].spirv[0] = std::byte{0};
    CHECK_THROWS_WITH(translate(request), ContainsSubstring("not SPIR-V"));
  }
  SECTION("a missing translator") {
    const Variable translator("URR_TRANSLATOR", "/nonexistent");
    CHECK_THROWS_WITH(translate(request), ContainsSubstring("URR_TRANSLATOR names /nonexistent"));
  }
}

}  // namespace
}  // namespace urr::translate
