#pragma once

#include <unordered_set>

#include "replay/commands.hpp"

namespace urr::replay {

/// Devices, contexts and queues, and the commands that only order others.
class Queues {
 public:
  Queues(Context& context, Commands& commands) : context_(&context), commands_(&commands) {}

  void add_device(const fb::Device& note);
  void partition_device(const Call& call);
  void create_context(const Call& call);
  void create_queue(const Call& call);
  /// urQueueFinish, and urQueueFlush, which on OpenCL waits as well.
  void finish(const Call& call);
  /// Markers and barriers.
  void order(const Call& call);

 private:
  Context* context_;
  Commands* commands_;
  std::size_t devices_seen_ = 0;
  /// The recorded sub-devices that a live partition stands for.
  std::unordered_set<Handle> partitioned_;
};

}  // namespace urr::replay
