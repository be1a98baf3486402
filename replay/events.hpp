#pragma once

#include <deque>

#include "replay/context.hpp"

namespace urr::replay {

/// The program's references to events. One that it has let go stays bound for a while, since SYCL
/// itself sometimes waits for such an event.
class Events {
 public:
  explicit Events(Context& context);

  /// Before a record is acted on.
  void foresee(std::span<const Call> upcoming) { upcoming_ = upcoming; }
  /// Whether the program releases the call's event at once, unused, as SYCL does after most
  /// launches. If so, bind() will pass it over.
  bool goes_unused(const Call& call);

  /// Takes a reference to the live event, if the call put out one.
  void bind(const Call& call, Handle live);
  void retain(Handle recorded);
  void release(Handle recorded);

 private:
  void give_back(Handle live) const;

  Context* context_;
  /// SYCL goes on using the events that set up device globals, however long ago it released them.
  const bool keeps_transfers_;
  const bool drops_unused_;
  std::span<const Call> upcoming_;
  CallId unused_{};
  /// Recorded and live handles, the oldest first.
  std::deque<std::pair<Handle, Handle>> let_go_;
  /// How often each recorded handle stands there. Both handles may be reused, so only the last
  /// counts.
  std::unordered_map<Handle, std::size_t> times_let_go_;
};

}  // namespace urr::replay
