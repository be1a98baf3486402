#pragma once

#include "replay/board.hpp"

namespace urr::replay {

/// Loads the backend into this process, runs the trace on one thread, and writes all that it finds
/// on the board. It leaves the backend's objects alive: the process must exit afterwards.
void execute(trace::Reader& reader, const Options& options, Board& board);

}  // namespace urr::replay
