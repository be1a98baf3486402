// What every memory holds at each point of a trace, as far as its notes tell.
#pragma once

#include <set>

#include "analysis/accesses.hpp"
#include "reproduce/pieces.hpp"
#include "trace/cursor.hpp"

namespace urr::reproduce {

using analysis::Memory;

/// A trace, and the call numbers whose commands have their device outputs in it.
struct Source {
  trace::Reader* reader;
  Range with_outputs;
  /// A call that is marked as failed only so that a replay would stop short of it.
  CallId revived{};

  /// For a trace as it was recorded: all commands, or none.
  static Source of(trace::Reader& reader);
};

bool is_host_visible(const Memory& memory);

/// What a command touches of one memory other than the program's ordinary one.
struct Part {
  const Memory* memory = nullptr;
  /// The buffer, sub-buffer or image that the command names.
  Handle mem = 0;
  Ranges ranges;
  bool writes = false;
};

struct Command {
  CallId call{};
  std::vector<Part> parts;
  bool runs_kernels = false;
  bool may_wait_for_host = false;
  /// It may also touch any USM that a pointer in memory leads to.
  bool follows_pointers = false;
  bool writes_where_it_follows = false;
  /// The recorder gave up waiting for it, or lacks its outputs for another cause.
  bool has_problem = false;
  bool has_completed = false;

  bool writes_device_memory() const;
};

/// Must see each record in order, and throws Damaged. A command's effects show only from the next
/// record on, so that its inputs can be read.
class State {
 public:
  explicit State(const Source& source);

  /// Null unless the call puts a command on a queue.
  const Command* add(const trace::Call& call);
  /// What a note said of a memory's contents. `address` turns its offsets into the note's terms.
  struct Update {
    const Memory* memory = nullptr;
    Ranges ranges;
    std::uint64_t address = 0;
  };
  Update add(const fb::Note& note, Bytes buffer);
  /// The memory that such a note is about, with no ranges.
  Update subject_of(const fb::Note& note);

  /// Of the latest call.
  std::span<const analysis::Operation> operations() const { return operations_; }
  const std::vector<schema::OwnedRecord>& inputs() const { return inputs_; }
  /// What those Input notes hold, by address.
  Pieces input_contents() const;
  /// The downloads that those notes refer to.
  std::vector<CallId> awaited_downloads() const;
  /// The buffer or image that it made, or null.
  const Memory* made() const { return made_; }

  analysis::Accesses& accesses() { return accesses_; }
  /// A command that is in flight, or whose notes may still follow; else null.
  const Command* find(CallId call) const;
  bool has_outputs(const Command& command) const;
  /// The commands in flight whose effect on host-visible memory the notes have yet to tell, and
  /// kernels that may be waiting for another command.
  const std::map<CallId, const Command*>& unsettled() const { return unsettled_; }

  Pieces& contents(const Memory& memory) { return held_[&memory].pieces; }
  std::byte fill() const { return fill_; }
  std::vector<std::byte> read(const Memory& memory, Range range);
  /// The first command whose unrecorded writes may still lie there, or none.
  CallId unknown_since(const Memory& memory, const Ranges& ranges);
  /// Whether `read` gives what is there now.
  bool is_known(const Memory& memory, const Ranges& ranges);
  /// Whether a note has changed it since it was made.
  bool was_written(const Memory& memory) { return held_[&memory].was_written; }

  /// Adds the live allocations that the words at every `step` bytes point into.
  void find_pointers(Bytes bytes, std::size_t step, std::set<const Memory*>& found);
  void find_pointers(const Pieces& pieces, const Ranges& ranges, std::set<const Memory*>& found);

 private:
  struct Held {
    Pieces pieces;
    Ranges unknown;
    CallId unknown_since{};
    bool was_written = false;
  };

  const Command* add_command(CallId call);
  void add_initial_contents(const trace::Call& call);
  void add_unmapped_contents(const trace::Call& call);
  void complete(const fb::Completed& note);
  void apply_latest();
  void forget_writes(const Command& command);
  void forget(const Memory& memory, const Ranges& ranges, CallId since);

  Source source_;
  std::byte fill_;
  bool overlaps_;
  analysis::Accesses accesses_;
  std::span<const analysis::Operation> operations_;
  std::unordered_map<std::uint32_t, std::vector<schema::OwnedRecord>> waiting_inputs_;
  std::vector<schema::OwnedRecord> inputs_;
  const Memory* made_ = nullptr;

  std::map<CallId, Command> commands_;
  std::vector<CallId> just_completed_;
  std::map<CallId, const Command*> unsettled_;
  const Command* latest_ = nullptr;
  std::unordered_map<const Memory*, Held> held_;
  /// The device USM of which some bytes may still be known.
  std::set<const Memory*> partly_known_;
  std::size_t memories_seen_ = 0;
};

/// Calls visit(call) or visit(note, buffer) for each record, to the end or until the first returns
/// false. Throws Damaged if a trace that claims to be whole is not.
template <typename Visitor>
void for_each_record(const Source& source, const std::function<void()>& step, Visitor& visitor) {
  trace::Reader& reader = *source.reader;
  trace::Cursor cursor(reader);
  while (cursor.next()) {
    step();
    if (cursor.call() == nullptr) {
      visitor.visit(*cursor.note(), cursor.buffer());
      continue;
    }
    trace::Call call = *cursor.call();
    if (call.id == source.revived) call.stamp.result = ur::result::success;
    if (!visitor.visit(call)) return;
  }
  if (!cursor.damage().empty() && reader.is_complete()) throw trace::Damaged("{}", cursor.damage());
}

}  // namespace urr::reproduce
