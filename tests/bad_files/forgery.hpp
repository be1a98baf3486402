// Changes to a trace that no recorder would make.
#pragma once

#include "schema/releases.hpp"
#include "tests/bad_files/loose_trace.hpp"

namespace urr::tests {

using schema::Field;
using schema::Function;
using schema::release_named;

/// One of traces/, by the name of the case that it records.
LooseTrace kept_trace(const std::string& name);

/// Fields that lead from a call into its structs. Of an array it takes the first element.
using Path = std::initializer_list<Field>;
void forge(LooseRecord& record, Path path, std::uint64_t value);
void forge_text(LooseRecord& record, Path path, std::string_view text);
/// Changes a struct of a note, or any other bytes that a view of a record leads to.
template <typename T>
void overwrite(const void* place, const T& value) {
  store(const_cast<void*>(place), value);
}

/// The first call to a function that succeeded, or a later one, and likewise a kind of note.
LooseRecord& call_to(LooseTrace& trace, Function function, int skipped = 0);
LooseRecord& note_of(LooseTrace& trace, fb::Body kind, int skipped = 0);

/// Puts the record after `place`. The calls from there on get other numbers.
LooseRecord& insert_after(LooseTrace& trace, const LooseRecord& place, LooseRecord record);

template <typename Make>
LooseRecord make_note(const Make& make) {
  flatbuffers::FlatBufferBuilder builder;
  const Bytes bytes = trace::finish_note(builder, make(builder));
  return {{bytes.begin(), bytes.end()}};
}
/// A call without payloads that succeeded, as oneAPI 2025.3 has it.
LooseRecord make_call(Function function, schema::Arguments arguments);

}  // namespace urr::tests
