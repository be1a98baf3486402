#include "support/workers.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "support/fast_paths.hpp"

namespace urr {

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Workers::Workers(unsigned most_threads) {
  const FastPathUse use = fast_path_use(FastPath::threads);
  const unsigned least = use == FastPathUse::all ? 4 : 1;
  threads_ = use == FastPathUse::off ? 1 : std::min(std::max(usable_cores(), least), most_threads);
}

Workers::~Workers() {
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  has_work_.notify_all();
  has_ended_.wait(lock, [&] { return helpers_ == 0; });
}

void Workers::start_thread() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  // A driver may bring memory to the host in a handler for these.
  sigdelset(&all, SIGSEGV);
  sigdelset(&all, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto run = [](void* workers) -> void* {
    static_cast<Workers*>(workers)->serve();
    return nullptr;
  };
  if (pthread_t thread{}; pthread_create(&thread, nullptr, run, this) == 0) {
    pthread_detach(thread);
    ++helpers_;
  } else {
    threads_ = helpers_ + 1;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Workers::serve() {
  std::unique_lock lock(mutex_);
  const auto is_wanted = [&] { return next_ != count_ || is_closing_; };
  while (has_work_.wait_for(lock, std::chrono::seconds(1), is_wanted) && !is_closing_) {
    take_turns(lock);
  }
  --helpers_;
  has_ended_.notify_all();
}

void Workers::take_turns(std::unique_lock<std::mutex>& lock) {
  while (next_ != count_) {
    const std::size_t index = next_++;
    lock.unlock();
    std::exception_ptr error;
    try {
      (*work_)(index);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (!error_) error_ = error;
    if (--unfinished_ == 0) has_ended_.notify_all();
  }
}

void Workers::for_each(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::unique_lock lock(mutex_);
  work_ = &work;
  next_ = 0;
  count_ = unfinished_ = count;
  while (helpers_ + 1 < std::min<std::size_t>(threads_, count)) start_thread();
  if (count > 1) has_work_.notify_all();
  take_turns(lock);
  has_ended_.wait(lock, [&] { return unfinished_ == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

}  // namespace urr
