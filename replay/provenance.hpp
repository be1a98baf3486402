// Where compared bytes came from, and so what type they have.
#pragma once

#include "analysis/accesses.hpp"
#include "replay/history.hpp"
#include "trace/cursor.hpp"

namespace urr::replay {

/// Memory as the recorded process named it: an address, or an offset into a buffer or an image.
struct Location {
  Handle mem = 0;
  Address address = 0;
};

/// Whether a copy moves all of its bytes by the same distance.
inline bool have_same_layout(const schema::Box& from, const schema::Box& to) {
  return (to.height <= 1 || from.row_pitch == to.row_pitch) &&
         (to.depth <= 1 || from.slice_pitch == to.slice_pitch);
}

/// The whole memories, but for ordinary ones, that a kernel may write through pointers in memory.
std::vector<const analysis::Memory*> written_indirectly(analysis::Accesses& accesses,
                                                        const analysis::Operation& operation);

/// Reads the trace a second time, as far as replay has come, but only when it is asked: a replay
/// that agrees pays nothing for it.
class Provenance {
 public:
  /// With `checks_every_command`, device memory is compared and mended after each command.
  Provenance(trace::Reader& reader, Board& board, bool checks_every_command);

  struct Findings {
    /// Ranges and layouts count from the first byte asked about.
    std::vector<Histories::Stretch> stretches;
    /// For a download, the memory that it read. Null if unknown.
    const analysis::Memory* memory = nullptr;
    /// Where the first byte lies in it, if the bytes are laid out as there.
    std::optional<std::uint64_t> offset;
    /// The command's argument that points there.
    std::optional<std::uint32_t> argument;
    /// Of a download in rows.
    std::uint64_t pitch = 0;
  };
  /// For bytes that a command left, after the trace's first `records`. Throws Damaged.
  Findings find(std::uint64_t records, CallId command, Location location, std::uint64_t size);
  /// The bytes in a row of the memory, or zero if nothing shows that it has rows.
  std::uint64_t pitch_of(const analysis::Memory& memory);

 private:
  struct State {
    Histories histories;
    /// Its latest launch, and the first of that one's arguments that may write there.
    CallId launch{};
    std::uint32_t argument = 0;
    /// If a launch in two dimensions had one work-item for each element.
    std::uint64_t launch_pitch = 0;
  };
  struct Download {
    const analysis::Memory* source;
    schema::Box from;
    schema::Box to;
  };

  void follow(const trace::Call& call);
  void follow(const fb::Note& note);
  void follow_kernel(CallId call, const analysis::Operation& operation);
  void follow_transfer(const trace::Call& call, const analysis::Operation& operation);
  Layout written_layout(const analysis::Operation& operation, const spirv::Elements* elements);
  void note_launch(CallId call, const analysis::Launch& launch, const analysis::Access& access,
                   const Layout& layout);
  /// The memory, and the location's offset in it.
  std::pair<const analysis::Memory*, std::uint64_t> locate(Location location);
  void forget(Handle mem, const flatbuffers::Vector<const fb::Run*>* runs);
  State& state_of(const analysis::Memory& memory) { return states_[memory.index]; }

  trace::Reader* reader_;
  Board* board_;
  bool checks_every_command_;
  trace::Cursor cursor_;
  std::uint64_t records_ = 0;
  analysis::Accesses accesses_;
  std::unordered_map<std::string_view, std::uint32_t> kernel_numbers_;
  std::unordered_map<std::uint32_t, State> states_;
  std::map<CallId, Download> downloads_;
  std::vector<CallId> just_completed_;
  std::vector<const analysis::Memory*> just_written_;
  /// By the call that made the memory.
  std::optional<std::map<CallId, std::uint64_t>> copy_pitches_;
};

}  // namespace urr::replay
