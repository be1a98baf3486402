// The timeline and the Perfetto export, against what "urr dump" says of the same trace.
#include <catch2/generators/catch_generators.hpp>

#include <numeric>
#include <set>

#include "analysis/timeline/reports.hpp"
#include "analysis/timeline/statistics.hpp"
#include "support/format.hpp"
#include "tests/end_to_end/harness.hpp"
#include "tests/viewer/editing.hpp"

namespace urr::tests {
namespace {

using namespace timeline;

const Words pipeline{built("samples/pipeline")};

std::shared_ptr<const Timeline> record_timeline(const Sandbox& sandbox, const Words& program,
                                                const Words& options = {}) {
  sandbox.record(program, options);
  return load_timeline(sandbox.path());
}

CallId id_of(const Json& call) {
  return CallId{call.at("call").get<std::uint64_t>()};
}

TEST_CASE("the timeline has dump's calls, times and object names") {
  const Sandbox sandbox;
  const auto loaded =
      record_timeline(sandbox, GENERATE(pipeline, ur_case("threads_share_a_kernel"),
                                        ur_case("event_handles_reused"), ur_case("sub_buffers")));
  const std::vector<Json> calls = sandbox.calls();
  REQUIRE(loaded->calls.size() == calls.size());
  Lookup lookup(loaded);
  for (const Json& call : calls) {
    const Span span = loaded->calls.span(id_of(call));
    REQUIRE(loaded->names[span.name].full == call["function"].get<std::string>());
    REQUIRE(span.time == Interval{call["entry_ns"], call["exit_ns"]});
    REQUIRE(loaded->threads[loaded->calls.label(span.call).thread].title ==
            format("thread {}", call["thread"].dump()));
    for (const Argument& argument : lookup.describe(span.call).arguments) {
      const Json& dumped = call["args"].at(argument.name);
      if (!dumped.is_string() || dumped.get<std::string>().find('#') > 20) continue;
      REQUIRE(argument.value.plain() == dumped.get<std::string>());
    }
  }
  for (const Json& note : sandbox.notes("completed")) {
    for (const Json& row : note["commands"]) {
      const Command* command = loaded->schedule.find(id_of(row));
      REQUIRE(command != nullptr);
      if (command->kind != Kind::kernel) continue;
      REQUIRE(std::abs(command->time.begin - row["start_ns"].get<Time>()) <= 10'000);
      REQUIRE(command->time.length() == row["end_ns"].get<Time>() - row["start_ns"].get<Time>());
    }
  }
}

TEST_CASE("the pipeline has three queues, its allocations, and a history for each") {
  const Sandbox sandbox;
  const auto loaded = record_timeline(sandbox, pipeline);
  CHECK(loaded->queue_order().size() == 3);
  CHECK(loaded->memory.peak() == 4 * 131072);
  CHECK(loaded->memory.peak({loaded->extent.end, loaded->extent.end}) == 0);

  // The first slot's input is filled and smoothed for every other one of twelve chunks.
  std::map<std::string, int> counts;
  for (const std::uint32_t call : history_of(*loaded, *Object::parse("usm#1"))) {
    ++counts[loaded->names[loaded->calls.span(CallId{call}).name].full];
  }
  CHECK(counts == std::map<std::string, int>{{"urUSMDeviceAlloc", 1},
                                             {"urEnqueueUSMMemcpy", 6},
                                             {"urKernelSetArgPointer", 6},
                                             {"urEnqueueKernelLaunch", 6},
                                             {"urUSMFree", 1}});
  CHECK(history_of(*loaded, *Object::parse("usm#99")).empty());
  CHECK(search_arguments(*loaded, "pKernelName=_ZTS6smooth").size() == 1);
}

TEST_CASE("a long trace is summed up by pixels, and its statistics are exact") {
  const Sandbox sandbox;
  const auto loaded = record_timeline(sandbox, ur_case("thousands_of_launches_without_a_wait"));
  std::vector<Time> lengths;
  for (const Command& command : loaded->schedule.commands) {
    if (command.kind == Kind::kernel) lengths.push_back(command.time.length());
  }
  REQUIRE(lengths.size() == 20000);
  std::ranges::sort(lengths);
  const Time total = std::accumulate(lengths.begin(), lengths.end(), Time{0});

  const auto all = measure(loaded->schedule);
  const auto add = std::ranges::find(all, 20000U, &Distribution::count);
  REQUIRE(add != all.end());
  CHECK(add->total == total);
  CHECK(add->median == (lengths[9999] + lengths[10000]) / 2);
  CHECK(add->p95 == lengths[18999]);
  CHECK(std::accumulate(add->histogram.begin(), add->histogram.end(), 0U) == 20000);
  CHECK(loaded->schedule.find(add->longest_call)->time.length() == lengths.back());

  Picture picture;
  double drawn = 0;
  for (const Row& row : loaded->schedule.lanes.at(0).rows) {
    row.draw({0, loaded->extent.end / 19.0, 20}, picture);
    CHECK(picture.effort < 1000);
    for (const Load& load : picture.loads) drawn += load.busy[static_cast<int>(Kind::kernel)];
    for (const Span& span : picture.spans)
      drawn += span.kind == Kind::kernel ? span.time.length() : 0;
  }
  CHECK(std::abs(drawn / total - 1) < 1e-3);

  // The argument was set once, several batches before the last launch.
  const CallId last{loaded->schedule.commands[20000].call};
  const auto arguments = Lookup(loaded).kernel_arguments(last);
  REQUIRE(arguments.size() == 2);
  CHECK(arguments[0].value.plain() == "usm#1");
  CHECK(arguments[1].value.plain() == "1 as i32");
}

TEST_CASE("commands that overlap stack, and count once in utilisation") {
  const Sandbox sandbox;
  sandbox.record(ur_case("chain_on_device_memory"));
  const bool overlaps = GENERATE(true, false);
  std::uint64_t start = 0;
  std::uint64_t index = 0;
  edit_trace(sandbox.path(), {.change_times = [&](trace::Completion& row) {
               if (start == 0) start = row.start;
               row.start = start + (overlaps ? 50'000 : 100'000) * index++;
               row.end = row.start + 100'000;
             }});
  const auto loaded = load_timeline(sandbox.path());
  const Lane& lane = loaded->schedule.lanes.at(0);
  CHECK(lane.rows.size() >= (overlaps ? 2 : 1));
  CHECK(lane.rows.size() <= (overlaps ? 3 : 1));
  CHECK(std::abs(busy_time(lane, loaded->extent) - (overlaps ? 350'000 : 600'000)) < 20'000);
}

TEST_CASE("commands keep a place without device times, or without clock readings") {
  const Sandbox sandbox;
  const auto untimed = record_timeline(sandbox, ur_case("chain_on_device_memory"), {"--no-timing"});
  CHECK(untimed->schedule.lanes.at(0).has_untimed_row);
  CHECK(untimed->schedule.lanes.at(0).rows.at(0).size() == 6);
  CHECK(untimed->unfinished.empty());
  CHECK(measure(untimed->schedule).empty());

  sandbox.record(ur_case("chain_on_device_memory"));
  edit_trace(sandbox.path(), {.drops_clock_readings = true});
  const auto estimated = load_timeline(sandbox.path());
  for (const Command& command : estimated->schedule.commands) {
    CHECK(command.timing == Timing::estimated);
    CHECK(command.time.begin >= command.submitted);
  }
}

TEST_CASE("a cut or damaged trace gives the timeline that precedes the damage") {
  const Sandbox sandbox;
  const auto whole = record_timeline(sandbox, ur_case("thousands_of_launches_without_a_wait"));
  CHECK(whole->incompleteness.empty());
  std::string bytes = read_file(sandbox.path());
  const bool is_cut = GENERATE(true, false);
  if (is_cut) bytes.resize(bytes.size() * 3 / 4);
  if (!is_cut) bytes[bytes.size() * 3 / 4] ^= 1;
  write_file(sandbox.path("bad.urr"), bytes);
  const auto part = load_timeline(sandbox.path("bad.urr"));
  CHECK_THAT(part->incompleteness, ContainsSubstring(is_cut ? "cut" : "checksum"));
  CHECK(part->calls.size() > 1000);
  CHECK(part->calls.size() < whole->calls.size());
  CHECK(sandbox.urr({"export", "bad.urr", "--format", "perfetto", "-o", "bad.json"}).status == 0);
  CHECK(std::filesystem::exists(sandbox.path("bad.json")));
}

TEST_CASE("processes that ran together keep their distance, and separate runs line up") {
  std::array<Timeline, 4> runs;
  for (std::size_t index = 0; const std::uint64_t origin : {1000, 1300, 5000, 1100}) {
    runs[index].origin = runs[index].date = origin;
    runs[index].boot = 1;
    runs[index++].extent = {0, 1000};
  }
  runs[3].boot = 2;
  const std::array<const Timeline*, 4> all{runs.data(), &runs[1], &runs[2], &runs[3]};
  CHECK(align(all) == std::vector<Time>{0, 300, 0, 0});
}

TEST_CASE("the ranks of a job line up across machines, and apart from another run of it") {
  struct Start {
    std::int32_t rank;
    std::uint64_t boot, origin, date;
  };
  // Rank 1 shares rank 0's clock, which outranks the date. Rank 2 starts when both have ended.
  const std::array<Start, 5> starts{{{0, 1, 500, 10'000},
                                     {1, 1, 700, 10'900},
                                     {2, 2, 3, 15'000},
                                     {2, 2, 9003, 24'000},
                                     {0, 1, 14'600, 24'100}}};
  std::array<Timeline, starts.size()> runs;
  std::vector<const Timeline*> all;
  for (const Start& start : starts) {
    Timeline& run = runs.at(all.size());
    std::tie(run.rank, run.boot, run.origin, run.date) =
        std::tie(start.rank, start.boot, start.origin, start.date);
    run.ranks = 3;
    run.extent = {0, 1000};
    all.push_back(&run);
  }
  CHECK(align(all) == std::vector<Time>{0, 200, 5000, 0, 100});
  for (Timeline& run : runs) run.rank = -1;
  CHECK(align(all) == std::vector<Time>{0, 200, 0, 0, 0});
}

TEST_CASE("a kernel's brief name drops parameter lists and SYCL's wrappers") {
  CHECK(brief_name("(anonymous namespace)::step(sycl::queue&, "
                   "int)::{lambda(int)#1}::operator()(int) const::{lambda(sycl::id<1>)#2}") ==
        "step::{lambda#1}::{lambda#2}");
  CHECK(brief_name("sycl::detail::__pf_kernel_wrapper<Blur<float>>") == "Blur<float>");
  CHECK(brief_name("sycl::detail::RoundedRangeKernel<sycl::item<1, true>, 1, "
                   "main::{lambda(sycl::id<1>)#1}>") == "main::{lambda#1}");
}

TEST_CASE("a report about another trace is refused") {
  const Sandbox sandbox;
  sandbox.record(pipeline, {"--outputs", "all"});
  const std::string json =
      sandbox.expect("diverged", {}, with_fault("skip-launch:24")).report.dump();
  CHECK(parse_report(json, *load_timeline(sandbox.path()), ".").findings.at(0).kind == "culprit");
  const auto other = record_timeline(sandbox, ur_case("chain_on_device_memory"));
  CHECK_THROWS_WITH(parse_report(json, *other, "."), ContainsSubstring("another trace"));
  CHECK_THROWS_WITH(parse_report(sandbox.info().dump(), *other, "."),
                    ContainsSubstring("is not what"));
  CHECK_THROWS_WITH(parse_report("{", *other, "."), ContainsSubstring("not JSON"));
}

/// The slices and arrows of an export, by the rules with which Perfetto reads them.
struct Export {
  Export(const Sandbox& sandbox, const Words& options) {
    REQUIRE(sandbox
                .urr(Words{"export", "run.urr", "--format", "perfetto", "-f", "-o", "run.json"} +
                     options)
                .status == 0);
    events = Json::parse(read_file(sandbox.path("run.json"))).at("traceEvents");
    for (const Json& event : events) {
      if (event["name"] == "thread_name") tracks[event["tid"]] = event["args"]["name"];
      if (event["ph"] == "X") slices[tracks.at(event["tid"])].push_back(event);
    }
    std::map<int, std::string> tails;
    for (const Json& event : events) {
      if (event["ph"] == "s") tails[event["id"]] = enclosing(event);
      if (event["ph"] == "f")
        arrows.insert(format("{} -> {}", tails.at(event["id"]), enclosing(event)));
    }
  }

  std::string enclosing(const Json& end) const {
    const std::string& track = tracks.at(end["tid"]);
    for (const Json& slice : slices.at(track)) {
      const double into = end["ts"].get<double>() - slice["ts"].get<double>();
      if (into >= 0 && into <= slice["dur"])
        return format("{} {}", track, slice["args"]["call"].dump());
    }
    return "nothing";
  }

  Json events;
  std::map<int, std::string> tracks;
  std::map<std::string, std::vector<Json>> slices;
  std::set<std::string> arrows;
};

TEST_CASE("the Perfetto export has the timeline's lanes and arrows") {
  const Sandbox sandbox;
  sandbox.record(pipeline);
  const std::string odd_name = "a\"b\\c\n</script>";
  const Export all(sandbox, {});
  CHECK(all.slices.at("thread 1").size() == sandbox.calls().size());
  CHECK(all.slices.at("queue#1").size() == 12);
  CHECK(all.slices.at("queue#2").size() == 24);
  CHECK(all.slices.at("queue#3").size() == 12);
  CHECK(all.events.back()["ph"] == "C");

  const std::string upload = all.slices.at("queue#1")[0]["args"]["call"].dump();
  const std::string smooth = all.slices.at("queue#2")[0]["args"]["call"].dump();
  CHECK(all.slices.at("queue#2")[0]["name"] == "Smooth");
  CHECK(all.arrows.contains("thread 1 " + smooth + " -> queue#2 " + smooth));
  CHECK(all.arrows.contains("queue#1 " + upload + " -> queue#2 " + smooth));
  for (const std::string& arrow : all.arrows) CHECK_THAT(arrow, !ContainsSubstring("nothing"));

  const Export some(sandbox, {"--kernel", "Amplify", "--launch", "2-4"});
  CHECK(some.slices.at("queue#2").size() == 3);
  CHECK(some.slices.size() == 2);
  CHECK(some.arrows.size() == 3);

  CHECK(sandbox.urr({"export", "run.urr", "--format", "perfetto", "-o", "run.json"}).status == 2);
  CHECK(sandbox.urr({"export", "run.urr", "--format", "perfetto", "-f", "-o", "run.urr"}).status ==
        2);
  edit_trace(sandbox.path(), {.kernel_name = odd_name});
  CHECK(Export(sandbox, {}).slices.at("queue#2")[0]["name"] == odd_name);
}

}  // namespace
}  // namespace urr::tests
