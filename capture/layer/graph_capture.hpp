#pragma once

#include <unordered_map>

#include "capture/layer/call.hpp"

namespace urr::capture {

/// Queues whose commands go into a graph and do not run. The trace shows each stretch of capture
/// as a command buffer, with a handle of urr's making. The caller holds the session's lock, except
/// for follows().
class GraphCapture {
 public:
  /// What a call is recorded as.
  struct Form {
    Function function;
    /// See Call::is_lost_to_capture.
    bool is_lost = false;
  };

  /// Whether before() and after() have anything to do for this function now.
  bool follows(Function function) const {
    const FunctionInfo& about = info(function);
    return about.role == Role::create_graph || about.role == Role::close_graph ||
           about.role == Role::run_graph || function == Function::urGraphInstantiateGraphExp ||
           function == Function::urGraphCreateExp ||
           function == Function::urCommandBufferUpdateKernelLaunchExp ||
           (is_open_.load(std::memory_order_relaxed) &&
            (about.is_command() || about.role == Role::append));
  }
  bool is_open() const { return is_open_; }
  bool captures(Handle queue) const { return queues_.contains(queue); }
  /// Sets the frame's implied parameter.
  Form before(const Release& release, Function function, Frame& frame);
  void after(const Call& call);

 private:
  /// The capture that a command goes into: its queue's, or that of an event which it waits for.
  Handle capture_of(const Native& command) const;

  std::atomic<bool> is_open_ = false;
  Handle last_made_ = Handle{0xca} << 56;
  /// Each leads to a capture. Queues and events are listed only while it is open.
  std::unordered_map<Handle, Handle> queues_;
  std::unordered_map<Handle, Handle> events_;
  std::unordered_map<Handle, Handle> graphs_;
};

}  // namespace urr::capture
