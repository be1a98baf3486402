// Reading a trace's data: on all cores, no more of it than is needed, and again in place of a copy.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <random>

#include "replay/expected.hpp"
#include "tests/bad_files/loose_trace.hpp"
#include "trace/unpacker.hpp"
#include "trace/writer.hpp"

namespace urr::trace {
namespace {

using Catch::Matchers::ContainsSubstring;
using replay::ExpectedMemory;
using replay::ExpectedStore;
using schema::Extent;
using tests::Blob;

constexpr std::uint64_t mebibyte = 1 << 20;

/// A trace of data alone. Every third MiB compresses.
struct DataTrace {
  explicit DataTrace(std::uint64_t size) : data(size) {
    std::mt19937_64 random(size);
    for (std::uint64_t at = 0; at < size; at += 8) {
      store(&data[at], at / mebibyte % 3 == 2 ? at / 4096 : random());
    }
    Writer writer(file.duplicate());
    writer.add_data(data);
    writer.finish();
  }
  Blob gather(schema::Extents extents) const {
    Blob bytes;
    for (const Extent extent : extents) {
      bytes.insert(bytes.end(), &data[extent.offset], &data[extent.offset] + extent.size);
    }
    return bytes;
  }
  void damage(const fb::FrameEntry& frame) const {
    const auto place = static_cast<off_t>(frame.position() + sizeof(FrameHeader));
    REQUIRE(pwrite(file.duplicate().get(), "damaged!", 8, place) == 8);
  }

  Blob data;
  tests::MemoryFile file;
};

/// What this process reads from files meanwhile, give or take the size of /proc/self/io.
template <typename Work>
std::uint64_t bytes_read_by(const Work& work) {
  const auto so_far = [] {
    std::string label;
    std::uint64_t count = 0;
    if (!(std::ifstream("/proc/self/io") >> label >> count)) SKIP("the kernel counts no reads");
    return count;
  };
  const std::uint64_t before = so_far();
  work();
  return so_far() - before;
}

TEST_CASE("payloads unpacked on all cores are those that were written") {
  const DataTrace trace(6 * mebibyte);
  Reader reader(trace.file.path());
  Unpacker unpacker(reader);
  const std::vector<std::vector<Extent>> payloads{
      {{0, 6 * mebibyte}},
      {{5, 3 * mebibyte}},
      {{3 * mebibyte + 5, 100}},
      {{2 * mebibyte, mebibyte}, {2 * mebibyte, mebibyte}, {2 * mebibyte + 7, 9}},
      {{4 * mebibyte + 1, 3}, {0, 0}, {4 * mebibyte, mebibyte}, {mebibyte - 1, 2 * mebibyte}}};
  std::vector<Blob> found;
  std::deque<Unpacker::Job> jobs;
  for (const auto& payload : payloads) {
    unpacker.start(jobs.emplace_back(), payload, found.emplace_back(trace.gather(payload).size()));
  }
  for (std::size_t index = 0; index < payloads.size(); ++index) {
    Blob at_once(found[index].size());
    unpacker.read(payloads[index], at_once);
    unpacker.finish(jobs[index]);
    CHECK((at_once == trace.gather(payloads[index]) && found[index] == at_once));
  }
}

TEST_CASE("damage fails the payloads that need the frame, and no others") {
  const DataTrace trace(6 * mebibyte);
  Reader reader(trace.file.path(), Checking::index);
  const fb::FrameEntry& frame = reader.data_frame_at(GENERATE(3, 5) * mebibyte);
  trace.damage(frame);
  Unpacker unpacker(reader);
  Blob room(3 * mebibyte);
  const auto read = [&](Extent extent) { unpacker.read({&extent, 1}, room); };
  const auto there = ContainsSubstring(format("byte {} fails", frame.position()));
  CHECK_THROWS_WITH(read({3 * mebibyte, room.size()}), there);
  CHECK_THROWS_WITH(read({frame.first() + 1 - room.size(), room.size()}), there);
  CHECK_NOTHROW(read({0, room.size()}));
  CHECK_THROWS_WITH(read({0, room.size() - 1}), ContainsSubstring("shorter"));
  CHECK_THROWS_WITH(read({0, room.size() + 1}), ContainsSubstring("longer"));
  CHECK_THROWS_WITH(read({6 * mebibyte, room.size()}), ContainsSubstring("beyond"));
  CHECK_THAT(reader.check_rest(), there);
}

TEST_CASE("opening by the index reads nothing else, and checking the rest no frame twice") {
  const DataTrace trace(6 * mebibyte);
  std::optional<Reader> reader;
  CHECK(bytes_read_by([&] { reader.emplace(trace.file.path(), Checking::index); }) < 1024);
  const auto check_rest = [&] { CHECK(reader->check_rest().empty()); };
  CHECK(bytes_read_by(check_rest) > 4 * mebibyte);
  const Extent all{0, trace.data.size()};
  reader->read({&all, 1});
  CHECK(bytes_read_by(check_rest) < 1024);
}

TEST_CASE("expected contents are those of a plain copy, however little of them is at hand") {
  constexpr std::uint64_t block = ExpectedStore::block_size;
  constexpr std::byte fill{0xa5};
  const std::uint64_t size = GENERATE(300, 5 * ExpectedStore::block_size + 1000);
  static const DataTrace trace(15 * mebibyte);
  Reader reader(trace.file.path());
  ExpectedStore store(reader, fill, GENERATE(0, 2) * block);
  Blob memory(size, fill);
  Blob copy = memory;
  std::optional<ExpectedMemory> expected(std::in_place, store, memory, nullptr);

  std::mt19937_64 random(size);
  const auto some_range = [&](std::uint64_t longest) {
    const std::uint64_t begin = random() % size;
    return Range{begin, std::min(size, begin + 1 + random() % longest)};
  };
  for (int step = 0; step < 400; ++step) {
    // Mostly small changes, which scatter a block over the trace.
    const Range range = some_range(step % 100 == 0 ? 3 * block : 600);
    const std::uint64_t first = random() % range.size();
    const std::array<Extent, 2> source{
        {{random() % (14 * mebibyte), first}, {random() % (14 * mebibyte), range.size() - first}}};
    const Blob bytes = trace.gather(source);
    expected->set(range.begin, bytes, step % 7 == 0 ? schema::Extents() : source, step % 2 == 0);
    for (Blob* target : {&copy, &memory}) std::ranges::copy(bytes, &(*target)[range.begin]);

    const std::uint64_t stray = random() % size;
    const bool strays = step % 3 == 0;
    if (strays) memory[stray] ^= std::byte{1};
    const Range within = step % 5 == 0 ? some_range(size) : expected->whole();
    const Range cell{round_down(stray, 256), round_down(stray, 256) + 256};
    const bool is_seen = strays && within.contains({stray, stray + 1});
    REQUIRE(expected->take_differences(within) == (is_seen ? cell.clipped(within) : Ranges()));
    memory[stray] = copy[stray];

    const Range asked = some_range(2 * block);
    REQUIRE(std::memcmp(expected->in(asked).data(), &copy[asked.begin], asked.size()) == 0);
  }
  expected.reset();
  CHECK(store.held_bytes() == 0);
}

TEST_CASE("a device's sparse changes read nothing again, and a stray write beside them is seen") {
  static const DataTrace trace(15 * mebibyte);
  Blob memory(trace.data.begin(), trace.data.begin() + 14 * mebibyte + 1000);
  Reader reader(trace.file.path());
  ExpectedStore store(reader, std::byte{0}, mebibyte);
  ExpectedMemory expected(store, memory, nullptr);
  const Extent all{0, memory.size()};
  expected.set(0, memory, {&all, 1}, false);
  const auto change_column = [&](std::uint64_t column, std::uint64_t pitch) {
    Ranges changed;
    for (std::uint64_t at = column; at + 256 <= memory.size(); at += pitch) {
      changed.append({at, at + 256});
      for (std::byte& byte : std::span(memory).subspan(at, 8)) byte = ~byte;
    }
    expected.foresee(changed);
    for (const Range run : changed) expected.set(run.begin, {&memory[run.begin], 256}, {}, false);
    expected.foresee({});
    return expected.take_differences(expected.whole());
  };
  CHECK(change_column(0, 4096).empty());
  CHECK(bytes_read_by([&] { CHECK(change_column(256, 4096).empty()); }) < 1024);
  // The parity has 17 columns. The stray byte shares one with a changed cell, and then all do.
  memory[17 * 256] ^= std::byte{1};
  CHECK(change_column(0, 4096) == Ranges(Range{17 * 256, 18 * 256}));
  memory[17 * 256] ^= std::byte{1};
  CHECK(change_column(0, 17 * 256).empty());
}

TEST_CASE("expected contents take a bounded room, and agreeing with them reads nothing") {
  DataTrace trace(6 * mebibyte);
  Reader reader(trace.file.path());
  ExpectedStore store(reader, std::byte{0}, mebibyte);
  ExpectedMemory expected(store, trace.data, nullptr);
  const Extent all{0, trace.data.size()};
  expected.set(0, trace.data, {&all, 1}, false);
  CHECK(store.held_bytes() == mebibyte);
  CHECK(bytes_read_by([&] { CHECK(expected.take_differences(expected.whole()).empty()); }) < 1024);

  trace.data[5] ^= std::byte{1};
  trace.damage(reader.data_frame_at(0));
  CHECK_THROWS_AS(expected.take_differences(expected.whole()), Damaged);
}

}  // namespace
}  // namespace urr::trace
