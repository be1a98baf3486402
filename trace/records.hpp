// The two kinds of record in a trace.
#pragma once

#include <optional>
#include <string>

#include "schema/notes_generated.h"
#include "schema/record.hpp"
#include "support/ranges.hpp"

namespace urr::trace {

/// What a trace knows of a call besides its arguments.
struct Stamp {
  /// Threads count from 1, in the order of their first call.
  std::uint32_t thread = 0;
  std::uint64_t entry = 0;
  std::uint64_t exit = 0;
  /// Nothing if the call never returned.
  std::optional<schema::Result> result;

  bool failed() const { return result.value_or(ur::result::success) != ur::result::success; }
};

struct Call {
  CallId id{};
  Stamp stamp;
  Bytes buffer;
  schema::Record arguments;

  schema::Function function() const { return arguments.function(); }
};

/// For a verified buffer.
inline const fb::Note& note_in(Bytes buffer) {
  return *fb::GetSizePrefixedNote(buffer.data());
}

inline bool verify_note(Bytes buffer) {
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(buffer.data()),
                                 buffer.size());
  return fb::VerifySizePrefixedNoteBuffer(verifier);
}

/// Completes a note. The bytes stay valid until the builder is cleared.
template <typename Body>
Bytes finish_note(flatbuffers::FlatBufferBuilder& builder, flatbuffers::Offset<Body> body) {
  const auto note = fb::CreateNote(builder, 0, fb::BodyTraits<Body>::enum_value, body.Union());
  builder.TrackMinAlign(8);
  builder.FinishSizePrefixed(note);
  return std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
}

inline std::string text_of(const flatbuffers::String* text) {
  return text != nullptr ? text->str() : std::string();
}

/// Structs and scalars of a vector that may be absent.
template <typename T>
auto span_of(const flatbuffers::Vector<T>* vector) {
  using Element = std::remove_pointer_t<T>;
  if (vector == nullptr) return std::span<const Element>();
  return std::span(reinterpret_cast<const Element*>(vector->Data()), vector->size());
}

inline schema::Extents extents_of(const fb::Contents& contents) {
  return {reinterpret_cast<const schema::Extent*>(contents.data()->Data()),
          contents.data()->size()};
}

}  // namespace urr::trace
