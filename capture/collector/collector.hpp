#pragma once

#include <map>

#include "capture/ring.hpp"
#include "trace/writer.hpp"

namespace urr::capture {

/// Turns one process's messages into its trace.
class Collector {
 public:
  Collector(RingReader& ring, trace::Writer& writer) : ring_(&ring), writer_(&writer) {}

  /// Takes what the ring holds. Returns whether there was anything.
  bool drain();
  /// After the process has ended: adds the calls that were in flight, the End note and the index.
  void finish(int wait_status);

 private:
  struct OpenCall {
    bool is_open = false;
    std::uint64_t entry = 0;
    std::vector<std::byte> record;
    CallId id{};
  };

  void handle(const Message& message, Bytes body);
  void handle_call(const Message& message, Bytes body);

  RingReader* ring_;
  trace::Writer* writer_;
  std::vector<std::byte> inbox_ = std::vector<std::byte>(256 << 10);
  std::size_t filled_ = 0;
  /// By thread. Idle threads are dropped once there are many.
  std::map<std::uint32_t, OpenCall> open_calls_;
};

}  // namespace urr::capture
