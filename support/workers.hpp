#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

namespace urr {

/// The cores that this process may run on.
unsigned usable_cores();

/// Spreads a loop over the cores. Its threads take no signals, start at the first need, and end
/// when they have been idle for a second. One loop runs at a time.
class Workers {
 public:
  /// There are at most so many threads, the caller's included.
  explicit Workers(unsigned most_threads = 16);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  unsigned threads() const { return threads_; }
  /// Calls work(0) to work(count - 1), on this thread too, and returns when all have. If any
  /// throws, so does this.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& work);

 private:
  void start_thread();
  void serve();
  void take_turns(std::unique_lock<std::mutex>& lock);

  unsigned threads_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_ended_;
  const std::function<void(std::size_t)>* work_ = nullptr;
  std::size_t next_ = 0;
  std::size_t count_ = 0;
  std::size_t unfinished_ = 0;
  std::exception_ptr error_;
  unsigned helpers_ = 0;
  bool is_closing_ = false;
};

}  // namespace urr
