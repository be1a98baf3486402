#pragma once

#include "replay/address_map.hpp"

namespace urr::replay {

/// Expected and actual bytes side by side, and how to name them to the user.
struct Subject {
  CommandName command;
  /// Whether that command computed the bytes, rather than only copied them.
  bool made_them = false;
  std::string memory;
  Bytes expected;
  const std::byte* actual = nullptr;
  /// The offset in `memory` of the first byte.
  std::uint64_t origin = 0;
};

/// Compares bytes exactly, but for pointers, which must point to the same place.
class Comparison {
 public:
  /// The fills are the bytes in new device memory, or -1.
  Comparison(AddressMap& addresses, Board& board, int recorded_fill, int replay_fill)
      : addresses_(&addresses),
        board_(&board),
        recorded_fill_(recorded_fill),
        replay_fill_(replay_fill) {}

  /// The offsets that differ within the ranges. The bytes around them serve to recognise pointers.
  Ranges mismatches(Bytes expected, const std::byte* actual, const Ranges& within);

  /// Counts `compared` bytes as checked, and reports those that are wrong.
  void judge(const Subject& subject, std::uint64_t compared, const Ranges& wrong);
  /// From this call on, replay may have other inputs than the program had. Differences then count
  /// as unchecked, and rule out a match.
  void doubt_inputs(CallId call) {
    if (doubted_from_ == CallId::none) doubted_from_ = call;
  }
  /// Compares and judges all of the subject. Returns whether it agreed.
  bool check(const Subject& subject);

 private:
  std::uint64_t end_of_pointer(Bytes expected, const std::byte* actual, std::uint64_t offset);
  Ranges never_written(const Subject& subject, const Ranges& wrong) const;

  AddressMap* addresses_;
  Board* board_;
  int recorded_fill_;
  int replay_fill_;
  CallId doubted_from_{};
};

/// Throws Damaged unless the runs ascend and do not wrap around.
Ranges ranges_of(const flatbuffers::Vector<const fb::Run*>* runs);

/// The contents of a note.
class Contents {
 public:
  Contents(trace::Reader& reader, const fb::Contents* contents);

  const Ranges& ranges() const { return ranges_; }
  /// Calls visit(range, bytes) for each range.
  template <typename Visit>
  void for_each(const Visit& visit) {
    std::span<std::byte> rest = bytes_;
    for (const Range range : ranges_) {
      visit(range, rest.first(range.size()));
      rest = rest.subspan(range.size());
    }
  }

 private:
  Ranges ranges_;
  std::vector<std::byte> bytes_;
};

}  // namespace urr::replay
