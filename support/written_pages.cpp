#include "support/written_pages.hpp"

namespace urr {

WrittenPages::WrittenPages(std::span<std::byte> memory, PageTracker* tracker)
    : memory_{address_of(memory.data()), address_of(memory.data()) + memory.size()},
      pages_{round_up(memory_.begin, page_size), round_down(memory_.end, page_size)} {
  if (tracker != nullptr && !pages_.empty() && tracker->watch(pages_)) tracker_ = tracker;
}

WrittenPages::~WrittenPages() {
  if (tracker_ != nullptr) tracker_->forget(pages_);
}

void WrittenPages::suspect(const Ranges& ranges) {
  if (tracker_ == nullptr) return;
  // In whole pages, or many small ranges would each cost a pass over all before them.
  Ranges pages;
  for (const Range range : ranges) {
    pages.append({round_down(range.begin, page_size), round_up(range.end, page_size)});
  }
  suspects_ = suspects_ | pages;
}

Ranges WrittenPages::take(const Ranges& within) {
  // Looking at so little costs less than asking, and many such holes would shatter the suspects.
  if (tracker_ == nullptr || within.bytes() < page_size) return within;
  const Address base = memory_.begin;
  const Range hull = within.hull();
  const Range asked{round_down(base + hull.begin, page_size), round_up(base + hull.end, page_size)};
  const auto written = tracker_->take_written(asked.clipped(pages_));
  if (!written) {
    std::exchange(tracker_, nullptr)->forget(pages_);
    return within;
  }
  const Ranges ends = (Ranges(memory_) - pages_).shifted(-base);
  const Ranges suspects = suspects_ | written->shifted(-base);
  suspects_ = suspects - within;
  return (suspects | ends) & within;
}

}  // namespace urr
