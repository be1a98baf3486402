#include "replay/board.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace urr::replay {
namespace {

Board::Note make_note(CallId call, std::uint64_t bytes, std::string_view text) {
  Board::Note note{call, bytes};
  note.text.set(text);
  return note;
}

Remark remark_of(const Board::Note& note) {
  return {note.call, note.text.str(), note.bytes};
}

}  // namespace

void Board::add_unchecked(CallId call, std::uint64_t bytes, std::string_view reason) {
  unchecked_bytes += bytes;
  unchecked.add(make_note(call, bytes, reason));
}

void Board::add_caveat(CallId call, std::string_view text) {
  const auto is_same = [&](const Note& note) { return note.text.str() == text; };
  if (std::ranges::none_of(caveats.all(), is_same)) caveats.add(make_note(call, 0, text));
}

SharedBoard::SharedBoard(const trace::Summary& summary)
    : summary_(&summary),
      memory_(Mapping::shared(sizeof(Board) + summary.kernels.size() * sizeof(Board::Time))) {
  new (memory_.data()) Board;
}

Suspect SharedBoard::suspect(CommandName command) const {
  const auto& kernels = summary_->kernels;
  return {command.call,
          command.kernel < kernels.size() ? demangle(kernels[command.kernel].name) : ""};
}

Report SharedBoard::report() const {
  Board& board = **this;
  Report report{
      .adapter = board.adapter.str(),
      .device = board.device.str(),
      .driver = board.driver.str(),
      .calls_replayed = board.calls_replayed,
      .failed_calls = board.failed_calls,
      .checked_bytes = board.checked_bytes,
      .unchecked_bytes = board.unchecked_bytes,
      .differing_bytes = board.differing_bytes,
      .relocations = board.relocations,
      .stop = board.stop,
      .stop_reason = remark_of(board.stop_reason),
      .transfers = {"copies and fills", board.transfers.runs, board.transfers.nanoseconds},
      .graphs = {"command buffers", board.graphs.runs, board.graphs.nanoseconds}};
  for (const Board::Mismatch& found : board.differences.all()) {
    report.differences.push_back({suspect(found.command), found.made_them, found.memory.str(),
                                  found.offset, found.bytes, found.expected.str(),
                                  found.actual.str()});
  }
  std::ranges::transform(board.unchecked.all(), std::back_inserter(report.unchecked), remark_of);
  std::ranges::transform(board.caveats.all(), std::back_inserter(report.caveats), remark_of);
  for (std::size_t index = 0; index < summary_->kernels.size(); ++index) {
    const Board::Time& time = board.kernel_times()[index];
    if (time.runs == 0) continue;
    report.kernels.push_back(
        {demangle(summary_->kernels[index].name), time.runs, time.nanoseconds});
  }
  std::ranges::stable_sort(report.kernels, std::greater(), &DeviceTime::nanoseconds);
  return report;
}

}  // namespace urr::replay
