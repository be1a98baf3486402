// record --max-size.
#include <catch2/generators/catch_generators.hpp>

#include "tests/end_to_end/background.hpp"

namespace urr::tests {
namespace {

const Words rounds = ur_case("rounds_of_work");

TEST_CASE("at its largest size a trace ends cleanly, and the program goes on") {
  const Sandbox box;
  const auto [text, limit] = GENERATE(table<std::string, std::uint64_t>(
      {{"32K", 32 << 10}, {"100001", 100001}, {"0.25 MiB", 256 << 10}, {"2MB", 2'000'000}}));
  const Outcome outcome = box.record(rounds, {"--max-size", text}, {{"URR_TEST_ROUNDS", "1500"}});
  CHECK_THAT(outcome.out, ContainsSubstring("finished"));
  CHECK_THAT(outcome.err, ContainsSubstring("--max-size") && !ContainsSubstring("killed"));
  const std::uint64_t size = std::filesystem::file_size(box.path());
  CHECK(size <= limit);
  CHECK(size > limit - (16 << 10));

  const Json info = box.info();
  CHECK(info.at("complete") == false);
  CHECK_THAT(info.at("incomplete_because").get<std::string>(), ContainsSubstring("--max-size"));
  const Replayed replayed = box.expect("partial");
  CHECK(replayed.number("checked_bytes") > 0);
  CHECK_THAT(replayed.report.at("stop").dump(), ContainsSubstring("--max-size"));
  if (limit == 100001) box.expect("diverged", {}, with_fault("skip-launch:2"));
}

TEST_CASE("the size holds for data that does not shrink, and for calls that do") {
  const Sandbox box;
  const auto [name, limit] = GENERATE(
      table<std::string, std::uint64_t>({{"same_noise_uploaded_again", 3 << 20},
                                         {"thousands_of_launches_without_a_wait", 40 << 10}}));
  box.record(ur_case(name), {"--max-size", std::to_string(limit)});
  CHECK(std::filesystem::file_size(box.path()) <= limit);
  CHECK(std::filesystem::file_size(box.path()) > limit * 3 / 4);
  box.expect("partial");
}

TEST_CASE("a full trace is finished while the program runs on") {
  const Sandbox box;
  const Background run(box, recording(rounds, {"--max-size", "64K"}));
  wait_until(
      [&] { return box.urr({"info", "run.urr"}).out.find("--max-size") != std::string::npos; });
  const std::string finished = read_file(box.path());
  write_file(box.path("stop"), "");
  CHECK(run.wait().status == 0);
  CHECK(read_file(box.path()) == finished);
}

TEST_CASE("a run that fits its size is whole") {
  const Sandbox box;
  box.record(rounds, {"--max-size", "1G"}, {{"URR_TEST_ROUNDS", "10"}});
  box.expect("match");
}

TEST_CASE("a malformed or tiny size is refused") {
  const Sandbox box;
  const std::string size =
      GENERATE("", "0", "1K", "-1M", "M", "1X", "1Mi", "1MBs", "1e9", "inf", "nan", "9999999999T");
  const Outcome outcome = box.try_record(rounds, {"--max-size", size}, {{"URR_TEST_ROUNDS", "1"}});
  CHECK(outcome.status == 125);
  CHECK_THAT(outcome.err, ContainsSubstring("--max-size"));
  CHECK(traces_in(box).empty());
}

}  // namespace
}  // namespace urr::tests
