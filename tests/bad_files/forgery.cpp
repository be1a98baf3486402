#include "tests/bad_files/forgery.hpp"

#include "schema/encoder.hpp"

namespace urr::tests {
namespace {

using namespace schema;

struct Place {
  const FieldInfo* field;
  /// The field in its table.
  std::byte* value;
};

std::byte* follow(std::byte* offset) {
  return offset + load<std::uint32_t>(offset);
}

Place place_of(LooseRecord& loose, Path path) {
  Record record = loose.call();
  std::byte* table = follow(&loose.bytes[4]);
  Place place{};
  for (const Field name : path) {
    if (place.field != nullptr) {
      record = record.child(place.field->name);
      table = place.field->is_vector && place.field->type.kind != Kind::chain
                  ? follow(follow(place.value) + 4)
                  : follow(place.value);
    }
    if (!record.has(name)) throw Error("the call has no {} to forge", name_of(name));
    place.field = record.table().find(name);
    const std::byte* entry = table - load<std::int32_t>(table) + 4 + 2 * place.field->slot;
    place.value = table + load<std::uint16_t>(entry);
  }
  return place;
}

template <typename Predicate>
LooseRecord& find(LooseTrace& trace, int skipped, const Predicate& is_wanted) {
  for (LooseRecord& record : trace.records) {
    if (is_wanted(record) && skipped-- == 0) return record;
  }
  throw Error("the trace has no such record to forge");
}

}  // namespace

LooseTrace kept_trace(const std::string& name) {
  return LooseTrace::read(format("{}/{}.urr", URR_KEPT_TRACES, name));
}

void forge(LooseRecord& record, Path path, std::uint64_t value) {
  const Place place = place_of(record, path);
  store_scalar(place.field->is_inline() ? place.value : follow(place.value) + 4,
               place.field->type.size, value);
}

void forge_text(LooseRecord& record, Path path, std::string_view text) {
  Blob& bytes = record.bytes;
  const std::size_t offset = place_of(record, path).value - bytes.data();
  const std::size_t start = bytes.size();
  bytes.resize(round_up(start + 4 + text.size() + 1, 8));
  store<std::uint32_t>(&bytes[offset], start - offset);
  store<std::uint32_t>(&bytes[start], text.size());
  std::ranges::copy(std::as_bytes(std::span(text)), &bytes[start + 4]);
  store<std::uint32_t>(bytes.data(), bytes.size() - 4);
}

LooseRecord& call_to(LooseTrace& trace, Function function, int skipped) {
  return find(trace, skipped, [&](const LooseRecord& record) {
    return record.call() && record.call().function() == function && !record.stamp.failed();
  });
}

LooseRecord& note_of(LooseTrace& trace, fb::Body kind, int skipped) {
  return find(trace, skipped, [&](const LooseRecord& record) {
    return record.note() != nullptr && record.note()->body_type() == kind;
  });
}

LooseRecord& insert_after(LooseTrace& trace, const LooseRecord& place, LooseRecord record) {
  return *trace.records.insert(trace.records.begin() + (&place - trace.records.data()) + 1,
                               std::move(record));
}

LooseRecord make_call(Function function, Arguments arguments) {
  struct NoPayloads final : PayloadSink {
    void store(Bytes /*bytes*/, std::vector<Extent>& /*extents*/) override {}
  } payloads;
  Frame frame{};
  const Native call(release_named("2025.3"), function, frame);
  call.set(arguments);
  Encoder encoder(payloads);
  encoder.begin(function, call);
  encoder.add_outputs(call);
  return {{encoder.buffer().begin(), encoder.buffer().end()}, {1, 0, 0, ur::result::success}};
}

}  // namespace urr::tests
