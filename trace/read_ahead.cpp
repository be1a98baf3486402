#include "trace/read_ahead.hpp"

namespace urr::trace {

ReadAhead::ReadAhead(Reader& reader, Preview preview)
    : reader_(&reader),
      preview_(std::move(preview)),
      spare_(2),
      thread_([this](const std::stop_token& stop) { read(stop); }) {}

void ReadAhead::read(const std::stop_token& stop) {
  std::uint64_t calls = 0;
  for (std::size_t index = 0;; ++index) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [&] { return !spare_.empty(); })) return;
    Batch batch = std::move(spare_.back());
    spare_.pop_back();
    lock.unlock();

    batch.records.clear();
    const auto& frames = reader_->batches();
    if (index < frames.size() && frames[index].first() != calls + 1) {
      batch.damage = format("the frame at byte {} is out of place", frames[index].position());
    } else if (index < frames.size()) {
      try {
        if (!batch.cursor) batch.cursor = std::make_unique<Cursor>(*reader_);
        Cursor& cursor = *batch.cursor;
        for (cursor.seek_batch(index); cursor.next();) {
          const Call* call = cursor.call();
          batch.records.push_back(call != nullptr ? *call : Call{.buffer = cursor.buffer()});
          calls += call != nullptr ? 1 : 0;
        }
        batch.damage = cursor.damage();
        if (preview_) preview_(batch.records);
      } catch (const std::exception& error) {
        batch.damage = error.what();
      }
    }
    const bool is_last = batch.is_last = index + 1 >= frames.size() || !batch.damage.empty();

    lock.lock();
    ready_.push_back(std::move(batch));
    changed_.notify_all();
    if (is_last) return;
  }
}

bool ReadAhead::take_batch() {
  while (at_ == current_.records.size() && !current_.is_last) {
    std::unique_lock lock(mutex_);
    spare_.push_back(std::move(current_));
    changed_.notify_all();
    changed_.wait(lock, [&] { return !ready_.empty(); });
    current_ = std::move(ready_.front());
    ready_.pop_front();
    at_ = 0;
  }
  if (at_ < current_.records.size()) return true;
  damage_ = current_.damage;
  return false;
}

}  // namespace urr::trace
