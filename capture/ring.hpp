// A byte stream through shared memory, from the program to the collector. What the program has
// written survives its death, since the collector maps the same pages.
#pragma once

#include <chrono>
#include <initializer_list>
#include <vector>

#include "capture/entry_slot.hpp"
#include "capture/protocol.hpp"
#include "support/system.hpp"

namespace urr::capture {

struct RingHeader;

/// How the program said that it was ending. One that is killed says nothing.
enum class Farewell : std::uint8_t { none, exit, exec };

/// The collector's end. It must be made, used and destroyed by one thread: the writer learns of
/// the collector's death from that thread's.
class RingReader {
 public:
  explicit RingReader(const Settings& settings);
  RingReader(const RingReader&) = delete;
  RingReader& operator=(const RingReader&) = delete;
  ~RingReader();

  const Descriptor& descriptor() const { return file_; }
  /// Moves up to into.size() bytes out of the ring, and returns how many.
  std::size_t read(std::span<std::byte> into);
  /// Whether the last read took all that there was.
  bool has_caught_up() const { return has_caught_up_; }
  /// Returns when the ring is filling up, or after the limit.
  void wait(std::chrono::milliseconds limit);
  /// Tells the writer to write no more. Its last message may be cut.
  void close();
  Farewell farewell() const;
  /// How many bytes have been read.
  std::uint64_t position() const { return consumed_; }
  std::span<const EntrySlot> slots() const { return slots_; }

 private:
  std::size_t capacity_;
  Descriptor file_;
  Mapping memory_;
  RingHeader* header_;
  std::span<const EntrySlot> slots_;
  std::uint64_t consumed_ = 0;
  bool has_caught_up_ = true;
};

/// The program's end. Not thread-safe.
class RingWriter {
 public:
  explicit RingWriter(const Descriptor& file);

  const Settings& settings() const;
  /// Waits while the ring is full. Returns false, now and from now on, if the reader has closed
  /// the ring or died.
  bool write(std::initializer_list<Bytes> parts);
  /// The same for a message and its body, which it pads.
  bool write(const Message& message, Bytes body);
  /// Any thread may call these four. The position is where the last whole write ended.
  std::uint64_t position() const;
  std::span<EntrySlot> slots() const { return slots_; }
  bool reader_has_died() const;
  void say(Farewell farewell);

 private:
  bool has_reader() const;
  bool wait_for_room();
  void publish();
  bool is_abandoned();

  Mapping memory_;
  RingHeader* header_;
  std::size_t capacity_;
  std::span<EntrySlot> slots_;
  std::uint64_t written_ = 0;
  /// The reader's position as last seen: reading it each time would bounce its cache line.
  std::uint64_t consumed_ = 0;
  std::uint64_t last_wake_ = 0;
  std::uint64_t prefetched_ = 0;
  std::uint32_t writes_ = 0;
  bool abandoned_ = false;
};

}  // namespace urr::capture
