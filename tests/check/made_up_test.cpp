// check and diff on made-up traces. Each scenario is written twice: with its fault, and without.
#include <catch2/catch_test_macros.hpp>
#include <sys/mman.h>

#include <random>

#include "analysis/check.hpp"
#include "analysis/diff.hpp"
#include "analysis/footprints.hpp"
#include "support/format.hpp"
#include "tests/check/author.hpp"

namespace urr::tests {
namespace {

using namespace analysis;
using schema::NativeStruct;
using schema::Struct;

constexpr Address host = 0x5500'0000'0010;

struct File {
  Descriptor descriptor{memfd_create("trace", 0)};
  std::string path = format("/proc/self/fd/{}", descriptor.get());
};

/// Two queues of each kind, and two allocations of 256 words.
struct Run : File, Author {
  explicit Run(Address origin = 0x7f1200000000) : Author(path, origin) {}

  Handle buffer() {
    return call(Function::urMemBufferCreate, {{Field::size, 1024}}, Field::phBuffer);
  }
  Handle sub_buffer(Handle parent, std::uint64_t origin, std::uint64_t size) {
    const NativeStruct region(schema::api.releases.front(), Struct::buffer_region,
                              {{Field::origin, origin}, {Field::size, size}});
    return call(Function::urMemBufferPartition,
                {{Field::hBuffer, parent}, {Field::pRegion, region.data()}}, Field::phMem);
  }
  Handle write(Handle on, Handle mem, std::uint64_t size) {
    return call(
        Function::urEnqueueMemBufferWrite,
        {{Field::hQueue, on}, {Field::hBuffer, mem}, {Field::size, size}, {Field::pSrc, host}},
        Field::phEvent);
  }
  Handle add_in_struct(Handle on, Address target, std::uint64_t first_word = 1) {
    const std::array addition{first_word, target};
    call(Function::urKernelSetArgValue, {{Field::hKernel, kernel("add_in_struct")},
                                         {Field::argSize, 16},
                                         {Field::pArgValue, &addition}});
    return launch(on, "add_in_struct", 128, {});
  }
  /// Says that the latest command changed these words of `data`.
  void set_words(std::size_t begin, std::size_t end) {
    std::fill(words.begin() + begin, words.begin() + end, ++version);
    output(data, std::as_bytes(std::span(words)));
  }
  CheckReport checked(bool is_clean = true) {
    end(is_clean);
    trace::Reader reader(path);
    return check(reader);
  }

  Handle first = queue(true);
  Handle second = queue(true);
  Handle loose = queue(false);
  Address data = allocate(1024);
  Address other = allocate(1024);
  std::array<std::uint32_t, 256> words{};
  std::uint32_t version = 0;
};

using Scenario = void (*)(Run&, bool is_wrong);

std::string kinds_in(const CheckReport& report) {
  std::string kinds;
  for (const Finding& finding : report.findings) {
    const std::string name(name_of(finding.kind));
    if (name != "leak" && !kinds.ends_with(" " + name)) kinds += " " + name;
  }
  return kinds.empty() ? kinds : kinds.substr(1);
}

void expect_kinds(const char* name, const char* if_right, const char* if_wrong, Scenario scenario) {
  for (const bool is_wrong : {false, true}) {
    INFO(name << (is_wrong ? ", with the fault" : ", without the fault"));
    Run run;
    scenario(run, is_wrong);
    CHECK(kinds_in(run.checked()) == (is_wrong ? if_wrong : if_right));
  }
}

void expect_race(const char* name, Scenario scenario) {
  expect_kinds(name, "", "race", scenario);
}

TEST_CASE("queues, events, barriers and waits order commands, and nothing else does") {
  expect_race("in-order queue", [](Run& run, bool is_wrong) {
    for (int round = 0; round < 2; ++round) run.fill(is_wrong ? run.loose : run.first, run.data, 8);
  });
  expect_race("event, through a marker", [](Run& run, bool is_wrong) {
    const Handle filled = run.fill(run.first, run.data, 8);
    const Handle marker = run.call(Function::urEnqueueEventsWait, {{Field::hQueue, run.loose}},
                                   Field::phEvent, is_wrong ? Events{} : Events{filled});
    run.copy(run.second, host, run.data, 8, {marker});
  });
  expect_race("a marker holds back nothing", [](Run& run, bool is_wrong) {
    run.fill(run.loose, run.data, 8);
    run.call(is_wrong ? Function::urEnqueueEventsWait : Function::urEnqueueEventsWaitWithBarrier,
             {{Field::hQueue, run.loose}});
    run.fill(run.loose, run.data, 8);
  });
  expect_race("barrier with a wait list", [](Run& run, bool is_wrong) {
    const Events both{run.fill(run.loose, run.data, 8), run.fill(run.loose, run.other, 8)};
    run.barrier(run.loose, {both[is_wrong ? 1 : 0]});
    run.fill(run.loose, run.data, 8);
  });
  expect_race("finish of the right queue", [](Run& run, bool is_wrong) {
    run.fill(run.loose, run.data, 8);
    run.finish(is_wrong ? run.first : run.loose);
    run.fill(run.first, run.data, 8);
  });
  expect_race("poll", [](Run& run, bool is_wrong) {
    run.poll(run.fill(run.first, run.data, 8), !is_wrong);
    run.fill(run.second, run.data, 8);
  });
  expect_race("blocking copy", [](Run& run, bool is_wrong) {
    run.fill(run.first, run.data, 8);
    run.call(Function::urEnqueueUSMMemcpy, {{Field::hQueue, run.first},
                                            {Field::blocking, !is_wrong},
                                            {Field::pDst, host},
                                            {Field::pSrc, run.other},
                                            {Field::size, 8}});
    run.fill(run.second, run.data, 8);
  });
  expect_race("wait that fails", [](Run& run, bool is_wrong) {
    const Handle filled = run.fill(run.first, run.data, 8);
    if (is_wrong) run.result = ur::result::error_invalid_event;
    run.wait({filled});
    run.result = ur::result::success;
    run.fill(run.second, run.data, 8);
  });
  expect_race("command that fails", [](Run& run, bool is_wrong) {
    run.fill(run.first, run.data, 8);
    if (!is_wrong) run.result = ur::result::error_invalid_value;
    run.fill(run.second, run.data, 8);
  });
  expect_race("event handle that is reused", [](Run& run, bool is_wrong) {
    const Handle filled = run.fill(run.loose, run.data, 8);
    if (is_wrong) run.release(filled);
    run.fill(run.loose, run.other, 8);
    run.fill(run.loose, run.data, 8, {filled});
  });
  expect_race("sync points of a command buffer", [](Run& run, bool is_wrong) {
    const Handle graph = run.call(Function::urCommandBufferCreateExp, {}, Field::phCommandBuffer);
    for (std::uint32_t point = 0; point < 2; ++point) {
      const std::uint32_t before = 0;
      run.call(Function::urCommandBufferAppendUSMMemcpyExp,
               {{Field::hCommandBuffer, graph},
                {Field::pDst, run.data},
                {Field::pSrc, run.other},
                {Field::size, 8},
                {Field::numSyncPointsInWaitList, is_wrong ? 0 : point},
                {Field::pSyncPointWaitList, &before},
                {Field::pSyncPoint, &point}});
    }
    const Handle ran =
        run.call(Function::urEnqueueCommandBufferExp,
                 {{Field::hQueue, run.loose}, {Field::hCommandBuffer, graph}}, Field::phEvent);
    run.fill(run.second, run.data, 8, {ran});
  });
}

TEST_CASE("order that UR cannot see makes a race only possible") {
  expect_kinds("another thread's wait", "possible_race", "race", [](Run& run, bool is_wrong) {
    run.thread = 2;
    const Handle filled = run.fill(run.first, run.data, 8);
    if (!is_wrong) run.wait({filled});
    run.thread = 3;
    run.fill(run.second, run.data, 8);
  });
  expect_race("start and join of a thread", [](Run& run, bool is_wrong) {
    run.wait({run.fill(run.first, run.data, 8)});
    run.thread = 2;
    run.fill(run.second, run.data, 8);
    if (!is_wrong) run.finish(run.second);
    run.thread = 1;
    run.fill(run.first, run.data, 8);
  });
  expect_race("host task", [](Run& run, bool is_wrong) {
    const Events both{run.fill(run.loose, run.data, 8), run.fill(run.loose, run.other, 8)};
    run.thread = 2;
    run.wait({both[is_wrong ? 1 : 0]});
    run.thread = 1;
    run.fill(run.loose, run.data, 8);
    run.thread = 2;
    run.finish(run.loose);
  });
  expect_kinds("callback", "possible_race", "race", [](Run& run, bool is_wrong) {
    const Handle filled = run.fill(run.first, run.data, 8);
    if (!is_wrong) run.call(Function::urEventSetCallback, {{Field::hEvent, filled}});
    run.fill(run.second, run.data, 8);
  });
  expect_kinds("kernel that waits on a flag", "possible_race", "race", [](Run& run, bool is_wrong) {
    run.fill(run.first, run.data, 8);
    run.launch(run.second, is_wrong ? "triple" : "await", 2, {run.other, run.data});
  });
}

TEST_CASE("readers, atomics and parts of one allocation do not race") {
  expect_race("two readers", [](Run& run, bool is_wrong) {
    run.copy(run.first, host, is_wrong ? run.other : run.data, 1024);
    run.launch(run.second, "triple", 256, {run.other, run.data});
  });
  expect_race("interior pointers", [](Run& run, bool is_wrong) {
    run.launch(run.first, "add", 128, {run.data, 1});
    run.launch(run.second, "add", 128, {run.data + (is_wrong ? 508 : 512), 1});
  });
  expect_race("offset argument", [](Run& run, bool is_wrong) {
    run.copy(run.first, host, run.data, 512);
    run.launch(run.second, "add_from", 128, {run.data, is_wrong ? 127U : 128U});
  });
  expect_race("global offset", [](Run& run, bool is_wrong) {
    run.launch(run.first, "add", 128, {run.data, 1});
    const std::uint64_t size = 128;
    const std::uint64_t offset = is_wrong ? 127 : 128;
    run.call(Function::urEnqueueKernelLaunch, {{Field::hQueue, run.second},
                                               {Field::hKernel, run.kernel("add")},
                                               {Field::workDim, 1},
                                               {Field::pGlobalWorkOffset, &offset},
                                               {Field::pGlobalWorkSize, &size}});
  });
  expect_race("pointer in a by-value argument", [](Run& run, bool is_wrong) {
    run.add_in_struct(run.first, run.data);
    run.add_in_struct(run.second, run.data + (is_wrong ? 508 : 512));
  });
  expect_race("write that its arguments turn off", [](Run& run, bool is_wrong) {
    run.copy(run.first, host, run.data, 1024);
    run.launch(run.second, "set_if", 256, {run.data, is_wrong});
  });
  expect_race("columns", [](Run& run, bool is_wrong) {
    for (const Address start : {run.data, run.data + (is_wrong ? 31 : 32)}) {
      run.call(Function::urEnqueueUSMFill2D, {{Field::hQueue, run.loose},
                                              {Field::pMem, start},
                                              {Field::pitch, 64},
                                              {Field::width, 32},
                                              {Field::height, 16}});
    }
  });
  expect_race("sub-buffers", [](Run& run, bool is_wrong) {
    const Handle parent = run.buffer();
    run.write(run.first, parent, is_wrong ? 513 : 512);
    run.write(run.second, run.sub_buffer(parent, 512, 512), 512);
  });
  expect_race("map", [](Run& run, bool is_wrong) {
    const Handle mem = run.buffer();
    run.write(run.first, mem, 512);
    run.call(Function::urEnqueueMemBufferMap,
             {{Field::hQueue, run.second},
              {Field::hBuffer, mem},
              {Field::offset, is_wrong ? 0 : 512},
              {Field::size, 512}},
             Field::ppRetMap);
  });
  expect_race("ordinary memory", [](Run& run, bool is_wrong) {
    run.copy(run.first, host, run.data, 64);
    run.copy(run.second, run.other, host + (is_wrong ? 63 : 64), 64);
  });
  expect_race("atomics", [](Run& run, bool is_wrong) {
    if (is_wrong) run.fill(run.loose, run.data, 4);
    for (int round = 0; round < 3; ++round) run.launch(run.loose, "count", 64, {run.data});
  });
  expect_kinds("atomics of two devices", "", "possible_race", [](Run& run, bool is_wrong) {
    run.launch(run.first, "count", 64, {run.data});
    run.launch(run.queue(true, is_wrong ? 2 : 1), "count", 64, {run.data});
  });
}

TEST_CASE("unknown bytes make a race unless there is a sign of a split") {
  const auto expect_doubt = [](const char* name, Scenario scenario) {
    expect_kinds(name, "possible_race", "race", scenario);
  };
  expect_doubt("indices from memory", [](Run& run, bool is_wrong) {
    run.launch(run.first, "scatter", 128, {run.data, run.other});
    run.launch(run.second, "scatter", 128, {run.data, run.other + (is_wrong ? 0 : 512)});
  });
  expect_doubt("places that an atomic hands out", [](Run& run, bool is_wrong) {
    run.launch(run.first, "append", 64, {run.data, run.other});
    run.launch(is_wrong ? run.first : run.second, "append", 64, {run.data, run.other});
    if (is_wrong) run.copy(run.loose, host, run.data, 1024);
  });
  expect_doubt("no SPIR-V, but a copy that writes", [](Run& run, bool is_wrong) {
    run.copy(run.first, is_wrong ? run.data : host, is_wrong ? host : run.data, 1024);
    run.launch(run.second, "binary", 256, {run.data});
  });
  expect_doubt("no SPIR-V, but outputs", [](Run& run, bool is_wrong) {
    run.launch(run.first, "binary", 128, {run.data, 0});
    run.set_words(0, 128);
    run.launch(run.second, "binary", 128, {run.data, 128});
    run.set_words(is_wrong ? 127 : 128, 256);
  });
  expect_doubt("outputs that lie apart", [](Run& run, bool is_wrong) {
    run.launch(run.first, "scatter", 128, {run.data, run.other});
    run.set_words(0, 128);
    run.launch(run.second, "scatter", 128, {run.data, run.other});
    run.set_words(is_wrong ? 0 : 128, 256);
  });
  expect_doubt("write on a condition", [](Run& run, bool is_wrong) {
    run.launch(run.first, "flag_zeros", 128, {run.data, run.other});
    run.set_words(0, is_wrong ? 1 : 0);
    run.copy(run.second, host, run.data, 4);
  });
  expect_kinds("pointer in memory", "", "possible_race", [](Run& run, bool is_wrong) {
    const Address entry = is_wrong ? run.data : run.allocate(4);
    run.input(host, std::as_bytes(std::span(&entry, 1)));
    run.copy(run.first, run.other, host, 8);
    run.launch(run.first, "add_through", 1, {run.other});
    run.fill(run.second, run.data, 1024);
  });
}

TEST_CASE("memory that is freed or too small is named") {
  expect_kinds("kernel", "", "use_after_free", [](Run& run, bool is_wrong) {
    run.free(is_wrong ? run.data : run.other);
    run.launch(run.first, "add", 1, {run.data + 4, 1});
  });
  expect_kinds("address that USM or malloc reuses", "", "use_after_free",
               [](Run& run, bool is_wrong) {
                 run.free(run.data);
                 run.copy(run.first, run.other, run.data + 16, 64);
                 run.reused = {run.data};
                 if (!is_wrong) run.allocate(64);
                 run.copy(run.first, host, run.data, 64);
               });
  const char* possible = "possible_use_after_free";
  expect_kinds("a later copy within ordinary memory", possible, "use_after_free",
               [](Run& run, bool is_wrong) {
                 run.free(run.data);
                 run.copy(run.first, host, run.data, 64);
                 if (!is_wrong) run.copy(run.first, host, host + 64, 64);
               });
  expect_kinds("an address that is also uploaded from", possible, "use_after_free",
               [](Run& run, bool is_wrong) {
                 run.free(run.data);
                 run.copy(run.first, host, run.data, 64);
                 if (!is_wrong) run.copy(run.first, run.other, run.data, 64);
               });
  expect_kinds("inside a block of the heap", possible, "use_after_free",
               [](Run& run, bool is_wrong) {
                 run.free(run.data);
                 run.copy(run.first, host, run.data + (is_wrong ? 0 : 32), 64);
               });
  expect_kinds("a block of the heap that starts a page", possible, "use_after_free",
               [](Run& run, bool is_wrong) {
                 run.reused = {0x7e0000000000};
                 const Address block = run.allocate(is_wrong ? 8192 : 1024);
                 run.free(block);
                 run.copy(run.first, run.other, block, 64);
               });
  expect_kinds("second free", "", "use_after_free", [](Run& run, bool is_wrong) {
    run.free(run.data);
    run.free(is_wrong ? run.data : run.other);
  });
  expect_kinds("released buffer", "", "use_after_free", [](Run& run, bool is_wrong) {
    const Handle mem = run.buffer();
    if (!is_wrong) run.call(Function::urMemRetain, {{Field::hMem, mem}});
    run.call(Function::urMemRelease, {{Field::hMem, mem}});
    run.write(run.first, mem, 8);
  });
  expect_kinds("free in use", "", "free_in_use", [](Run& run, bool is_wrong) {
    run.launch(run.first, "triple", 1, {run.other, run.data});
    run.finish(is_wrong ? run.second : run.first);
    run.free(run.data);
  });
  expect_kinds("free on a queue", "", "free_in_use", [](Run& run, bool is_wrong) {
    run.fill(run.first, run.data, 8);
    run.call(Function::urEnqueueUSMFreeExp,
             {{Field::hQueue, is_wrong ? run.second : run.first}, {Field::pMem, run.data}});
  });
  expect_kinds("copy that the driver refuses", "", "out_of_range", [](Run& run, bool is_wrong) {
    run.result = ur::result::error_invalid_value;
    run.copy(run.first, host, run.data + 24, is_wrong ? 1001 : 1000);
  });
  expect_kinds("sub-buffer", "", "out_of_range", [](Run& run, bool is_wrong) {
    run.write(run.first, run.sub_buffer(run.buffer(), 0, 512), is_wrong ? 513 : 512);
  });
  expect_kinds("size that overflows", "", "out_of_range", [](Run& run, bool is_wrong) {
    run.fill(run.first, run.data + 8, is_wrong ? -4 : 4);
  });
  expect_kinds("index", "", "possible_out_of_range", [](Run& run, bool is_wrong) {
    run.launch(run.first, "add", is_wrong ? 257 : 256, {run.data, 1});
  });
}

TEST_CASE("leaks are listed only for a whole trace") {
  for (const bool is_whole : {true, false}) {
    Run run;
    run.free(run.data);
    const CheckReport report = run.checked(is_whole);
    CHECK(report.incompleteness.empty() == is_whole);
    CHECK(!report.has_errors());
    REQUIRE(report.findings.size() == (is_whole ? 1 : 0));
    if (is_whole) CHECK(report.findings[0].memory == "usm#2");
  }
}

// Wide enough for clocks of several levels, and long enough for indexes and compaction.
TEST_CASE("one dependency that is missing among thousands is found, and only that") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    INFO("seed " << seed);
    std::mt19937 random(seed);
    Run run;
    std::vector<Handle> queues;
    for (unsigned index = 0; index <= seed * seed; ++index)
      queues.push_back(run.queue(index % 2 != 0));
    constexpr std::size_t slices = 500;
    const Address memory = run.allocate(8 * slices);
    std::vector<Events> writers(slices);
    for (int step = 0; step < 4000; ++step) {
      const std::size_t slice = random() % (slices - 1);
      Events after = writers[slice];
      const bool is_wide = random() % 2 == 0;
      if (is_wide) after.insert(after.end(), writers[slice + 1].begin(), writers[slice + 1].end());
      writers[slice] = {
          run.fill(queues[random() % queues.size()], memory + 8 * slice, is_wide ? 16 : 8, after)};
      if (is_wide) writers[slice + 1] = writers[slice];
      if (random() % 1000 == 0) run.wait(writers[slice]);
    }
    const std::size_t lost = random() % slices;
    run.fill(run.loose, memory + 8 * lost, 8, writers[lost]);
    const CallId unawaited = run.latest;
    Events all;
    for (const Events& events : writers) all.insert(all.end(), events.begin(), events.end());
    run.copy(run.first, host, memory, 8 * slices, all);

    const CheckReport report = run.checked();
    REQUIRE(kinds_in(report) == "race");
    CHECK(report.findings[1].kind == Finding::Kind::leak);
    CHECK(report.findings[0].count == 1);
    CHECK(report.findings[0].parties[0].call == unawaited);
    CHECK(report.findings[0].offset == static_cast<std::int64_t>(8 * lost));
  }
}

TEST_CASE("a launch is sure to use only the bytes that no test of pointers can keep it from") {
  Run run;
  const CallId made{run.latest};
  const Address data = run.other;
  std::vector<std::pair<CallId, Ranges>> launches;
  const auto expect = [&](const Ranges& bytes) { launches.emplace_back(run.latest, bytes); };
  run.launch(run.first, "set_if_given", 8, {data, run.data});
  expect(Range{2, 32});
  run.call(Function::urKernelSetArgPointer,
           {{Field::hKernel, run.kernel("set_if_given")}, {Field::argIndex, 1}});
  run.launch(run.first, "set_if_given", 8, {data});
  expect({});
  run.launch(run.first, "set_unless_same", 8, {data, data});
  expect({});
  run.launch(run.first, "set_every_fourth", 8, {data});
  expect(Ranges(Range{2, 4}) | Range{16, 20} | Range{32, 34});
  run.end();

  trace::Reader reader(run.path);
  Footprints footprints(reader);
  for (const auto& [call, bytes] : launches) {
    INFO("call " << number(call));
    CHECK(bytes_in(footprints.of(call), made, Range{2, 34}) == bytes);
  }
}

/// The first run has no fault. The second lies at other addresses, and is noisy: it may poll more,
/// or interleave its threads otherwise.
using Variant = void (*)(Run&, bool is_noisy, bool is_wrong);

void expect_difference(const std::string& what, Variant variant) {
  for (const bool is_wrong : {false, true}) {
    INFO(what << (is_wrong ? ", with the fault" : ", without the fault"));
    std::array<Run, 2> runs{Run(), Run(0x7e3400000000)};
    for (const int side : {0, 1}) {
      variant(runs[side], side == 1, side == 1 && is_wrong);
      runs[side].end();
    }
    trace::Reader first(runs[0].path);
    trace::Reader second(runs[1].path);
    const DiffReport report = diff(first, second);
    CHECK((report.difference ? report.difference->what : "") == (is_wrong ? what : ""));
  }
}

template <typename... Words>
void upload(Run& run, Address to, Words... words) {
  const std::array<std::uint64_t, sizeof...(words)> data{static_cast<std::uint64_t>(words)...};
  run.input(host, std::as_bytes(std::span(data)));
  run.copy(run.first, to, host, sizeof data);
}

TEST_CASE("diff sees through addresses, padding and polling") {
  expect_difference("argument 1", [](Run& run, bool, bool is_wrong) {
    run.launch(run.first, "add", 8, {run.data + 4, is_wrong ? 2U : 1U});
  });
  expect_difference("argument 0", [](Run& run, bool, bool is_wrong) {
    run.launch(run.first, "add", 8, {is_wrong ? run.other : run.data, 1});
  });
  expect_difference("pGlobalWorkSize[0]", [](Run& run, bool, bool is_wrong) {
    run.launch(run.first, "add", is_wrong ? 9 : 8, {run.data, 1});
  });
  expect_difference("argument 0, at byte 8", [](Run& run, bool is_noisy, bool is_wrong) {
    run.add_in_struct(run.first, run.data + (is_wrong ? 4 : 0), is_noisy ? 0xdead00000001 : 1);
  });
  expect_difference("the data that it was given", [](Run& run, bool, bool is_wrong) {
    upload(run, run.data, 7, run.other + (is_wrong ? 9 : 8));
  });
  expect_difference("the data that it was given", [](Run& run, bool, bool is_wrong) {
    upload(run, run.data, is_wrong ? 0x7fff00000002 : 0x7fff00000001);
  });
  expect_difference("what it left in host memory", [](Run& run, bool, bool is_wrong) {
    run.copy(run.first, host, run.data, 1024);
    run.words[77] = is_wrong ? 1 : 0;
    run.download(host, std::as_bytes(std::span(run.words)));
    run.launch(run.first, "add", 8, {run.data, is_wrong});
  });
  expect_difference("the call", [](Run& run, bool is_noisy, bool is_wrong) {
    const Handle filled = run.fill(run.first, run.data, 8);
    for (int polls = is_noisy ? 5 : 1; polls-- > 0;) run.poll(filled, !is_noisy);
    if (is_noisy) run.wait({filled});
    if (is_wrong) run.fill(run.first, run.data, 8);
  });
  expect_difference("what it waits for", [](Run& run, bool, bool is_wrong) {
    const Handle filled = run.fill(run.first, run.data, 8);
    run.fill(run.second, run.data, 8, is_wrong ? Events{} : Events{filled});
  });
  expect_difference("whether usm#1 is freed", [](Run& run, bool is_noisy, bool is_wrong) {
    if (!is_noisy) run.free(run.data);
    run.fill(run.first, run.other, 8);
    if (is_noisy && !is_wrong) run.free(run.data);
  });
}

TEST_CASE("diff tells a pointer into a low heap from a count by the argument's type") {
  expect_difference("argument 0, at byte 8", [](Run& run, bool is_noisy, bool is_wrong) {
    run.add_in_struct(run.first, is_wrong ? 0 : is_noisy ? 0x3729f40 : 0x1a04e70);
  });
  expect_difference("argument 0, at byte 8", [](Run& run, bool, bool is_wrong) {
    run.add_in_struct(run.first, is_wrong ? 6 : 5);
  });
  expect_difference("argument 1", [](Run& run, bool is_noisy, bool is_wrong) {
    // The copy shows that the heap lies where the count does.
    run.copy(run.first, run.data, is_noisy ? 0x1200'0000 : 0x1100'0000, 8);
    const std::uint64_t amount = is_wrong ? 0x1180'0001 : 0x1180'0000;
    run.call(Function::urKernelSetArgValue, {{Field::hKernel, run.kernel("add_long")},
                                             {Field::argIndex, 1},
                                             {Field::argSize, 8},
                                             {Field::pArgValue, &amount}});
    run.launch(run.first, "add_long", 8, {run.data});
  });
}

TEST_CASE("diff sees through the interleaving of threads") {
  expect_difference("the data that it was given", [](Run& run, bool is_noisy, bool is_wrong) {
    for (run.thread = 2; run.thread < 6; ++run.thread) {
      const std::uint32_t worker = is_noisy ? 7 - run.thread : run.thread;
      const Address own = run.allocate(64);
      upload(run, own, worker, own, is_wrong && worker == 3);
      run.launch(run.loose, "add", 8, {own, worker});
    }
  });
  expect_difference("the call", [](Run& run, bool is_noisy, bool is_wrong) {
    for (int step = 0; step < (is_wrong ? 5 : 4); ++step) {
      run.thread = 1 + (is_noisy ? step % 2 : step / 2);
      run.launch(run.first, "add", 8, {run.data, run.thread});
    }
  });
}

}  // namespace
}  // namespace urr::tests
