#pragma once

#include "replay/outputs.hpp"
#include "replay/result_sink.hpp"

namespace urr::replay {

/// Makes this replay the reference: passes the trace on with the results that it got in place of
/// the recorded ones, and with the outputs of every command.
///
/// Where replay mends a wrong result with the recorded bytes, a note that does the same follows,
/// so that the copy's commands get the inputs that they had here.
class Saver {
 public:
  Saver(Context& context, Commands& commands, Outputs& outputs, std::unique_ptr<ResultSink> sink);

  /// For each record, around what replay does with it.
  void before(const trace::Call& record);
  void after(const trace::Call& record);
  void finish() { sink_->finish(); }

 private:
  struct Correction {
    Contents expected;
    Contents actual;
  };
  using Builder = flatbuffers::FlatBufferBuilder;

  void correct(const Subject& subject, const Ranges& differing);
  void pass_corrected(const fb::Note& note);
  void pass_process(const fb::Process& process);
  void save_outputs(CallId call);
  void save_all_memory(CallId call);
  void save(CallId call, const analysis::Memory& memory, Ranges offsets);
  void save(CallId call, Handle mem, const Ranges& ranges, std::uint64_t step);
  void add_unchecked(CallId call);
  /// make(builder, contents) returns the note's body.
  template <typename Make>
  void add(const Contents& contents, const Make& make);

  Context* context_;
  Commands* commands_;
  Outputs* outputs_;
  std::unique_ptr<ResultSink> sink_;
  analysis::Accesses accesses_;
  std::span<const analysis::Operation> operations_;
  std::set<Handle> sub_buffers_;
  /// The trace has every command's outputs already.
  bool has_outputs_;
  bool has_begun_;
  std::vector<Correction> corrections_;
};

}  // namespace urr::replay
