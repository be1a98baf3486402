#pragma once

#include "reproduce/pieces.hpp"
#include "trace/payloads.hpp"
#include "trace/writer.hpp"

namespace urr::reproduce {

/// Writes notes, and the data that they refer to, from one trace into another.
class NoteWriter {
 public:
  using Builder = flatbuffers::FlatBufferBuilder;

  NoteWriter(trace::Reader& reader, trace::Writer& writer)
      : reader_(&reader),
        writer_(&writer),
        payloads_([&writer](Bytes bytes) { writer.add_data(bytes); }) {}

  Builder builder;

  template <typename Body>
  void add(flatbuffers::Offset<Body> body) {
    writer_->add_note(trace::finish_note(builder, body));
    builder.Clear();
  }
  void add_problem(fb::Severity severity, CallId call, const std::string& reason,
                   std::uint64_t bytes = 0);
  /// With all_outputs set, and all else as it was.
  void add_process(const fb::Process& process);
  void add_translation(const fb::Translation& translation);

  flatbuffers::Offset<flatbuffers::Vector<const fb::Run*>> runs(const Ranges& ranges);
  /// What the pieces hold in the ranges, or else zeros, for these addresses plus `shift`.
  flatbuffers::Offset<fb::Contents> contents(const Pieces& pieces, const Ranges& ranges,
                                             std::uint64_t shift = 0);
  flatbuffers::Offset<fb::Contents> copy(const fb::Contents& original);
  std::vector<schema::Extent> copy(schema::Extents payload);

 private:
  trace::Reader* reader_;
  trace::Writer* writer_;
  trace::PayloadStore payloads_;
};

}  // namespace urr::reproduce
