#pragma once

#include "capture/layer/session.hpp"

namespace urr::capture {

/// Host code that a queue runs. It may read and write any host memory, in the queue's order, while
/// the layer reads a command's inputs at once and its results only when the program waits. So the
/// layer waits, for a bounded time, for the commands before the task and then for the task.
class HostTask {
 public:
  /// Before the call.
  HostTask(Session& session, Call& call);
  /// After the call has succeeded and its command is listed.
  void await();

 private:
  bool await(std::span<const Handle> events, std::chrono::milliseconds limit);
  /// The queue's unfinished commands.
  std::vector<Handle> pending_events();

  Session* session_;
  Call* call_;
  QueuePointer queue_;
  bool is_in_step_ = false;
  std::unique_lock<std::mutex> turn_;
};

}  // namespace urr::capture
