#pragma once

#include <optional>

#include "capture/layer/call_clock.hpp"
#include "capture/layer/journal.hpp"
#include "runtime/runtime.hpp"

namespace urr::capture {

using namespace schema;

/// What each thread that calls UR keeps between calls.
struct Caller {
  Caller(Journal& to, std::uint32_t number) : journal(&to), thread(number), encoder(to) {}
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() { journal->give_back(slot); }

  Journal* journal;
  std::uint32_t thread;
  std::uint16_t slot = journal->take_slot();
  Encoder encoder;
  CallClock clock;
};

/// One call on its way through the layer. The trace gets the arguments as the program gave them;
/// the runtime gets `forwarded`, which hooks may change.
class Call {
 public:
  Call(Caller& caller, const Release& release, Function called, Frame& frame)
      : function(called),
        about(info(called)),
        given(release, called, frame),
        forwarded(release, called, forwarded_frame),
        caller_(&caller),
        entry_(caller.clock.read()) {
    // Word by word, as they were just stored: a wider load would wait for those stores.
    for (std::size_t word = 0; word < release.layout(called).size / 8U; ++word) {
      forwarded_frame.words[word] = *static_cast<volatile std::uint64_t*>(&frame.words[word]);
    }
    caller.encoder.begin(function, given);
    // Once a handle is released another thread may be given it, so a release counts from its entry.
    if (about.releases != Field::none) {
      id_ = send(Message::entered | Message::placed, buffer());
    } else if (caller.journal->show(caller.slot, thread(), entry_, buffer())) {
      is_only_shown_ = true;
    } else {
      send(Message::entered, buffer());
    }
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
    if (id_ == CallId::none) place(0);
    return id_;
  }

  void finish() {
    exit_ = caller_->clock.read();
    if (id_ == CallId::none) {
      place(Message::returned);
    } else {
      send(Message::returned, {});
    }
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
  CallId send(unsigned flags, Bytes body, std::uint16_t slot = 0) {
    return caller_->journal->send({.flags = static_cast<std::uint16_t>(flags),
                                   .slot = slot,
                                   .thread = thread(),
                                   .result = result,
                                   .entry = entry_,
                                   .exit = exit_},
                                  body);
  }
  void place(unsigned more_flags) {
    const bool has_outputs = succeeded() && caller_->encoder.add_outputs(given);
    id_ = is_only_shown_
              ? send(Message::entered | Message::placed | more_flags, buffer(), caller_->slot)
              : send(Message::placed | more_flags, has_outputs ? buffer() : Bytes());
  }

  Caller* caller_;
  std::uint64_t entry_;
  std::uint64_t exit_ = 0;
  bool is_only_shown_ = false;
  CallId id_{};
};

}  // namespace urr::capture
