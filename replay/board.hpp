#pragma once

#include <array>
#include <atomic>
#include <cstring>

#include "replay/replay.hpp"

namespace urr::replay {

/// A launch names its kernel by its place in the trace's summary.
struct CommandName {
  CallId call{};
  std::uint32_t kernel = no_kernel;
};

/// A list in memory that a forked child shares. It takes room only as it grows.
template <typename Entry>
struct SharedList {
  Entry* entries = nullptr;
  std::size_t capacity = 0;
  std::size_t size = 0;

  /// Null if it is full.
  Entry* add(const Entry& entry) {
    return size < capacity ? new (entries + size++) Entry(entry) : nullptr;
  }
  std::span<Entry> all() const { return {entries, std::min(size, capacity)}; }
};

/// What the replaying child tells its parent. It and its lists lie in shared memory, so everything
/// written before a crash or a hang can still be read.
struct Board {
  static constexpr std::size_t max_listed = 16;
  static constexpr std::ptrdiff_t max_suspects = 32;

  /// Longer text is cut.
  template <std::size_t Size>
  struct Text {
    std::array<char, Size> letters{};

    void set(std::string_view text) { letters.at(text.copy(letters.data(), Size - 1)) = '\0'; }
    std::string str() const { return {letters.data(), strnlen(letters.data(), Size)}; }
  };

  /// Keeps the first entries, and drops the rest.
  template <typename Entry, std::size_t Size = max_listed>
  struct List {
    std::array<Entry, Size> entries{};
    std::size_t size = 0;

    void add(const Entry& entry) {
      if (size < entries.size()) entries.at(size++) = entry;
    }
    std::span<const Entry> all() const { return {entries.data(), std::min(size, entries.size())}; }
  };

  struct Note {
    CallId call{};
    std::uint64_t bytes = 0;
    Text<4096> text;
  };
  struct Candidate {
    CommandName command;
    bool wrote_there = false;
  };
  /// What one command left in one memory, where that is not as expected. If all of it is within
  /// the tolerance, `bytes` is zero.
  struct Mismatch {
    CommandName command;
    bool made_them = false;
    bool after_atomics = false;
    Text<160> memory;
    /// Of the differing bytes and their places, to tell one run's result from another's.
    std::uint64_t digest = 0;
    /// Of the wrong elements after atomics alone, and blind to their rounding.
    std::uint64_t wrong_digest = 0;
    std::uint64_t bytes = 0;
    std::uint64_t elements = 0;
    Position first;
    Text<20> expected;
    Text<20> actual;
    Text<32> expected_value;
    Text<32> actual_value;
    List<Candidate, max_suspects> suspects;
    bool has_older_suspects = false;
    /// Its place in `windows`.
    std::optional<std::size_t> window;
  };
  struct Window {
    std::uint64_t offset;
    std::uint64_t size;
    std::array<std::byte, 4 << 20> expected;
    std::array<std::byte, 4 << 20> actual;
  };
  struct Nan {
    CommandName command;
    bool made_it = false;
    Text<160> memory;
    Position position;
    bool is_expected = false;
    CallId supplied_by{};
  };
  struct Time {
    std::uint64_t runs = 0;
    std::uint64_t nanoseconds = 0;
  };

  /// For the watchdog: any step is progress, and some steps may take longer than others.
  std::atomic<std::uint64_t> steps = 0;
  std::atomic<bool> is_compiling = false;
  std::atomic<bool> waits_for_peer = false;
  std::atomic<std::uint64_t> recorded_nanoseconds = 0;
  void step() { steps.store(steps.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }

  /// The call being issued, and the command being waited for, if any.
  CommandName issuing;
  schema::Function function{};
  CommandName awaited;
  /// Then a wait for one command may have been held up by a later one.
  bool waits_for_queues = false;

  bool has_ended = false;
  std::optional<Verdict> stop;
  Note stop_reason;
  /// Only the first reason counts.
  void stop_at(CallId call, Verdict verdict, std::string_view reason);
  /// The results could not be saved, for the reason in `stop_reason`.
  bool failed_to_save = false;
  /// The replay that ran in step with this one ended first.
  bool lost_reference = false;
  /// The mismatches are the reference's with the recording, since this replay agreed with it.
  bool both_differ = false;

  Text<512> adapter;
  Text<512> device;
  Text<512> driver;
  Text<128> runtime;
  Text<512> reference;
  /// Whether the device and its driver are those that gave the expected results.
  bool is_reference_device = false;
  Text<128> tolerance_because;

  std::uint64_t calls_replayed = 0;
  std::uint64_t failed_calls = 0;
  std::uint64_t checked_bytes = 0;
  std::uint64_t unchecked_bytes = 0;
  std::uint64_t differing_bytes = 0;
  std::uint64_t relocations = 0;
  /// Bytes differed, and neither the device nor the program is known to be the cause.
  bool has_unexplained_difference = false;
  std::array<Closeness, element_type_count> closeness;
  std::optional<Nan> first_nan;
  List<Note> unchecked;
  List<Note> caveats;
  List<Note> assumptions;
  SharedList<Mismatch> mismatches;
  SharedList<Window> windows;

  /// One for each kernel of the summary.
  SharedList<Time> kernel_times;
  Time transfers;
  Time graphs;
  SharedList<CommandTimes> commands;
  std::uint64_t started = 0;
  std::uint64_t compile_nanoseconds = 0;
  std::uint64_t submit_nanoseconds = 0;
  std::uint64_t wall_nanoseconds = 0;

  void add_unchecked(CallId call, std::uint64_t bytes, std::string_view reason);
  /// A text that is there already is not added again.
  void add_caveat(CallId call, std::string_view text);
  void add_assumption(CallId call, std::string_view text);
};

/// A board in memory that a forked child shares.
class SharedBoard {
 public:
  SharedBoard(const trace::Summary& summary, const Options& options);
  Board& operator*() const { return *board_; }
  Board* operator->() const { return board_; }

  Suspect suspect(CommandName command) const;
  /// Everything but the verdict, the culprit and the suspects.
  Report report() const;

 private:
  template <typename Entry>
  SharedList<Entry> share(std::size_t capacity);

  const trace::Summary* summary_;
  std::vector<std::shared_ptr<void>> mappings_;
  Board* board_;
};

}  // namespace urr::replay
