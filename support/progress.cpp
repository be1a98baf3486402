#include "support/progress.hpp"

#include <unistd.h>

#include <algorithm>

#include "support/format.hpp"
#include "support/system.hpp"
#include "support/terminal.hpp"

namespace urr {
namespace {

constexpr std::uint64_t redraw_interval = 100'000'000;

thread_local Progress* newest = nullptr;

double share_of(std::uint64_t done, std::uint64_t total) {
  return done < total ? static_cast<double>(done) / static_cast<double>(total) : 1;
}

}  // namespace

Progress::Progress(std::string activity)
    : activity_(std::move(activity)), outer_(std::exchange(newest, this)), process_(getpid()) {}

Progress::Progress(std::string activity, std::uint64_t total, bool as_lines)
    : Progress(std::move(activity)) {
  total_ = std::max<std::uint64_t>(total, 1);
  as_lines_ = as_lines;
}

Progress::~Progress() {
  newest = outer_;
  clear_status();
}

bool Progress::is_due() {
  if (now() < next_) return false;
  next_ = now() + redraw_interval;
  return getpid() == process_;
}

void Progress::show(std::uint64_t done) {
  if (!is_due()) return;
  if (as_lines_) return tell(format("progress {}/{}", std::min(done, total_), total_));
  show_status(format("{}: {:.0f}%", activity_, 100 * share_of(done, total_)));
}

Progress* Progress::follower_of_passes() {
  return newest != nullptr && newest->total_ == 0 ? newest : nullptr;
}

void Progress::of_pass(std::uint64_t done, std::uint64_t total) {
  Progress* progress = follower_of_passes();
  if (progress == nullptr) return;
  const double share = share_of(done, total);
  if (share < std::exchange(progress->share_, share)) ++progress->pass_;
  if (!progress->is_due()) return;
  show_status(format("{}{}: {:.0f}%", progress->activity_,
                     progress->pass_ > 1 ? format(", pass {}", progress->pass_) : "", 100 * share));
}

void Progress::of_step(const std::string& text) {
  if (follower_of_passes() != nullptr && getpid() == newest->process_) show_status(text);
}

}  // namespace urr
