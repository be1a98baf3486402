// Compares what a trace expects with a device's digests, and reads as little of the trace as it
// can.
#pragma once

#include <unordered_map>

#include "replay/provenance.hpp"
#include "runtime/chunk_hash.hpp"
#include "trace/unpacker.hpp"

namespace urr::replay {

class ExpectedChunks {
 public:
  explicit ExpectedChunks(trace::Unpacker& unpacker) : unpacker_(&unpacker) {}

  /// All ranges count from the start of the run.
  struct Result {
    /// The chunks whose digests differ, and what follows the last whole chunk.
    Ranges unproven;
    /// All that may be a NaN, with the bytes around it.
    Ranges searched;
    /// The expected bytes, so far only of those two. They last until the next comparison.
    std::span<std::byte> bytes;
  };
  /// For a run of memory whose expected contents are the extents. Throws Damaged.
  Result compare(Location start, std::uint64_t size, schema::Extents extents,
                 std::span<const runtime::Digest> digests);
  /// Reads the rest of the last comparison's bytes.
  void complete(const Result& result);

 private:
  /// What stands in for a chunk of the trace's data once it has been read.
  struct Chunk {
    /// Its place in the data stream.
    std::uint64_t offset = 0;
    runtime::Digest digest{};
    /// By their index: the words that the search for NaNs would look at.
    std::vector<std::pair<std::uint16_t, std::uint64_t>> words;
  };

  static std::optional<Chunk> summarise(Bytes bytes, std::uint64_t offset,
                                        const runtime::Digest& digest);
  std::vector<schema::Extent> extents_of(Range part) const;
  void read(Range part);

  trace::Unpacker* unpacker_;
  /// By runtime::chunk_slot, so that they grow with the device's memory and not with the trace.
  std::unordered_map<std::uint32_t, Chunk> chunks_;
  std::vector<std::byte> bytes_;
  /// The run's extents, each with where it ends in the run.
  std::vector<std::pair<std::uint64_t, schema::Extent>> extents_;
  /// The parts of the run that have been read whole.
  Ranges read_;
};

}  // namespace urr::replay
