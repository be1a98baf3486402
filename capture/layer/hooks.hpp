// What the layer does before and after each call, whichever way the call reached it.
#pragma once

#include "capture/layer/host_task.hpp"
#include "capture/layer/submission.hpp"

namespace urr::capture {

/// The pair of hooks around one call.
class Hooks {
 public:
  Hooks(Session& session, Call& call) : session_(&session), call_(&call) {}
  void before();
  void after();

 private:
  void after_success();

  Session* session_;
  Call* call_;
  std::optional<HostTask> host_task_;
  std::optional<Submission> submission_;
  /// For a call that may show a queue to be idle: its last command when the call began.
  CallId last_command_{};
  AllocationPointer freed_;
};

// memory_hooks.cpp

void enlarge_allocation(Session& session, Call& call);
/// `ready` is the event of an asynchronous allocation.
void adopt_allocation(Session& session, Call& call, runtime::Place place, Handle ready = 0);
/// From now on the layer follows the contents of this host or shared USM. The caller holds the
/// session's lock.
void add_shadow(Session& session, Allocation& allocation, runtime::UsmKind kind, bool is_tracked);
void adopt_device_global(Session& session, Call& call);
/// Returns the allocation that the call is about to free, or null.
AllocationPointer forget_allocation(Session& session, Call& call);
void hide_enlargement(Session& session, const Call& call);
void adopt_mem(Session& session, Call& call);

// queue_hooks.cpp

void turn_on_profiling(const Session& session, Call& call);
void adopt_queue(Session& session, const Call& call);
void before_queue_release(Session& session, const Call& call);
void after_queue_query(Session& session, const Call& call, CallId last_command);
void after_event_query(Session& session, const Call& call);
void after_profiling_query(Session& session, Call& call);
void wrap_event_callback(Session& session, Call& call);

// entry.cpp

/// Runs program code that the runtime calls back, so that its own UR calls are recorded.
void run_callback(const std::function<void()>& callback);

}  // namespace urr::capture
