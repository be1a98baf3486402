#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "capture/ring.hpp"
#include "capture/spin_lock.hpp"
#include "trace/payloads.hpp"
#include "trace/records.hpp"

namespace urr::capture {

using Builder = flatbuffers::FlatBufferBuilder;

/// Everything that the layer sends to the collector, in one order. Thread-safe.
class Journal final : public schema::PayloadSink {
 public:
  /// Gives the bytes of a range of recorded addresses.
  using Source = std::function<Bytes(Range)>;
  /// Stores the bytes of such a range, or finds them stored, and appends their place.
  using Placer = std::function<void(Range, std::vector<schema::Extent>&)>;
  /// Makes the note for one piece of some contents. `covered` adjoins that of the piece before,
  /// and the pieces together cover all addresses.
  using MakeNote = std::function<void(Builder&, flatbuffers::Offset<fb::Contents>, Range covered)>;

  /// Stands between the hooks and the trace, to keep some of what they send out of it.
  class Filter {
   public:
    virtual CallId send(Message message, Bytes body) = 0;
    /// Whether what this thread sends now is kept out. Its payloads then go to withhold().
    virtual bool withholds() const = 0;
    virtual void withhold(Bytes payload) = 0;

   protected:
    ~Filter() = default;
  };

  explicit Journal(const Descriptor& ring);

  const Settings& settings() const { return ring_.settings(); }
  /// Whether the collector takes no more: the trace is full, cannot be written, or lost its writer.
  bool is_closed() const { return is_closed_.load(std::memory_order_relaxed); }
  /// Ends the trace while the process goes on. The cause is a clause.
  void close(std::string_view cause);
  void note_exit();
  /// Tells the collector, if this process has one, that an exec begins or has failed. Safe after
  /// vfork.
  static void note_exec(bool begins);

  /// A slot for one thread's calls, by its number from 1, or zero if there is none.
  std::uint16_t take_slot();
  void give_back(std::uint16_t slot);
  /// Shows a call's entry in a slot in place of sending it, if that can be done. The message that
  /// places the call must then name the slot, and hold the entry and the record.
  bool show(std::uint16_t slot, std::uint32_t thread, std::uint64_t entry, Bytes record) {
    return slot != 0 && !is_closed() &&
           ring_.slots()[slot - 1].show({entry, ring_.position(), thread}, record);
  }

  /// Returns the call's number if the message places one.
  CallId send(Message message, Bytes body) {
    return filter_ != nullptr ? filter_->send(message, body) : send_unfiltered(message, body);
  }
  CallId send_unfiltered(Message message, Bytes body);
  /// Before any other thread uses the journal.
  void set_filter(Filter& filter) { filter_ = &filter; }
  bool withholds() const { return filter_ != nullptr && filter_->withholds(); }
  void store(Bytes bytes, std::vector<schema::Extent>& extents) override;

  template <typename Body>
  void note(Builder& builder, flatbuffers::Offset<Body> body) {
    send({.flags = Message::note}, trace::finish_note(builder, body));
  }
  /// Stores memory in pieces small enough for a note each. There is always at least one.
  void contents(const Ranges& ranges, const Source& source, const MakeNote& make);
  void placed_contents(const Ranges& ranges, const Placer& place, const MakeNote& make);

  /// Also tells the user, the first few times.
  void problem(fb::Severity severity, CallId call, const std::string& reason,
               std::uint64_t bytes = 0);

 private:
  void note_closing();

  Filter* filter_ = nullptr;
  SpinLock ring_lock_;
  RingWriter ring_;
  std::uint64_t calls_ = 0;
  std::vector<std::uint16_t> free_slots_;
  std::atomic<bool> is_closed_ = false;
  std::mutex payload_mutex_;
  trace::PayloadStore payloads_;
  std::array<std::atomic<int>, 3> problems_{};
};

flatbuffers::Offset<flatbuffers::Vector<const fb::Run*>> write_runs(Builder& builder,
                                                                    const Ranges& ranges);

/// A Source for this process's own memory.
inline Bytes own_memory(Range range) {
  return {pointer_to(range.begin), range.size()};
}

}  // namespace urr::capture
