#include "analysis/timeline/batches.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace urr::timeline {
namespace {

/// One thread consumes what these unpack, and cannot keep up with more.
constexpr unsigned most_workers = 4;
constexpr std::size_t slot_count = 8;

/// A ring of batches that workers fill ahead of the one being read.
class ReadAhead {
 public:
  ReadAhead(trace::Reader& reader, std::size_t first)
      : end_(reader.batches().size()), next_(first), current_(first) {
    for (std::size_t slot = 0; slot < slot_count; ++slot) slots_.emplace_back(reader);
    const unsigned count =
        std::clamp(std::thread::hardware_concurrency(), 2U, most_workers + 1) - 1;
    while (workers_.size() < count) {
      workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    }
  }

  /// Gives up the batches before this one. Rather than wait, it joins in the work.
  const Batch& take(std::size_t index) {
    std::unique_lock lock(mutex_);
    current_ = index;
    changed_.notify_all();
    Slot& slot = slots_[index % slot_count];
    while (slot.holds != index) {
      if (has_work()) {
        fill_next(lock);
      } else {
        changed_.wait(lock);
      }
    }
    if (slot.failure) std::rethrow_exception(slot.failure);
    return slot.batch;
  }

 private:
  struct Slot {
    explicit Slot(trace::Reader& reader) : batch(reader) {}

    Batch batch;
    std::optional<std::size_t> holds;
    std::exception_ptr failure;
  };

  bool has_work() const { return next_ < std::min(end_, current_ + slot_count); }

  void fill_next(std::unique_lock<std::mutex>& lock) {
    const std::size_t index = next_++;
    Slot& slot = slots_[index % slot_count];
    lock.unlock();
    try {
      slot.batch.load(index);
    } catch (...) {
      slot.failure = std::current_exception();
    }
    lock.lock();
    slot.holds = index;
    changed_.notify_all();
  }

  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return has_work(); }) && !stop.stop_requested()) {
      fill_next(lock);
    }
  }

  std::size_t end_;
  std::size_t next_;
  std::size_t current_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Slot> slots_;
  std::vector<std::jthread> workers_;
};

}  // namespace

void Batch::load(std::size_t index) {
  index_ = index;
  records_.clear();
  cursor_.seek_batch(index);
  while (cursor_.next()) {
    const trace::Call* call = cursor_.call();
    records_.push_back(call != nullptr ? *call : trace::Call{.buffer = cursor_.buffer()});
  }
}

std::size_t batch_of(const trace::Reader& reader, CallId call) {
  const auto batches = reader.batches();
  const auto after = std::ranges::upper_bound(batches, number(call), {}, &fb::FrameEntry::first);
  return std::max<std::ptrdiff_t>(after - batches.begin(), 1) - 1;
}

void read_batches(trace::Reader& reader, std::size_t first,
                  const std::function<bool(const Batch&)>& visitor) {
  ReadAhead ring(reader, first);
  for (std::size_t index = first; index < reader.batches().size(); ++index) {
    const Batch& batch = ring.take(index);
    if (!visitor(batch)) return;
    if (!batch.damage().empty()) throw trace::Damaged("{}", batch.damage());
  }
}

}  // namespace urr::timeline
