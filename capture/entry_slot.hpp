#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <optional>
#include <vector>

#include "support/ids.hpp"

namespace urr::capture {

/// Shared memory in which one thread shows the call that it is in. The collector looks only if the
/// call hangs or the process dies, so most calls need a single message and their entry no lock.
class alignas(64) EntrySlot {
 public:
  struct Entry {
    std::uint64_t time = 0;
    /// How much had been written to the ring by then. The call may refer to all of that.
    std::uint64_t ring_position = 0;
    std::uint32_t thread = 0;
  };

  /// The slot must be clear. Returns false if the record is too large.
  bool show(Entry entry, Bytes record) {
    if (record.size() > record_.size()) return false;
    std::memcpy(record_.data(), record.data(), record.size());
    size_ = record.size();
    ring_position_ = entry.ring_position;
    thread_ = entry.thread;
    time_.store(entry.time, std::memory_order_release);
    return true;
  }
  void clear() {
    time_.store(0, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  /// Nothing if the slot is clear, or changed while it was read.
  std::optional<Entry> read(std::vector<std::byte>& record) const {
    const std::uint64_t time = time_.load(std::memory_order_acquire);
    if (time == 0) return std::nullopt;
    const Entry entry{time, ring_position_, thread_};
    record.assign(record_.begin(), record_.begin() + std::min<std::size_t>(size_, record_.size()));
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return time_.load(std::memory_order_acquire) == time ? std::optional(entry) : std::nullopt;
  }

 private:
  std::atomic<std::uint64_t> time_;
  std::uint64_t ring_position_;
  std::uint32_t thread_;
  std::uint32_t size_;
  std::array<std::byte, 1000> record_;
};

}  // namespace urr::capture
