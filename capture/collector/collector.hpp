#pragma once

#include <map>

#include "capture/ring.hpp"
#include "trace/writer.hpp"

namespace urr::capture {

/// Why a recording ends.
struct Ending {
  /// As from waitpid, or -1 if it is not known.
  int wait_status = -1;
  /// If the process goes on: why recording does not, as a clause.
  std::string stopped;
};

/// Turns one process's messages into its trace.
class Collector {
 public:
  /// The finished trace takes at most `max_size` bytes, unless that is zero.
  Collector(RingReader& ring, trace::Writer& writer, std::uint64_t max_size)
      : ring_(&ring), writer_(&writer), max_size_(max_size) {}

  /// Takes some of what the ring holds. Returns whether there was anything.
  bool drain();
  /// Call it often. It sees that readers of the growing file lag little, and find the open calls.
  void keep_readable();
  /// The trace has reached its size. From then on, only the returns of its calls are taken.
  bool is_full() const { return is_full_; }
  /// The layer has sent all that it will.
  bool window_has_ended() const { return window_end_.has_value(); }
  /// Adds the calls that were in flight, the End note and the index.
  void finish(const Ending& ending);

 private:
  struct OpenCall {
    bool is_open = false;
    std::uint32_t thread = 0;
    std::uint64_t entry = 0;
    std::vector<std::byte> record;
    CallId id{};
  };

  bool has_room(std::uint64_t bytes);
  void handle(const Message& message, Bytes body);
  void handle_call(const Message& message, Bytes body);
  void handle_return(const Message& message);
  void await_returns();
  /// Copies of the calls that have begun and have no number yet.
  std::vector<OpenCall> unplaced_calls() const;

  RingReader* ring_;
  trace::Writer* writer_;
  std::uint64_t max_size_;
  bool is_full_ = false;
  std::optional<std::string> window_end_;
  std::vector<std::byte> inbox_ = std::vector<std::byte>(256 << 10);
  std::size_t filled_ = 0;
  /// By thread. Idle threads are dropped once there are many.
  std::map<std::uint32_t, OpenCall> open_calls_;
  /// By slot, from 1: the entry of the last call that came from it. A program may die after it has
  /// sent a call and before it has cleared the slot.
  std::vector<std::uint64_t> sent_entries_ = std::vector<std::uint64_t>(ring_->slots().size() + 1);
  std::uint64_t flushed_ = now();
  /// While the file shows open calls: the number of batches before them.
  std::optional<std::uint64_t> shown_after_;
  /// The threads and entries of those calls.
  std::vector<std::pair<std::uint32_t, std::uint64_t>> shown_;
};

}  // namespace urr::capture
