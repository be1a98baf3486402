// The bytes that memory should hold, with pointers as they were recorded.
#pragma once

#include <list>
#include <unordered_map>

#include "support/written_pages.hpp"
#include "trace/hash.hpp"
#include "trace/reader.hpp"

namespace urr::replay {

/// Expected contents, in blocks. The most recently used blocks are at hand. Of any other it keeps a
/// hash, and where its bytes lie in the trace.
class ExpectedStore {
 public:
  static constexpr std::uint64_t block_size = 64 << 10;

  struct Block;
  /// Bytes that nothing has written hold `fill`. `room` is for the blocks at hand.
  ExpectedStore(trace::Reader& reader, std::byte fill, std::uint64_t room);
  /// The room that URR_FAST_PATHS asks for.
  static std::uint64_t usual_room();
  /// The bytes that all blocks hold now.
  std::uint64_t held_bytes() const { return at_hand_bytes_ + scrap_bytes_; }

 private:
  friend class ExpectedMemory;

  /// Brings it to hand. The `likely` bytes, if given, spare reading the trace where they are right
  /// but for the `lost` ranges of the block.
  std::byte* open(Block& block, const std::byte* likely = nullptr, const Ranges& lost = {});
  void rebuild(const Block& block);
  void put_away(Block& block);
  /// It holds the fill again.
  void clear(Block& block);

  trace::Reader* reader_;
  const std::vector<std::byte> filled_;
  const std::uint64_t room_;
  /// The last used first.
  std::list<Block*> at_hand_;
  std::uint64_t at_hand_bytes_ = 0;
  std::uint64_t scrap_bytes_ = 0;
  std::vector<std::byte> joined_;
};

struct ExpectedStore::Block {
  /// Bytes that one note set.
  struct Piece {
    /// For bytes that are not from the trace.
    static constexpr std::uint64_t nowhere = ~std::uint64_t{0};

    std::uint32_t begin;
    std::uint32_t end;
    /// In the data stream.
    std::uint64_t source;
  };
  void add(Piece piece);
  bool keeps(const Piece& piece) const;

  std::uint32_t size = 0;
  /// It was put together from so many frames that it keeps its small pieces.
  bool is_scattered = false;
  /// Of its parity. Zero until a device has changed a little of it while it was put away.
  std::uint16_t row_size = 0;
  /// They ascend, and the fill lies between them.
  std::vector<Piece> pieces;
  /// While it is at hand.
  std::unique_ptr<std::byte[]> bytes;
  std::list<Block*>::iterator place;
  /// While it is not: its hash, and the pieces that it keeps, end to end.
  trace::Hash hash{};
  std::vector<std::byte> scraps;
  /// The XOR of its rows, or empty. It gives back a few bytes from all the others.
  std::vector<std::byte> parity;
};

/// What one allocation of host or shared USM should hold, and the means to find where it does not.
/// All ranges are offsets. Whatever reads expected bytes may throw Damaged.
class ExpectedMemory {
 public:
  /// It starts as all the store's fill. So must the memory, if a tracker is given.
  ExpectedMemory(ExpectedStore& store, std::span<std::byte> memory, PageTracker* tracker);
  ExpectedMemory(const ExpectedMemory&) = delete;
  ExpectedMemory& operator=(const ExpectedMemory&) = delete;
  ~ExpectedMemory();

  std::byte* memory() const { return memory_.data(); }
  Range whole() const { return {0, memory_.size()}; }

  /// Valid until the next use of any memory of the store.
  Bytes in(Range range);
  /// `source` is where the bytes lie in the trace, or empty. `is_unchanged` says that the memory
  /// around them most likely holds what was expected until now. The caller must call suspect().
  void set(std::uint64_t offset, Bytes bytes, schema::Extents source, bool is_unchanged);

  /// Until the next call, these are where a device has most likely overwritten what is expected.
  void foresee(Ranges overwritten);

  /// As those of Shadow.
  Ranges take_differences(const Ranges& within);
  void suspect(const Ranges& ranges);

 private:
  using Block = ExpectedStore::Block;
  struct Large {
    Large(std::span<std::byte> memory, PageTracker* tracker) : pages(memory, tracker) {}

    WrittenPages pages;
    /// By their offsets. Those that nothing has written are absent.
    std::unordered_map<std::uint64_t, Block> blocks;
    Ranges overwritten;
  };

  Block* find(std::uint64_t offset) const;
  std::byte* open(Block& block, std::uint64_t start, bool is_unchanged);
  Bytes in_one_block(Range range);

  ExpectedStore* store_;
  std::span<std::byte> memory_;
  /// Memory that is smaller than a block's bookkeeping has plain bytes, once it is written.
  std::unique_ptr<std::byte[]> small_;
  std::unique_ptr<Large> large_;
};

/// Expected bytes, whether they lie side by side or in a store.
class Expected {
 public:
  Expected(Bytes bytes) : bytes_(bytes) {}
  Expected(std::span<std::byte> bytes) : bytes_(bytes) {}
  Expected(ExpectedMemory& memory) : memory_(&memory) {}

  std::uint64_t size() const { return memory_ != nullptr ? memory_->whole().end : bytes_.size(); }
  /// Valid until the next call.
  Bytes in(Range range) const {
    return memory_ != nullptr ? memory_->in(range) : bytes_.subspan(range.begin, range.size());
  }
  const std::byte* at(std::uint64_t offset, std::uint64_t size) const {
    return in({offset, offset + size}).data();
  }

 private:
  Bytes bytes_;
  ExpectedMemory* memory_ = nullptr;
};

}  // namespace urr::replay
