// A whole trace in memory, without its arguments: about 22 bytes a call, and 66 more for a command.
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "analysis/timeline/rows.hpp"
#include "schema/names.hpp"
#include "support/ranges.hpp"

namespace urr::trace {
class Reader;
}

namespace urr::timeline {

/// What spans are called: a UR function, a kernel, or a sort of transfer.
struct Name {
  std::string full;
  /// Without parameter lists and wrappers, to fit on a span.
  std::string brief;
  Kind kind = Kind::other;
  bool is_kernel = false;
  /// For a kernel: "file:line", or empty.
  std::string source;
};
std::string brief_name(std::string_view demangled);
std::string_view name_of(Kind kind);

/// A thread or a queue. Spans that overlap lie in different rows.
struct Lane {
  std::string title;
  std::vector<Row> rows;
  /// Whether the last row holds commands that have no device times. Each reaches from its
  /// submission until it was known to have finished, or until the next one's submission.
  bool has_untimed_row = false;

  std::size_t timed_rows() const { return rows.size() - (has_untimed_row ? 1 : 0); }
};

enum class Outcome : std::uint8_t { succeeded, failed, never_returned };

/// What many calls have in common.
struct Label {
  /// An index into Timeline::threads.
  std::uint32_t thread = 0;
  /// The number of the kernel object that the call names, or zero.
  std::uint32_t kernel = 0;
  /// The index of the kernel argument that it sets, plus one; or zero.
  std::uint32_t argument = 0;
  schema::Function function{};
  Outcome outcome{};
  Kind kind{};

  bool operator==(const Label&) const = default;
};

/// The program's calls. An item is a call's number.
class Calls final : public SpanSource {
 public:
  struct Entry {
    Time begin;
    /// With its top bit set, an index into long_lengths.
    std::uint32_t length;
    std::uint32_t label;
  };
  static constexpr std::uint32_t long_length = 1U << 31;

  std::size_t size() const { return entries.size(); }
  bool has(CallId call) const { return number(call) - 1 < size(); }
  const Label& label(CallId call) const { return labels[entries[number(call) - 1].label]; }
  Interval time(const Entry& entry) const {
    return {entry.begin,
            entry.begin + (entry.length < long_length ? entry.length
                                                      : long_lengths[entry.length - long_length])};
  }
  Span span(CallId call) const {
    const Entry& entry = entries[number(call) - 1];
    const Label& about = labels[entry.label];
    return {time(entry), entry.begin, call, static_cast<std::uint32_t>(about.function), about.kind};
  }
  void expand(std::span<const std::uint32_t> items, Span* spans) const override;

  std::vector<Entry> entries;
  std::vector<Time> long_lengths;
  std::vector<Label> labels;
};

enum class Timing : std::uint8_t {
  /// The program never learnt that it had finished.
  unfinished,
  untimed,
  /// The device gave its length but no clock reading, so its place is a guess.
  estimated,
  measured,
};

struct Command {
  Time submitted = 0;
  Interval time;
  /// What it copies or fills.
  std::uint64_t bytes = 0;
  std::uint32_t call = 0;
  std::uint32_t name = 0;
  /// Indexes into Timeline::queues and Schedule::lanes, and into that lane's rows.
  std::uint32_t queue = 0;
  std::uint8_t row = 0;
  Kind kind{};
  Timing timing{};
  /// In a recording, urr itself waited for it. In a replay, its output differed.
  bool is_flagged = false;

  bool is_timed() const { return timing >= Timing::estimated; }
};

struct Queue {
  /// As in "queue#2".
  std::uint32_t number = 0;
  /// An index into Timeline::devices.
  std::uint32_t device = 0;
  bool in_order = true;
};

/// When the commands ran, in the recording or in a replay. An item is an index into `commands`.
class Schedule final : public SpanSource {
 public:
  /// Makes a lane for each queue, once all commands are there in the order of their calls.
  void arrange(std::span<const Queue> queues);

  const Command* find(CallId call) const;
  static Span span(const Command& command) {
    return {command.time, command.submitted, CallId{command.call}, command.name, command.kind};
  }
  void expand(std::span<const std::uint32_t> items, Span* spans) const override;

  std::vector<Command> commands;
  std::vector<Lane> lanes;
};

/// The handles of one type. Object number N is the Nth in each list.
struct Births {
  std::vector<Handle> handles;
  std::vector<std::uint32_t> calls;
};

struct Allocation {
  Range range;
  std::uint32_t made_by = 0;
  /// Zero if no call frees it.
  std::uint32_t freed_by = 0;
};

/// Where a note with memory contents stands, and the call that it belongs to.
struct NotePlace {
  std::uint32_t call;
  std::uint32_t batch;
  std::uint32_t record;
};

struct Timeline {
  std::shared_ptr<trace::Reader> reader;
  /// The last part of the trace's path with any rank, and the program's command line.
  std::string title;
  std::string program;
  /// Why the trace ends early, as a clause; or nothing.
  std::string incompleteness;
  /// Time zero on CLOCK_MONOTONIC, and in nanoseconds since 1970.
  std::uint64_t origin = 0;
  std::uint64_t date = 0;
  /// As in fb::Process.
  std::uint64_t boot = 0;
  std::int32_t rank = -1;
  std::uint32_t ranks = 0;
  Interval extent{0, 0};

  /// The first are the UR functions, in the order of their ids.
  std::vector<Name> names;
  Calls calls;
  std::vector<Lane> threads;
  std::vector<std::string> devices;
  std::vector<Queue> queues;
  Schedule schedule;
  /// The bytes in USM allocations, buffers and images.
  Series memory;
  /// Calls that never returned and commands that were never seen to finish, in order.
  std::vector<CallId> unfinished;

  std::array<Births, schema::handle_type_count> births;
  /// For each kernel object's number, its index in `names`.
  std::vector<std::uint32_t> kernel_names;
  std::vector<Allocation> allocations;
  /// In the order of their calls.
  std::vector<NotePlace> contents;

  /// The kernel that a call names, or null.
  const Name* kernel_of(const Label& label) const;
  /// The indexes of the queues that have commands, grouped by device.
  std::vector<std::uint32_t> queue_order() const;
  /// Where nearly all commands lie, if setting up took most of the run; otherwise `extent`.
  Interval busy_part() const;
};

/// Reads a trace on several threads. A damaged one gives all that precedes the damage. Returns null
/// if stopped, and throws Error if the file cannot be opened. Progress runs from 0 to 1.
std::shared_ptr<const Timeline> load_timeline(const std::string& path,
                                              const std::stop_token& stop = {},
                                              const std::function<void(double)>& progress = {});

/// What to add to each one's times to put them on one clock. Processes that ran together on one
/// machine, and the ranks of one job, keep their distance; separate runs line up at their starts.
std::vector<Time> align(std::span<const Timeline* const> timelines);

}  // namespace urr::timeline
