// The bytes of memory that a note holds.
#pragma once

#include "trace/reader.hpp"

namespace urr::replay {

/// Throws Damaged unless the runs ascend and do not wrap around.
Ranges ranges_of(const flatbuffers::Vector<const fb::Run*>* runs);

class Contents {
 public:
  /// Reads them from the trace. Throws Damaged.
  Contents(trace::Reader& reader, const fb::Contents* contents);
  /// The bytes are those of the ranges, end to end.
  Contents(Ranges ranges, std::vector<std::byte> bytes, schema::Extents source = {});

  const Ranges& ranges() const { return ranges_; }
  Bytes bytes() const { return bytes_; }
  /// Where the bytes lie in the trace, if that was given. It lives as long as the note.
  schema::Extents source() const { return source_; }
  /// Calls visit(range, bytes) for each range.
  template <typename Visit>
  void for_each(const Visit& visit) {
    std::span<std::byte> rest = bytes_;
    for (const Range range : ranges_) {
      visit(range, rest.first(range.size()));
      rest = rest.subspan(range.size());
    }
  }
  /// Takes on the other's ranges too, and its bytes where both have some.
  void overlay(Contents other);

 private:
  Ranges ranges_;
  std::vector<std::byte> bytes_;
  schema::Extents source_;
};

}  // namespace urr::replay
