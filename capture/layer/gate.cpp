#include "capture/layer/gate.hpp"

#include <thread>

namespace urr::capture {
namespace {

/// A callback's calls come inside another call.
thread_local int depth = 0;
thread_local bool has_shut_it = false;

}  // namespace

void Gate::enter() {
  for (++inside_; depth == 0 && is_shut_ && !has_shut_it; ++inside_) {
    --inside_;
    is_shut_.wait(true);
  }
  ++depth;
}

void Gate::leave() {
  --depth;
  --inside_;
}

bool Gate::shut(std::chrono::milliseconds limit) {
  is_shut_ = has_shut_it = true;
  for (const auto end = std::chrono::steady_clock::now() + limit; inside_ != depth;) {
    if (std::chrono::steady_clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

void Gate::open() {
  is_shut_ = has_shut_it = false;
  is_shut_.notify_all();
}

}  // namespace urr::capture
