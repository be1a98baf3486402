// Replays in child processes, so that a backend's crash or hang becomes a verdict.
#pragma once

#include "replay/board.hpp"

namespace urr::replay {

/// Runs the trace once, beside a reference if the options name one. A crash or a hang is noted on
/// the board, and so is the reference's failure.
void supervise(trace::Reader& reader, const Options& options, Board& board);

}  // namespace urr::replay
