#pragma once

#include <atomic>
#include <chrono>

namespace urr::capture {

/// Lets many threads through at once and at little cost, until one needs the runtime to itself.
class Gate {
 public:
  /// Waits while another thread has shut the gate, unless this one is inside already.
  void enter();
  void leave();

  /// Keeps other threads out, and returns whether those inside have left within the limit. Only
  /// one thread at a time may have it shut.
  bool shut(std::chrono::milliseconds limit);
  void open();

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<bool> is_shut_ = false;
};

}  // namespace urr::capture
