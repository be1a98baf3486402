#pragma once

#include <array>
#include <atomic>
#include <cstring>

#include "replay/replay.hpp"

namespace urr::replay {

inline constexpr std::uint32_t no_kernel = 0xffffffff;

/// A launch names its kernel by its place in the trace's summary.
struct CommandName {
  CallId call{};
  std::uint32_t kernel = no_kernel;
};

/// What the replaying child tells its parent. It lies in shared memory and holds no pointers, so
/// everything written before a crash or a hang can still be read.
struct Board {
  /// Longer text is cut.
  template <std::size_t Size>
  struct Text {
    std::array<char, Size> letters{};

    void set(std::string_view text) { letters.at(text.copy(letters.data(), Size - 1)) = '\0'; }
    std::string str() const { return {letters.data(), strnlen(letters.data(), Size)}; }
  };

  /// Keeps the first entries, and drops the rest.
  template <typename Entry>
  struct List {
    std::array<Entry, 16> entries{};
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
  struct Mismatch {
    CommandName command;
    bool made_them = false;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    Text<160> memory;
    Text<20> expected;
    Text<20> actual;
  };
  struct Time {
    std::uint64_t runs = 0;
    std::uint64_t nanoseconds = 0;
  };

  /// For the watchdog: any step is progress, and some steps may take longer than others.
  std::atomic<std::uint64_t> steps = 0;
  std::atomic<bool> is_compiling = false;
  std::atomic<std::uint64_t> recorded_nanoseconds = 0;
  void step() { steps.store(steps.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }

  /// The call being issued, and the command being waited for, if any.
  CommandName issuing;
  schema::Function function{};
  CommandName awaited;

  bool has_ended = false;
  std::optional<Verdict> stop;
  Note stop_reason;

  Text<512> adapter;
  Text<512> device;
  Text<512> driver;
  std::uint64_t calls_replayed = 0;
  std::uint64_t failed_calls = 0;
  std::uint64_t checked_bytes = 0;
  std::uint64_t unchecked_bytes = 0;
  std::uint64_t differing_bytes = 0;
  std::uint64_t relocations = 0;
  /// Bytes differed, and neither the device nor the program is known to be the cause.
  bool has_unexplained_difference = false;
  List<Mismatch> differences;
  List<Note> unchecked;
  List<Note> caveats;
  Time transfers;
  Time graphs;

  void add_unchecked(CallId call, std::uint64_t bytes, std::string_view reason);
  /// A text that is there already is not added again.
  void add_caveat(CallId call, std::string_view text);

  /// One for each kernel of the summary; they follow the board in memory.
  Time* kernel_times() { return reinterpret_cast<Time*>(this + 1); }
};

/// A board in memory that a forked child shares.
class SharedBoard {
 public:
  explicit SharedBoard(const trace::Summary& summary);
  Board& operator*() const { return *reinterpret_cast<Board*>(memory_.data()); }
  Board* operator->() const { return &**this; }

  Suspect suspect(CommandName command) const;
  /// Everything but the verdict and the culprit.
  Report report() const;

 private:
  const trace::Summary* summary_;
  Mapping memory_;
};

}  // namespace urr::replay
