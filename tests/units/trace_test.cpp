#include <catch2/catch_test_macros.hpp>

#include <random>

#include "tests/bad_files/loose_trace.hpp"
#include "trace/completions.hpp"
#include "trace/cursor.hpp"
#include "trace/payloads.hpp"
#include "trace/writer.hpp"

namespace urr::trace {
namespace {

using namespace schema;
using tests::MemoryFile;

std::vector<std::byte> noise(std::size_t size, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<std::byte> bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() >> 8);
  return bytes;
}

/// Writes calls that each load a module.
struct Author {
  CallId load(Bytes module, const Stamp& stamp) {
    Frame frame{};
    const Native call(api.releases.front(), Function::urProgramCreateWithIL, frame);
    call.set({{Field::pIL, module.data()}, {Field::length, module.size()}});
    encoder.begin(Function::urProgramCreateWithIL, call);
    return writer.add_call(encoder.buffer(), stamp);
  }
  void finish() {
    flatbuffers::FlatBufferBuilder builder;
    writer.add_note(finish_note(builder, fb::CreateEnd(builder, 0, true, 0)));
    writer.finish();
  }

  MemoryFile file;
  Writer writer{file.duplicate()};
  PayloadStore payloads{[this](Bytes bytes) { writer.add_data(bytes); }};
  Encoder encoder{payloads};
};

TEST_CASE("calls come back with their stamps and payloads, across frames") {
  Author author;
  const auto large = noise((3 << 20) + 5, 1);
  author.load(large, {7, 1000, 1500, ur::result::error_invalid_value});
  author.load(Bytes(large).first(10), {2, 900});
  author.finish();

  Reader reader(author.file.path());
  CHECK(reader.is_complete());
  CHECK(reader.summary().calls() == 2);
  CHECK(reader.summary().failed_calls == 1);
  CHECK(reader.summary().open_calls == 1);
  Cursor cursor(reader);
  REQUIRE(cursor.next());
  const Stamp first = cursor.call()->stamp;
  CHECK(std::tuple(first.thread, first.entry, first.exit) == std::tuple(7, 1000, 1500));
  CHECK(first.result == ur::result::error_invalid_value);
  CHECK((reader.read(cursor.call()->arguments.array<Extent>(Field::pIL)) == large));
  REQUIRE(cursor.next());
  CHECK(cursor.call()->stamp.entry == 900);
  CHECK_FALSE(cursor.call()->stamp.result);
}

TEST_CASE("a chunk is stored once, wherever it appears") {
  Author author;
  auto bytes = noise(4 * PayloadStore::chunk_size, 2);
  author.load(bytes, {});
  bytes[PayloadStore::chunk_size + 1] ^= std::byte{1};
  author.load(bytes, {});
  author.finish();

  Reader reader(author.file.path());
  CHECK(reader.data_size() == 5 * PayloadStore::chunk_size);
  Cursor cursor(reader);
  REQUIRE((cursor.next() && cursor.next()));
  CHECK((reader.read(cursor.call()->arguments.array<Extent>(Field::pIL)) == bytes));
}

TEST_CASE("a call that returns after its batch was written gets its result, index or not") {
  Author author;
  const CallId slow = author.load(noise(8, 1), {1, 10});
  author.writer.flush();
  author.writer.add_return(slow, 99, ur::result::error_device_lost);
  author.writer.flush();
  for (const bool has_index : {false, true}) {
    if (has_index) author.finish();
    Reader reader(author.file.path());
    CHECK(reader.is_complete() == has_index);
    CHECK(reader.summary().open_calls == 0);
    Cursor cursor(reader);
    REQUIRE(cursor.next());
    CHECK(cursor.call()->stamp.result == ur::result::error_device_lost);
    CHECK(cursor.call()->stamp.exit == 99);
  }
}

TEST_CASE("completions survive their encoding, in any order of times") {
  const std::vector<Completion> rows{
      {CallId{9}, true, 1ULL << 62, (1ULL << 62) + 5}, {CallId{3}}, {CallId{400}, true, 7, 7}};
  const auto encoded = encode_completions(rows);
  CHECK(decode_completions(encoded) == rows);
  CHECK_THROWS_AS(decode_completions(std::span(encoded).first(encoded.size() - 1)), Damaged);
}

}  // namespace
}  // namespace urr::trace
