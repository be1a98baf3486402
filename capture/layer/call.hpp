#pragma once

#include <optional>

#include "capture/layer/journal.hpp"
#include "runtime/runtime.hpp"

namespace urr::capture {

using namespace schema;

/// What each thread that calls UR keeps between calls.
struct Caller {
  std::uint32_t thread;
  Encoder encoder;
};

/// One call on its way through the layer. The trace gets the arguments as the program gave them;
/// the runtime gets `forwarded`, which hooks may change.
class Call {
 public:
  Call(Journal& journal, Caller& caller, const Release& release, Function called, Frame& frame)
      : function(called),
        about(info(called)),
        given(release, called, frame),
        forwarded_frame(frame),
        forwarded(release, called, forwarded_frame),
        journal_(&journal),
        caller_(&caller) {
    const std::uint64_t entry = now();
    caller.encoder.begin(function, given);
    // Once a handle is released another thread may be given it, so a release counts from its entry.
    const bool counts_from_entry = about.releases != Field::none;
    id_ = journal.send({.flags = Message::entered | (counts_from_entry ? Message::placed : 0U),
                        .thread = caller.thread,
                        .time = entry},
                       caller.encoder.buffer());
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// The inputs. It is valid until the call is placed.
  Record record() const { return caller_->encoder.record(); }
  Bytes buffer() const { return caller_->encoder.buffer(); }
  std::uint32_t thread() const { return caller_->thread; }
  CallId id() const { return id_; }
  bool succeeded() const { return result == ur::result::success; }

  /// Gives the call its number now, for a hook that has more to do before the call returns.
  CallId place() {
    if (id_ == CallId::none) {
      id_ = journal_->send({.flags = Message::placed, .thread = thread()}, with_outputs());
    }
    return id_;
  }

  void finish() {
    const bool places = id_ == CallId::none;
    const CallId id = journal_->send({.flags = Message::returned | (places ? Message::placed : 0U),
                                      .thread = thread(),
                                      .result = result,
                                      .time = now()},
                                     places ? with_outputs() : Bytes());
    if (places) id_ = id;
  }

  const Function function;
  const FunctionInfo& about;
  const Native given;
  Frame forwarded_frame;
  const Native forwarded;
  Result result = ur::result::success;
  /// It goes into a graph that is being captured, in a way that replay cannot repeat.
  bool is_lost_to_capture = false;

  /// Room for what a hook passes to the runtime in place of the program's own.
  std::optional<NativeStruct> substitute_struct;
  std::uint64_t substitute_output = 0;

 private:
  Bytes with_outputs() {
    return succeeded() && caller_->encoder.add_outputs(given) ? buffer() : Bytes();
  }

  Journal* journal_;
  Caller* caller_;
  CallId id_{};
};

}  // namespace urr::capture
