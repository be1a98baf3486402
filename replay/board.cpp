#include "replay/board.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "support/text.hpp"

namespace urr::replay {
namespace {

constexpr std::size_t max_mismatches = 1 << 16;

Board::Note make_note(CallId call, std::uint64_t bytes, std::string_view text) {
  Board::Note note{call, bytes};
  note.text.set(text);
  return note;
}

void add_once(Board::List<Board::Note>& notes, CallId call, std::string_view text) {
  const auto is_same = [&](const Board::Note& note) { return note.text.str() == text; };
  if (std::ranges::none_of(notes.all(), is_same)) notes.add(make_note(call, 0, text));
}

Remark remark_of(const Board::Note& note) {
  return {note.call, note.text.str(), note.bytes};
}

std::vector<Remark> remarks_of(const Board::List<Board::Note>& notes) {
  std::vector<Remark> remarks;
  std::ranges::transform(notes.all(), std::back_inserter(remarks), remark_of);
  return remarks;
}

Difference difference_of(const SharedBoard& board, const Board::Mismatch& found) {
  Difference difference{.command = board.suspect(found.command),
                        .made_them = found.made_them,
                        .memory = found.memory.str(),
                        .first = found.first,
                        .bytes = found.bytes,
                        .elements = found.elements,
                        .expected = found.expected.str(),
                        .actual = found.actual.str(),
                        .expected_value = found.expected_value.str(),
                        .actual_value = found.actual_value.str(),
                        .after_atomics = found.after_atomics};
  if (found.window) {
    const Board::Window& window = board->windows.all()[*found.window];
    difference.window_offset = window.offset;
    difference.expected_window.assign(window.expected.data(), window.expected.data() + window.size);
    difference.actual_window.assign(window.actual.data(), window.actual.data() + window.size);
  }
  return difference;
}

}  // namespace

void Board::stop_at(CallId call, Verdict verdict, std::string_view reason) {
  if (stop) return;
  stop = verdict;
  stop_reason.call = call;
  stop_reason.text.set(reason);
}

void Board::add_unchecked(CallId call, std::uint64_t bytes, std::string_view reason) {
  unchecked_bytes += bytes;
  unchecked.add(make_note(call, bytes, reason));
}

void Board::add_caveat(CallId call, std::string_view text) {
  add_once(caveats, call, text);
}

void Board::add_assumption(CallId call, std::string_view text) {
  add_once(assumptions, call, text);
}

template <typename Entry>
SharedList<Entry> SharedBoard::share(std::size_t capacity) {
  if (capacity == 0) return {};
  const std::size_t size = std::min<std::size_t>(capacity, 1ULL << 36) * sizeof(Entry);
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw Unsupported("cannot map {}: {}", byte_count(size), last_error());
  mappings_.emplace_back(data, [size](void* start) { munmap(start, size); });
  return {static_cast<Entry*>(data), size / sizeof(Entry)};
}

SharedBoard::SharedBoard(const trace::Summary& summary, const Options& options)
    : summary_(&summary), board_(new (share<Board>(1).entries) Board) {
  board_->mismatches = share<Board::Mismatch>(max_mismatches);
  board_->windows = share<Board::Window>(options.keeps_differences ? Board::max_listed : 0);
  board_->commands = share<CommandTimes>(options.keeps_commands ? summary.calls() : 0);
  board_->kernel_times = share<Board::Time>(summary.kernels.size());
  board_->kernel_times.size = summary.kernels.size();
}

Suspect SharedBoard::suspect(CommandName command) const {
  const auto& kernels = summary_->kernels;
  if (command.kernel >= kernels.size()) return {command.call};
  return {command.call, demangle(kernels[command.kernel].name), kernels[command.kernel].source};
}

Report SharedBoard::report() const {
  const Board& board = **this;
  Report report{
      .adapter = board.adapter.str(),
      .device = board.device.str(),
      .driver = board.device.str().empty()
                    ? ""
                    : format("{}, {}", board.driver.str(), board.runtime.str()),
      .driver_version = board.driver.str(),
      .runtime = board.runtime.str(),
      .reference = board.reference.str(),

      .calls_replayed = board.calls_replayed,
      .failed_calls = board.failed_calls,
      .checked_bytes = board.checked_bytes,
      .unchecked_bytes = board.unchecked_bytes,
      .differing_bytes = board.differing_bytes,
      .relocations = board.relocations,
      .unchecked = remarks_of(board.unchecked),
      .caveats = remarks_of(board.caveats),
      .assumptions = remarks_of(board.assumptions),
      .tolerance_because = board.tolerance_because.str(),
      .stop = board.stop,
      .stop_reason = remark_of(board.stop_reason),
      .transfers = {"copies and fills", board.transfers.runs, board.transfers.nanoseconds},
      .graphs = {"command buffers", board.graphs.runs, board.graphs.nanoseconds},
      .commands = {board.commands.all().begin(), board.commands.all().end()},
      .compile_nanoseconds = board.compile_nanoseconds,
      .submit_nanoseconds = board.submit_nanoseconds,
      .wall_nanoseconds = board.wall_nanoseconds};
  std::ranges::sort(report.commands, {}, &CommandTimes::call);
  for (const Board::Mismatch& found : board.mismatches.all()) {
    if (found.bytes == 0) continue;
    if (report.differences.size() < Board::max_listed) {
      report.differences.push_back(difference_of(*this, found));
    }
    const auto command =
        std::ranges::lower_bound(report.commands, found.command.call, {}, &CommandTimes::call);
    if (command != report.commands.end() && command->call == found.command.call) {
      command->differs = true;
    }
  }
  std::ranges::copy_if(board.closeness, std::back_inserter(report.closeness),
                       [](const Closeness& type) { return type.elements != 0; });
  if (const auto& nan = board.first_nan) {
    report.first_nan = {suspect(nan->command), nan->made_it,     nan->memory.str(),
                        nan->position,         nan->is_expected, nan->supplied_by};
  }
  for (std::size_t index = 0; index < summary_->kernels.size(); ++index) {
    const Board::Time& time = board.kernel_times.all()[index];
    if (time.runs == 0) continue;
    report.kernels.push_back(
        {demangle(summary_->kernels[index].name), time.runs, time.nanoseconds});
  }
  std::ranges::stable_sort(report.kernels, std::greater(), &DeviceTime::nanoseconds);
  return report;
}

}  // namespace urr::replay
