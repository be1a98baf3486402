#pragma once

#include "runtime/side_queues.hpp"
#include "support/page_tracker.hpp"

namespace urr::runtime {

/// Hands out the page tracker only for memory whose every write it is shown to see.
class WriteTracking {
 public:
  WriteTracking(const Runtime& runtime, SideQueues& side) : runtime_(&runtime), side_(&side) {}

  /// Null unless a test passes for each of the context's devices. Not thread-safe.
  PageTracker* tracker_for(Handle context, std::span<const Handle> devices, UsmKind kind);

 private:
  bool sees_writes(Place place, UsmKind kind);

  const Runtime* runtime_;
  SideQueues* side_;
  bool started_ = false;
  std::unique_ptr<PageTracker> tracker_;
  std::map<std::pair<Handle, UsmKind>, bool> verdicts_;
};

}  // namespace urr::runtime
