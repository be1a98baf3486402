#pragma once

#include "capture/layer/ledger.hpp"

namespace urr::capture {

/// Writes calls to the trace that the program is not making now: earlier ones, and urr's own.
/// Origin notes tell them from the rest. No other call may be placed meanwhile.
class Scribe {
 public:
  Scribe(Journal& journal, const Release& release)
      : journal_(&journal), release_(&release), encoder_(journal) {}

  /// They count as calls of this thread, which must have none open.
  void begin(std::uint32_t thread) { thread_ = thread; }
  /// The program's own calls go on with this number.
  void end(CallId next_original);
  std::uint32_t thread() const { return thread_; }

  CallId repeat(Bytes call, CallId original);
  /// With its payload and its notes.
  CallId repeat(const Step& step);
  /// Outputs are given as pointers to their values.
  CallId make(Function function, Arguments arguments, CallId original = CallId::none);
  /// A command that has finished at once, on a queue that only the trace has.
  CallId run(runtime::Place place, Function function, Arguments arguments);
  /// Such a queue. It must be made before a command's Input notes are written.
  Handle queue(runtime::Place place);
  /// Releases those queues.
  void drop_queues();

 private:
  CallId encode(Function function, const Native& arguments, CallId original);
  void set_origin(CallId original);

  Journal* journal_;
  const Release* release_;
  Encoder encoder_;
  std::uint32_t thread_ = 0;
  /// What a reader takes for the next call's original number, where that is known.
  std::optional<std::uint64_t> expected_;
  std::map<runtime::Place, Handle> queues_;
};

}  // namespace urr::capture
