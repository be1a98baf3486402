// Finds the outputs that vary from one replay of a trace to the next.
#pragma once

#include <map>
#include <set>

#include "replay/board.hpp"

namespace urr::replay {

/// Orders runs of one trace. Of several, the worst is the one reported.
struct Badness {
  bool is_wrong = false;
  bool has_stopped = false;
  /// Bytes differ for a cause that excuses them, or nothing was compared.
  bool is_in_doubt = false;
  bool is_inexact = false;

  auto operator<=>(const Badness&) const = default;
};

class Repeats {
 public:
  void add(const SharedBoard& run);
  std::uint64_t runs() const { return runs_; }
  /// The first few.
  std::vector<Variation> variations() const;

  /// Whether a run's wrong bytes all come after atomics, on the device that gave the expected
  /// ones, so that more runs might show them to be unstable.
  static bool may_be_unstable(const Board& run);
  /// The wrong bytes of a run that are not known to be unstable.
  std::uint64_t stable_wrong_bytes(const Board& run) const;
  /// Makes a run's unstable bytes count as unchecked.
  void excuse(Board& run) const;

 private:
  struct Output {
    Variation variation;
    std::set<std::uint64_t> digests;
    std::uint64_t differing_runs = 0;
    std::set<std::uint64_t> wrong_digests;
    bool may_be_unstable = true;
  };
  std::uint64_t results_of(const Output& output) const;
  bool is_unstable(const Board::Mismatch& mismatch) const;
  bool is_unstable(const Output& output) const;

  std::map<std::pair<CallId, std::string>, Output> outputs_;
  std::uint64_t runs_ = 0;
  std::uint64_t whole_runs_ = 0;
};

}  // namespace urr::replay
