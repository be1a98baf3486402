#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>

#include "trace/cursor.hpp"

namespace urr::trace {

/// Reads a trace's records in order as a Cursor does, but unpacks and verifies them on a thread of
/// its own, a few frames ahead. The Reader stays free for payloads.
class ReadAhead {
 public:
  /// Is called on that thread with the records of each frame, before next() gives the first.
  using Preview = std::function<void(std::span<const Call>)>;

  explicit ReadAhead(Reader& reader, Preview preview = {});

  /// Null at the end, or where damage() begins. A note has a buffer and no arguments. Valid until
  /// the next call.
  const Call* next() {
    if (at_ == current_.records.size() && !take_batch()) return nullptr;
    // Another core wrote them.
    if (constexpr std::size_t ahead = 8; at_ + 2 * ahead < current_.records.size()) {
      __builtin_prefetch(&current_.records[at_ + 2 * ahead].buffer);
      __builtin_prefetch(current_.records[at_ + ahead].buffer.data());
      __builtin_prefetch(current_.records[at_ + ahead].buffer.data() + 64);
    }
    return &current_.records[at_++];
  }
  /// The records that follow in the same frame. Valid as long as the latest.
  std::span<const Call> upcoming() const { return std::span(current_.records).subspan(at_); }
  const std::string& damage() const { return damage_; }

 private:
  struct Batch {
    /// It owns the records' bytes.
    std::unique_ptr<Cursor> cursor;
    std::vector<Call> records;
    std::string damage;
    bool is_last = false;
  };
  void read(const std::stop_token& stop);
  bool take_batch();

  Reader* reader_;
  Preview preview_;
  Batch current_;
  std::size_t at_ = 0;
  std::string damage_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Batch> ready_;
  std::vector<Batch> spare_;
  std::jthread thread_;
};

}  // namespace urr::trace
