#pragma once

#include "replay/context.hpp"

namespace urr::replay {

/// In-order queues on which a launch goes without an event, and is not followed at all, if neither
/// the program nor a later note asks for it. That saves a third of a launch's cost. Replay then
/// waits for the whole queue, so it is off while commands are timed.
class PlainQueues {
 public:
  explicit PlainQueues(Context& context);

  /// All take live handles.
  void add(Handle queue, bool is_in_order);
  void forget(Handle queue);
  /// Returns whether the launch is to go without an event.
  bool take(Handle queue, CallId launch);
  /// Waits for all such launches up to this call.
  void finish(CallId last = CallId{~std::uint64_t{0}});
  /// For good: before a kernel that may wait for the host, after which a queue may never finish.
  void turn_off();

 private:
  struct Queue {
    Handle handle;
    CallId first_unfinished{};
  };
  void finish(Queue& queue);

  Context* context_;
  bool is_on_;
  std::vector<Queue> queues_;
};

}  // namespace urr::replay
