// Which threads run the program's own code, and whether any of them ran during a kernel.
// Host and device write the same pages of host-visible USM, so only that tells who wrote what.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace urr::capture {

struct ProgramThread;

/// pthread_create, noting whether the new thread is the program's or, made inside UR, a driver's.
int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                  void* argument);

/// Marks the calling thread as inside UR, from its outermost call until that returns.
bool is_inside_ur();
void enter_ur();
/// Holds the thread back, for a bounded time, while another's Window is open.
void leave_ur();

/// Brackets program code that a driver calls, which no Window can see otherwise.
class CallbackScope {
 public:
  CallbackScope();
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope();

 private:
  bool was_inside_;
};

/// A stretch of time in which the program's other threads are kept from running if they call UR,
/// and are watched if they don't. One may be open at a time.
class Window {
 public:
  Window();
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  /// Whether program code, here or in another rank, may have run since the window opened. Any
  /// thread may ask.
  bool was_disturbed() const;

 private:
  struct Sample {
    std::shared_ptr<ProgramThread> thread;
    std::uint64_t crossings;
    std::uint64_t cpu_time;
  };
  std::uint64_t changes_ = 0;
  bool callback_was_running_ = false;
  std::vector<Sample> samples_;
};

}  // namespace urr::capture
