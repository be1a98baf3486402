#include "capture/layer/journal.hpp"

#include <unistd.h>

#include <climits>

#include "support/fast_paths.hpp"
#include "support/format.hpp"

namespace urr::capture {
namespace {

constexpr std::uint64_t piece_bytes = 16 << 20;
constexpr std::size_t piece_runs = 1 << 16;

/// A forked child inherits these, so they hold only where the process's id is the same.
std::atomic<Journal*> own_journal = nullptr;
pid_t own_process = 0;

}  // namespace

Journal::Journal(const Descriptor& ring)
    : ring_(ring), payloads_([this](Bytes bytes) { send({.flags = Message::data}, bytes); }) {
  own_process = getpid();
  own_journal = this;
  const std::size_t slots = takes_fast_path(FastPath::calls) ? ring_.slots().size() : 0;
  for (std::size_t slot = slots; slot != 0; --slot) free_slots_.push_back(slot);
}

std::uint16_t Journal::take_slot() {
  const std::lock_guard lock(ring_lock_);
  if (free_slots_.empty() || filter_ != nullptr) return 0;
  const std::uint16_t slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void Journal::give_back(std::uint16_t slot) {
  if (slot == 0) return;
  // A thread may be cancelled in the middle of a call.
  ring_.slots()[slot - 1].clear();
  const std::lock_guard lock(ring_lock_);
  free_slots_.push_back(slot);
}

void Journal::close(std::string_view cause) {
  send_unfiltered({.flags = Message::last}, std::as_bytes(std::span(cause)));
  is_closed_ = true;
}

void Journal::note_exit() {
  ring_.say(Farewell::exit);
  if (ring_.reader_has_died()) note_closing();
}

void Journal::note_exec(bool begins) {
  if (Journal* journal = own_journal; journal != nullptr && getpid() == own_process) {
    journal->ring_.say(begins ? Farewell::exec : Farewell::none);
  }
}

void Journal::note_closing() {
  // A collector that lives gives the cause itself.
  if (is_closed_.exchange(true) || !ring_.reader_has_died()) return;
  tell(
      format("\"urr record\" was killed, so process {} goes on unrecorded; what was written of its "
             "trace can be read",
             getpid()));
}

CallId Journal::send_unfiltered(Message message, Bytes body) {
  message.size = body.size();
  const std::lock_guard lock(ring_lock_);
  if (!ring_.write(message, body)) {
    note_closing();
  } else if (message.slot != 0) {
    ring_.slots()[message.slot - 1].clear();
  }
  return (message.flags & Message::placed) != 0 ? CallId{++calls_} : CallId::none;
}

void Journal::store(Bytes bytes, std::vector<schema::Extent>& extents) {
  if (is_closed()) return;
  if (withholds()) return filter_->withhold(bytes);
  const std::lock_guard lock(payload_mutex_);
  payloads_.store(bytes, extents);
}

flatbuffers::Offset<flatbuffers::Vector<const fb::Run*>> write_runs(Builder& builder,
                                                                    const Ranges& ranges) {
  std::vector<fb::Run> runs;
  for (const Range range : ranges) runs.emplace_back(range.begin, range.size());
  return builder.CreateVectorOfStructs(runs);
}

void Journal::contents(const Ranges& ranges, const Source& source, const MakeNote& make) {
  placed_contents(ranges, [&](Range run, auto& extents) { store(source(run), extents); }, make);
}

void Journal::placed_contents(const Ranges& ranges, const Placer& place, const MakeNote& make) {
  auto next = ranges.begin();
  Address covered = 0;
  do {
    Ranges piece;
    std::vector<schema::Extent> extents;
    std::uint64_t room = piece_bytes;
    for (std::size_t runs = 0; next != ranges.end() && room != 0 && runs < piece_runs; ++runs) {
      Range run{std::max(next->begin, covered), next->end};
      if (run.size() <= room) {
        ++next;
      } else if (piece.empty()) {
        run.end = run.begin + room;
      } else {
        break;  // A long run starts a piece, so that its chunks are the same each time.
      }
      place(run, extents);
      piece.append(run);
      room -= run.size();
    }
    const Address end = next == ranges.end() ? ~Address{0} : piece.hull().end;
    Builder builder;
    const auto runs = write_runs(builder, piece);
    const auto data = builder.CreateVectorOfStructs(
        reinterpret_cast<const fb::Extent*>(extents.data()), extents.size());
    make(builder, fb::CreateContents(builder, runs, data), {covered, end});
    covered = end;
  } while (next != ranges.end());
}

void Journal::problem(fb::Severity severity, CallId call, const std::string& reason,
                      std::uint64_t bytes) {
  if (is_closed()) return;
  const int earlier = withholds() ? INT_MAX : problems_.at(static_cast<int>(severity))++;
  if (severity == fb::Severity::unreplayable && earlier == 0) {
    tell(format("the trace is not replayable from call {} on: {}", call, reason));
  } else if (severity == fb::Severity::unchecked && earlier < 3) {
    tell(format("warning: call {}: {}", call, reason));
  }
  Builder builder;
  note(builder, fb::CreateProblemDirect(builder, severity, number(call), reason.c_str(), bytes));
}

}  // namespace urr::capture
