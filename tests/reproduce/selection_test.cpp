// The filters that dump, extract and export share.
#include "tests/end_to_end/harness.hpp"

namespace urr::tests {
namespace {

std::vector<Json> dumped(const Sandbox& box, const Words& filters) {
  const Outcome outcome = box.urr(Words{"dump", "run.urr", "--json"} + filters);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.json_lines();
}

TEST_CASE("filters pick lines of the whole dump, with the same object names") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  const std::vector<Json> all = box.calls();
  const std::vector<Json> launches = box.calls("urEnqueueKernelLaunch");
  REQUIRE(launches.size() == 5);
  using Lines = std::vector<Json>;

  CHECK(dumped(box, {"--calls", "-2,9-10", "--calls", "20"}) ==
        Lines{all[0], all[1], all[8], all[9], all[19]});
  CHECK(dumped(box, {"--calls", "12-"}) == Lines(all.begin() + 11, all.end()));
  CHECK(dumped(box, {"--function", "KernelLaunch", "--thread", "1"}) == launches);
  CHECK(dumped(box, {"--launch", "2-3"}) == Lines{launches[1], launches[2]});
  CHECK(dumped(box, {"--kernel", "wic", "--launch", "last"}) == Lines{launches[4]});
  CHECK(dumped(box, {"--kernel", "^add$", "--kernel", "iota", "--launch", "1,3"}) ==
        Lines{launches[0], launches[3]});

  Lines named = all;
  std::erase_if(named, [](const Json& call) { return call.value("kernel", "") != "twice"; });
  CHECK(dumped(box, {"--kernel", "twice"}) == named);

  const Lines with_notes = dumped(box, {"--launch", "2", "--notes"});
  REQUIRE(with_notes.size() == 2);
  REQUIRE(with_notes[1].at("commands").size() == 1);
  CHECK(with_notes[1].at("commands").at(0).at("call") == launches[1].at("call"));
}

TEST_CASE("a malformed or empty selection is exit 2, and says what there is") {
  const Sandbox box;
  box.record(ur_case("chain_on_device_memory"));
  const std::vector<std::pair<Words, std::string>> mistakes = {
      {{"--calls", "1..3"}, "is no range"},
      {{"--calls", "3,"}, "is no range"},
      {{"--calls", "99999999999999999999"}, "is no range"},
      {{"--calls", "9-3"}, "ends before it starts"},
      {{"--calls", "0"}, "start at 1"},
      {{"--calls", "9000-"}, "which has " + box.info().at("calls").dump() + " calls"},
      {{"--thread", "2"}, "on 1 thread"},
      {{"--kernel", "blur"}, R"(it has "iota", "add", "twice")"},
      {{"--kernel", "^dd"}, "no kernel"},
      {{"--kernel", "add", "--launch", "3"}, "2 launches to choose from"},
      {{"--function", "Image"}, "urContextCreate"}};
  for (const auto& [filters, message] : mistakes) {
    const Outcome outcome = box.urr(Words{"dump", "run.urr"} + filters);
    CHECK(outcome.status == 2);
    CHECK(outcome.out.empty());
    CHECK_THAT(outcome.err, ContainsSubstring(message));
  }
}

}  // namespace
}  // namespace urr::tests
