// What the two ways into the layer share: attaching to the collector, and the passage of a call.
#pragma once

#include "capture/layer/hooks.hpp"
#include "capture/layer/recording_window.hpp"

namespace urr::capture {

/// There is no safe way on: the arguments of an unknown release cannot even be passed along.
[[noreturn]] void give_up(const std::exception& error);

/// The process's session, begun at the first call for that call's runtime, which must stay alive.
/// Null where this call only passes through: without a collector, after the trace has ended, and in
/// a forked child until it begins work of its own.
Session* attach(const runtime::Runtime& runtime, const char* entry, Function function);

/// Whether URR_ENTRY=xpti asks for that entry even where symbols can be interposed.
bool is_xpti_forced();
/// The loader that exports its functions, opened at the first use.
const runtime::Runtime& shared_loader();

/// One outermost call, from before the runtime gets it until the program gets its result.
class Passage {
 public:
  Passage(Session& session, Function function, Frame& frame);
  Passage(const Passage&) = delete;
  Passage& operator=(const Passage&) = delete;

  /// What the runtime is to be called with.
  const Frame& forwarded() const { return call_ ? call_->forwarded_frame : *given_; }
  /// Takes the runtime's result, and returns the one for the program.
  std::uint32_t finish(std::uint32_t native);

 private:
  Session* session_;
  GraphCapture::Form form_;
  const Frame* given_;
  WindowPass pass_;
  /// Outside a window, most calls need neither.
  std::optional<Call> call_;
  std::optional<Hooks> hooks_;
};

}  // namespace urr::capture
