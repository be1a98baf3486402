// What a well-formed record claims: its sizes, its places in the data stream, and its numbers.
#pragma once

#include "trace/frames.hpp"
#include "trace/records.hpp"

namespace urr::trace {

/// A record needs data that the trace lacks, as it does after damage to a data frame.
class LacksData : public Damaged {
 public:
  using Damaged::Damaged;
};

/// Both throw Damaged with the rest of a sentence about the record, unless it keeps to
/// support/limits.hpp and to the first `data_size` bytes of the data stream.
void validate(const Call& call, std::uint64_t data_size);
void validate(const fb::Note& note, std::size_t record_size, std::uint64_t data_size);

/// A FlatBuffer's verifier does not look at the alignment of a vector's elements.
template <typename T>
bool is_aligned(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr || vector->empty() || address_of(vector->Data()) % 8 == 0;
}

}  // namespace urr::trace
