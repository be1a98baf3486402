#pragma once

#include <unordered_map>
#include <unordered_set>

#include "capture/layer/call.hpp"

namespace urr::capture {

/// A buffer's native handle lets the program do work that UR does not see, so replay must stop
/// there. But with XPTI on, SYCL takes that handle itself, only to print it: right after it makes a
/// buffer, and right before it releases one. The caller holds the session's lock.
class NativeBuffers {
 public:
  explicit NativeBuffers(Journal& journal);

  void add(Handle mem);
  /// After urMemGetNativeHandle.
  void hand_out(Call& call);
  /// Needs no lock.
  bool has_doubts() const { return has_doubts_.load(std::memory_order_relaxed); }
  /// For every call while there are doubts.
  void settle(const Call& call);
  /// For a trace that begins only now.
  void move_doubts_to(CallId call) {
    for (auto& [mem, taken_at] : doubts_) taken_at = call;
  }

 private:
  void refuse(CallId call);
  void look_for_uses(const Record& record);

  Journal* journal_;
  bool is_traced_;
  /// No call has taken their handles yet.
  std::unordered_set<Handle> new_;
  /// Handles that were taken, and are harmless if nothing uses the buffer again.
  std::unordered_map<Handle, CallId> doubts_;
  std::atomic<bool> has_doubts_ = false;
};

}  // namespace urr::capture
