// How the bytes of a memory came to be, since they were last known to be right.
#pragma once

#include <map>

#include "replay/board.hpp"
#include "support/elements.hpp"

namespace urr::replay {

/// The history of one stretch of memory.
struct History {
  /// What kernels have written there, counted from the memory's start. Empty if none has.
  Layout layout;
  /// The latest of the commands that wrote there, or wrote what those read; oldest first.
  std::vector<Board::Candidate> suspects;
  bool has_older_suspects = false;
  /// Whether a kernel with such operations is among its causes.
  bool after_atomics = false;
  bool after_float_atomics = false;

  /// Adds all but the layout. Unless `directly`, the other's writers count as only leading here.
  void add_causes(const History& other, bool directly);
  /// The other's memory starts `offset` bytes into this one's.
  void add(const History& other, std::int64_t offset = 0);
};

/// Stretches that do not overlap. Bytes outside all of them hold what the host gave.
class Histories {
 public:
  struct Stretch {
    Range range;
    History history;
  };

  /// Those that meet the range, cut to it.
  std::vector<Stretch> within(Range range) const;
  /// All of those in one.
  History merged(Range range) const;
  void erase(Range range);
  /// Calls change(history) for each part of the range, after filling its gaps with empty ones.
  void update(Range range, const std::function<void(History&)>& change);
  /// Joins all stretches if they are many, which loses detail but bounds the cost of a launch.
  void simplify();

 private:
  void split_at(std::uint64_t offset);

  /// By their end.
  std::map<std::uint64_t, Stretch> stretches_;
};

}  // namespace urr::replay
