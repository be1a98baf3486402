#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace urr::capture {

/// A lock for a few nanoseconds of work at a time. Unlike a mutex, it is released by a plain store,
/// which need not wait for earlier stores to reach the cache. In return nobody wakes those who
/// wait.
class SpinLock {
 public:
  void lock() {
    if (is_held_.exchange(true, std::memory_order_acquire)) wait_and_lock();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait_and_lock() {
    constexpr unsigned spins = 64;
    constexpr unsigned longest_sleep = 1000;
    for (unsigned round = 0; is_held_.load(std::memory_order_relaxed) ||
                             is_held_.exchange(true, std::memory_order_acquire);
         ++round) {
      if (round < spins) {
        __builtin_ia32_pause();
      } else {
        // The holder has lost its core, or waits for room. A yield may not let it run.
        std::this_thread::sleep_for(
            std::chrono::microseconds(std::min(50 * (round - spins + 1), longest_sleep)));
      }
    }
  }

  std::atomic<bool> is_held_ = false;
};

}  // namespace urr::capture
