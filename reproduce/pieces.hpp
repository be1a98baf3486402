#pragma once

#include <map>

#include "trace/reader.hpp"

namespace urr::reproduce {

/// The contents of one memory, as places in a trace's data stream. It holds no bytes itself.
class Pieces {
 public:
  /// Takes a note's contents, moved by a distance that may wrap around, and returns where they
  /// went. Throws Damaged.
  Ranges put(const fb::Contents& contents, std::uint64_t shift = 0);
  /// Takes what `source` has in a range, and puts the range's start at `to`.
  void put(const Pieces& source, Range from, std::uint64_t to);
  void erase(Range range);

  Ranges held(const Ranges& within) const;
  /// What was put there since it was last taken.
  Ranges take_new(const Ranges& within);
  /// Bytes that are not held read as `fill`. Throws Damaged.
  std::vector<std::byte> read(trace::Reader& reader, Range range, std::byte fill) const;

 private:
  struct Piece {
    std::uint64_t end;
    std::uint64_t source;
    bool is_new = true;
  };

  /// Calls visit(range, source) for each piece, cut to the range.
  template <typename Visit>
  void for_each(Range range, const Visit& visit) const;
  void put(Range range, std::uint64_t source);
  /// Returns the first piece that starts at or after the place.
  std::map<std::uint64_t, Piece>::iterator split(std::uint64_t place);

  std::map<std::uint64_t, Piece> pieces_;
};

/// Cuts ranges into sets that are small enough to be read at once.
std::vector<Ranges> in_portions(const Ranges& ranges);

}  // namespace urr::reproduce
