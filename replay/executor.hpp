#pragma once

#include "replay/board.hpp"

namespace urr::replay {

/// The ends of a pipe between two replays that run in step. At most one is open.
struct Peers {
  /// Takes this replay's results.
  Descriptor follower;
  /// Gives the results to expect.
  Descriptor reference;
};

/// Replays in this process, which should end afterwards. Everything, even a failure, is reported
/// on the board. The result owns memory on which commands may still be running.
[[nodiscard]] std::shared_ptr<void> execute(trace::Reader& reader, const Options& options,
                                            Board& board, Peers peers);

}  // namespace urr::replay
