// Cuts and flipped bits, and claims beyond the limits, as the reader sees them.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "analysis/json.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"
#include "tests/bad_files/forgery.hpp"
#include "trace/cursor.hpp"
#include "trace/payloads.hpp"
#include "trace/writer.hpp"

namespace urr::tests {
namespace {

using namespace trace;
using Catch::Matchers::ContainsSubstring;

constexpr unsigned call_count = 6;

/// Some compress and some do not.
Blob module_of(std::uint64_t call) {
  Blob bytes(40);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    bytes[at] = static_cast<std::byte>(call < 3 ? call : (at * at + call) * 37);
  }
  return bytes;
}

/// A trace with frames of every kind, and the size that it had once each call was readable.
struct SmallTrace {
  SmallTrace() {
    const MemoryFile file;
    Writer writer(file.duplicate());
    PayloadStore payloads([&](Bytes data) { writer.add_data(data); });
    schema::Encoder encoder(payloads);
    for (unsigned call = 1; call <= call_count; ++call) {
      const Blob module = module_of(call);
      schema::Frame frame{};
      const schema::Native native(schema::api.releases.front(), Function::urProgramCreateWithIL,
                                  frame);
      native.set({{Field::pIL, module.data()}, {Field::length, module.size()}});
      encoder.begin(Function::urProgramCreateWithIL, native);
      writer.add_call(encoder.buffer(),
                      {1, call, call + 1, call != 2 ? std::optional(0) : std::nullopt});
      if (call == 3) writer.add_return(CallId{2}, 3, 0);
      if (call % 2 != 0) continue;
      writer.flush();
      ends.insert(ends.end(), 2, writer.size());
    }
    writer.add_note(make_note([](auto& builder) { return fb::CreateEnd(builder, 0, true); }).bytes);
    writer.finish();
    bytes = contents_of(file.path());
  }

  /// How many calls lie wholly before a place.
  unsigned calls_before(std::size_t place) const {
    return std::ranges::upper_bound(ends, place) - ends.begin();
  }

  Blob bytes;
  std::vector<std::uint64_t> ends;
};

struct Reading {
  unsigned calls = 0;
  bool is_right = true;
  /// As opening alone finds it, which is all that some commands do.
  std::string trouble;
};

Reading read(Bytes bytes) {
  Reading reading;
  const MemoryFile file(bytes);
  std::optional<Reader> reader;
  try {
    reader.emplace(file.path());
  } catch (const Error& error) {
    return {.trouble = error.what()};
  }
  reading.trouble = reader->incompleteness();
  for (Cursor cursor(*reader); cursor.next();) {
    const Call* call = cursor.call();
    if (call == nullptr) continue;
    const Blob module = reader->read(call->arguments.array<schema::Extent>(Field::pIL));
    ++reading.calls;
    reading.is_right &= module == module_of(reading.calls) && call->stamp.entry == reading.calls;
  }
  reading.is_right &= reader->summary().calls() == reading.calls;
  return reading;
}

/// Whether a reading is as it must be with the first fault at `place`.
bool is_honest(const Reading& reading, const SmallTrace& whole, std::size_t place) {
  if (reading.trouble.empty() || !reading.is_right || reading.calls < whole.calls_before(place)) {
    return false;
  }
  if (place < sizeof(FileHeader)) return true;
  const std::size_t number = reading.trouble.find("byte ");
  if (number == std::string::npos) return false;
  const std::uint64_t named = std::stoull(reading.trouble.substr(number + 5));
  return named <= place && whole.calls_before(named) == whole.calls_before(place);
}

std::string trouble_of(const LooseTrace& loose) {
  const MemoryFile file;
  loose.write(file.duplicate());
  Reader reader(file.path());
  Cursor cursor(reader);
  while (cursor.next()) continue;
  return cursor.damage();
}

TEST_CASE("every cut is noticed and placed, and keeps the calls before it") {
  const SmallTrace whole;
  const Reading intact = read(whole.bytes);
  REQUIRE((intact.trouble.empty() && intact.is_right && intact.calls == call_count));
  for (std::size_t size = 0; size < whole.bytes.size(); ++size) {
    const Reading reading = read(Bytes(whole.bytes).first(size));
    if (!is_honest(reading, whole, size)) FAIL("cut at " << size << ": " << reading.trouble);
  }
}

TEST_CASE("every flipped bit is noticed and placed, and keeps the calls before it") {
  SmallTrace whole;
  REQUIRE(read(whole.bytes).trouble.empty());
  for (std::size_t bit = 0; bit < 8 * whole.bytes.size(); ++bit) {
    whole.bytes[bit / 8] ^= std::byte{1} << bit % 8;
    const Reading reading = read(whole.bytes);
    if (!is_honest(reading, whole, bit / 8)) FAIL("byte " << bit / 8 << ": " << reading.trouble);
    whole.bytes[bit / 8] ^= std::byte{1} << bit % 8;
  }
}

TEST_CASE("where opening trusts the index, a flipped bit is noticed by use or by the last check") {
  SmallTrace whole;
  const auto read_lazily = [&](bool reads_payloads) {
    Reading reading;
    const MemoryFile file(whole.bytes);
    try {
      Reader reader(file.path(), Checking::index);
      Cursor cursor(reader);
      while (cursor.next()) {
        const Call* call = cursor.call();
        if (call == nullptr) continue;
        const auto module = call->arguments.array<schema::Extent>(Field::pIL);
        reading.is_right &= !reads_payloads || reader.read(module) == module_of(reading.calls + 1);
        reading.is_right &= call->stamp.entry == ++reading.calls;
      }
      reading.trouble = reader.trusts_index() ? reader.check_rest() : reader.incompleteness();
      reading.is_right &= reading.trouble.empty() ? cursor.damage().empty() : true;
    } catch (const Error& error) {
      reading.trouble = error.what();
    }
    return reading;
  };
  const Reading intact = read_lazily(true);
  REQUIRE((intact.trouble.empty() && intact.is_right && intact.calls == call_count));
  for (std::size_t bit = 0; bit < 8 * whole.bytes.size(); ++bit) {
    whole.bytes[bit / 8] ^= std::byte{1} << bit % 8;
    for (const bool reads_payloads : {false, true}) {
      const Reading reading = read_lazily(reads_payloads);
      if (!is_honest(reading, whole, bit / 8)) FAIL("byte " << bit / 8 << ": " << reading.trouble);
    }
    whole.bytes[bit / 8] ^= std::byte{1} << bit % 8;
  }
}

TEST_CASE("a flipped bit under a mended checksum is read wrongly, so those checks can fail") {
  const MemoryFile file(SmallTrace().bytes);
  Blob bytes = without_compression(file.path());
  CHECK(read(bytes).is_right);
  bytes[sizeof(FileHeader) + sizeof(FrameHeader)] ^= std::byte{1};
  reseal(bytes);
  CHECK_FALSE(read(bytes).is_right);
}

TEST_CASE("a note's claims are checked before anything acts on them") {
  const LooseTrace whole = kept_trace("buffer_write_fill_copy_read");
  CHECK(trouble_of(whole).empty());
  const auto with_download = [&](std::vector<fb::Run> runs, std::vector<fb::Extent> data) {
    LooseTrace forged = whole;
    note_of(forged, fb::Body::Download) = make_note([&](auto& builder) {
      return fb::CreateDownload(builder, 1, fb::CreateContentsDirect(builder, &runs, &data));
    });
    return trouble_of(forged);
  };
  CHECK(with_download({{8, 4}}, {{0, 4}}).empty());
  CHECK_THAT(with_download({{8, 4}, {4, 4}}, {{0, 8}}), ContainsSubstring("out of order"));
  CHECK_THAT(with_download({{~0ULL, 4}}, {{0, 4}}), ContainsSubstring("out of order"));
  CHECK_THAT(with_download({{8, 4}}, {{0, 8}}), ContainsSubstring("does not fit"));
  CHECK_THAT(with_download({{8, 4}}, {{~0ULL - 1, 4}}), ContainsSubstring("lacks"));
}

TEST_CASE("offsets that lead to one object cannot multiply a record") {
  LooseTrace forged = kept_trace("buffer_write_fill_copy_read");
  const auto with_copies = [&](std::size_t count) {
    note_of(forged, fb::Body::End) = make_note([&](auto& builder) {
      const std::vector words(count, builder.CreateString(std::string(1000, 'x')));
      return fb::CreateProcessDirect(builder, &words);
    });
    return trouble_of(forged);
  };
  CHECK(with_copies(1).empty());
  forged = kept_trace("buffer_write_fill_copy_read");
  CHECK_THAT(with_copies(1000), ContainsSubstring("more than once"));

  const Blob value(1000);
  std::array<std::array<std::uint64_t, 3>, 2> constants{
      {{1, value.size(), address_of(value.data())}}};
  LooseRecord call = make_call(Function::urProgramSetSpecializationConstants,
                               {{Field::count, 2}, {Field::pSpecConstants, constants.data()}});
  CHECK(call.is_well_formed());
  const auto* offsets = call.call().array<std::uint32_t>(Field::pSpecConstants).data();
  overwrite(offsets + 1, offsets[0] - 4);
  CHECK_FALSE(call.is_well_formed());
}

TEST_CASE("a pNext chain is followed to its limit and no further") {
  struct Link {
    std::uint64_t stype;
    const Link* next;
    std::uint64_t flags;
  };
  Link endless{info(schema::Struct::usm_host_desc).stype, &endless};
  LooseRecord call = make_call(Function::urUSMHostAlloc, {{Field::pUSMDesc, &endless}});
  REQUIRE(call.is_well_formed());
  int depth = 0;
  for (auto link = call.call().child(Field::pUSMDesc); link; link = link.child(Field::pNext))
    ++depth;
  CHECK(depth == limits::nesting);

  const auto with_links = [&](int count) {
    flatbuffers::FlatBufferBuilder builder;
    const auto place_of = [](const schema::TableInfo& table, Field name) {
      return static_cast<flatbuffers::voffset_t>(4 + 2 * table.find(name)->slot);
    };
    const auto next = place_of(info(schema::Struct::usm_desc), Field::pNext);
    flatbuffers::Offset<void> link;
    for (int made = 0; made < count; ++made) {
      const auto start = builder.StartTable();
      builder.AddElement<std::uint8_t>(next - 2, static_cast<int>(schema::Struct::usm_desc) + 1, 0);
      builder.AddOffset(next, link);
      link = builder.EndTable(start);
    }
    const auto start = builder.StartTable();
    builder.AddElement<std::uint16_t>(4, static_cast<int>(Function::urUSMHostAlloc), 0);
    builder.AddOffset(place_of(info(Function::urUSMHostAlloc).table, Field::pUSMDesc), link);
    const flatbuffers::Offset<void> root = builder.EndTable(start);
    builder.TrackMinAlign(8);
    builder.FinishSizePrefixed(root);
    const Bytes bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
    return LooseRecord{{bytes.begin(), bytes.end()}}.is_well_formed();
  };
  CHECK(with_links(limits::nesting));
  CHECK_FALSE(with_links(limits::nesting + 2));
  CHECK_FALSE(with_links(100'000));
}

TEST_CASE("no form of a control character or a change of direction is printed") {
  // An overlong escape, a surrogate, and "right-to-left override".
  CHECK(printable("\xe0\x80\x9b \xed\xa0\x80 \xe2\x80\xae") ==
        "\\xe0\\x80\\x9b \\xed\\xa0\\x80 \\xe2\\x80\\xae");
  CHECK(printable("核 \xf0\x9f\x99\x82") == "核 \xf0\x9f\x99\x82");
  const std::string name = "é\x1b\x7f\xc2\x9b\xe2\x80\xae";
  const std::string json = analysis::to_text(name);
  CHECK(json == "\"é\\u001b\\u007f\\u009b\\u202e\"");
  CHECK(analysis::Json::parse(json) == name);
}

}  // namespace
}  // namespace urr::tests
