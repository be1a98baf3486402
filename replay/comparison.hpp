#pragma once

#include "replay/address_map.hpp"
#include "replay/assessment.hpp"
#include "replay/contents.hpp"

namespace urr::replay {

/// Compares bytes exactly, but for pointers, which must point to the same place. What differs goes
/// to the assessment, which knows types and tolerances.
class Comparison {
 public:
  /// The fills are the bytes in new device memory, or -1.
  Comparison(AddressMap& addresses, Assessment& assessment, Board& board, int recorded_fill,
             int replay_fill)
      : addresses_(&addresses),
        assessment_(&assessment),
        board_(&board),
        recorded_fill_(recorded_fill),
        replay_fill_(replay_fill) {}

  /// The offsets that differ within the ranges. The bytes around them serve to recognise pointers.
  Ranges mismatches(const Expected& expected, const std::byte* actual, const Ranges& within);

  /// Counts `compared` bytes as checked, and reports those that are wrong. `written` has the
  /// offsets that the command is known to have changed.
  void judge(const Subject& subject, std::uint64_t compared, const Ranges& wrong,
             const Ranges& written);
  /// From this call on, replay may have other inputs than the program had. Differences then count
  /// as unchecked, and rule out a match.
  void doubt_inputs(CallId call) {
    if (doubted_from_ == CallId::none) doubted_from_ = call;
  }
  /// Compares and judges all of the subject. Returns whether every byte agreed.
  bool check(const Subject& subject);

  /// If set, it is told of all that differs, whether within the tolerance or not.
  std::function<void(const Subject&, const Ranges&)> on_difference;

 private:
  std::uint64_t end_of_pointer(Bytes expected, const std::byte* actual, std::uint64_t offset);
  Ranges never_written(const Subject& subject, const Ranges& wrong) const;

  AddressMap* addresses_;
  Assessment* assessment_;
  Board* board_;
  int recorded_fill_;
  int replay_fill_;
  CallId doubted_from_{};
};

}  // namespace urr::replay
