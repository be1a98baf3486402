// Takes differing bytes for the numbers that they are: close or wrong, and which is the first.
#pragma once

#include "replay/expected.hpp"
#include "replay/provenance.hpp"

namespace urr::replay {

/// Expected and actual bytes side by side, and how to name them to the user.
struct Subject {
  CommandName command;
  /// Whether that command computed the bytes, rather than only copied them.
  bool made_them = false;
  std::string memory;
  Expected expected;
  const std::byte* actual = nullptr;
  /// The offset in `memory` of the first byte.
  std::uint64_t origin = 0;
  /// Of the first byte. Nothing for bytes that no note holds.
  std::optional<Location> location;
};

class Assessment {
 public:
  /// `records` counts the trace's records that replay has finished with.
  Assessment(trace::Reader& reader, const Options& options, Board& board,
             const std::uint64_t& records)
      : reader_(&reader), options_(&options), board_(&board), records_(&records) {}

  /// Returns the number of bytes that are wrong, rather than close. Unless `counts`, they are not
  /// reported.
  std::uint64_t assess(const Subject& subject, const Ranges& differing, bool counts);
  /// Notes the first NaN that any subject has within these offsets.
  void look_for_nan(const Subject& subject, const Ranges& within);

 private:
  /// A subject with what is known of its bytes.
  struct Case;

  Case examine(const Subject& subject);
  std::optional<Tolerance> tolerance_for(ElementType type, const History& history);
  void note_close(const Case& known, std::uint64_t offset, ElementType type);
  Board::Mismatch* entry_for(const Subject& subject, bool is_wrong);
  Position position_of(const Case& known, std::uint64_t offset, ElementType type);
  void describe(Board::Mismatch& entry, const Case& known, std::uint64_t first);

  trace::Reader* reader_;
  const Options* options_;
  Board* board_;
  const std::uint64_t* records_;
  std::optional<Provenance> provenance_;
};

}  // namespace urr::replay
