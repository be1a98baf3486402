#include "replay/expected.hpp"

#include <bitset>
#include <cstring>

#include "support/fast_paths.hpp"

namespace urr::replay {
namespace {

using Block = ExpectedStore::Block;
using Piece = Block::Piece;

constexpr std::uint64_t block_size = ExpectedStore::block_size;
constexpr std::uint64_t largest_small_memory = 512;
/// Changes are recorded, and differences found, in such cells.
constexpr std::uint64_t cell_size = 256;
/// Blocks get no parity while those that are put away hold more than this.
constexpr std::uint64_t parity_room = 64 << 20;
/// With more, a block's pieces would take much of the room that they save.
constexpr std::size_t most_pieces = 512;

/// Whether rebuilding a block would unpack more frames than a Reader has at hand.
bool are_scattered(std::span<const Piece> pieces) {
  constexpr std::uint64_t usual_frame = 1 << 20;
  std::array<std::uint64_t, 12> frames{};
  std::size_t count = 0;
  for (const Piece& piece : pieces) {
    const std::uint64_t frame = piece.source / usual_frame;
    if (std::ranges::count(std::span(frames).first(count), frame) != 0) continue;
    if (count == frames.size()) return true;
    frames.at(count++) = frame;
  }
  return false;
}

bool has_hash(const Block& block, const std::byte* bytes) {
  const trace::Hash found = trace::hash(bytes, block.size);
  return found.low == block.hash.low && found.high == block.hash.high;
}

/// The shortest row in which no two of the ranges share a column, or zero. The next changes are
/// likely to have the same pattern, and a prime suits most strides.
std::uint16_t row_size_for(const Ranges& lost) {
  for (const std::uint64_t cells : {3, 5, 7, 11, 13, 17}) {
    std::bitset<17> columns;
    std::uint64_t count = 0;
    for (const Range range : lost) {
      for_each_part(range, cell_size, [&](Range cell) {
        columns.set(cell.begin / cell_size % cells);
        ++count;
      });
    }
    if (columns.count() == count) return cells * cell_size;
  }
  return 0;
}

/// XORs all rows of the block into its parity.
void add_rows(Block& block) {
  using Lane = std::uint64_t __attribute__((vector_size(16)));
  const std::byte* bytes = block.bytes.get();
  std::byte* parity = block.parity.data();
  const std::size_t row_size = block.parity.size();
  // Several rows at a time spare most of the stores.
  constexpr std::size_t rows = 4;
  std::size_t left = block.size;
  for (; left >= rows * row_size; left -= rows * row_size, bytes += rows * row_size) {
    for (std::size_t at = 0; at < row_size; at += sizeof(Lane)) {
      const auto in_row = [&](std::size_t row) { return load<Lane>(bytes + row * row_size + at); };
      store(parity + at, load<Lane>(parity + at) ^ in_row(0) ^ in_row(1) ^ in_row(2) ^ in_row(3));
    }
  }
  for (std::size_t count = 0; left != 0; left -= count, bytes += count) {
    count = std::min(left, row_size);
    std::size_t at = 0;
    for (; at + sizeof(Lane) <= count; at += sizeof(Lane)) {
      store(parity + at, load<Lane>(parity + at) ^ load<Lane>(bytes + at));
    }
    for (; at < count; ++at) parity[at] ^= bytes[at];
  }
}

/// Right only if no two lost bytes share a column and all others are right. The hash will tell.
void restore(Block& block, const Ranges& lost) {
  if (lost.empty()) return;
  add_rows(block);
  for (const Range range : lost) {
    for_each_part(range, block.parity.size(), [&](Range part) {
      const std::byte* change = &block.parity[part.begin % block.parity.size()];
      std::byte* bytes = &block.bytes[part.begin];
      std::transform(bytes, bytes + part.size(), change, bytes, std::bit_xor());
    });
  }
}

Piece from(Piece piece, std::uint32_t begin) {
  if (piece.source != Piece::nowhere) piece.source += begin - piece.begin;
  piece.begin = begin;
  return piece;
}

}  // namespace

void Block::add(Piece piece) {
  auto first = std::ranges::upper_bound(pieces, piece.begin, {}, &Piece::end);
  auto last = std::ranges::lower_bound(first, pieces.end(), piece.end, {}, &Piece::begin);
  std::array<Piece, 3> parts{};
  std::ptrdiff_t count = 0;
  if (first != last && first->begin < piece.begin) {
    parts.at(count++) = {first->begin, piece.begin, first->source};
  }
  parts.at(count++) = piece;
  if (first != last && std::prev(last)->end > piece.end) {
    parts.at(count++) = from(*std::prev(last), piece.end);
  }
  pieces.insert(pieces.erase(first, last), parts.begin(), parts.begin() + count);
  if (pieces.size() > most_pieces) pieces = {{0, size, Piece::nowhere}};
}

bool Block::keeps(const Piece& piece) const {
  return piece.source == Piece::nowhere || (is_scattered && piece.end - piece.begin < page_size);
}

ExpectedStore::ExpectedStore(trace::Reader& reader, std::byte fill, std::uint64_t room)
    : reader_(&reader), filled_(block_size, fill), room_(room) {}

std::uint64_t ExpectedStore::usual_room() {
  const FastPathUse use = fast_path_use(FastPath::references);
  if (use == FastPathUse::off) return ~std::uint64_t{0};
  // Twice what a note holds, so that its bytes are still at hand when they are compared.
  return use == FastPathUse::all ? 0 : 32 << 20;
}

std::byte* ExpectedStore::open(Block& block, const std::byte* likely, const Ranges& lost) {
  if (block.bytes) {
    at_hand_.splice(at_hand_.begin(), at_hand_, block.place);
    return block.bytes.get();
  }
  while (!at_hand_.empty() && at_hand_bytes_ + block.size > room_) put_away(*at_hand_.back());
  block.bytes = std::make_unique_for_overwrite<std::byte[]>(block.size);
  block.place = at_hand_.insert(at_hand_.begin(), &block);
  at_hand_bytes_ += block.size;
  const bool may_copy =
      likely != nullptr && !block.pieces.empty() && lost.bytes() <= block.parity.size();
  if (may_copy) {
    std::memcpy(block.bytes.get(), likely, block.size);
    restore(block, lost);
  }
  if (!may_copy || !has_hash(block, block.bytes.get())) rebuild(block);
  if (!block.pieces.empty() && !lost.empty()) block.row_size = row_size_for(lost);
  scrap_bytes_ -= std::exchange(block.scraps, {}).size() + std::exchange(block.parity, {}).size();
  return block.bytes.get();
}

void ExpectedStore::rebuild(const Block& block) {
  const std::span bytes(block.bytes.get(), block.size);
  std::memcpy(bytes.data(), filled_.data(), bytes.size());
  const std::byte* scrap = block.scraps.data();
  for (const Piece& piece : block.pieces) {
    const std::span part = bytes.subspan(piece.begin, piece.end - piece.begin);
    if (block.keeps(piece)) {
      std::memcpy(part.data(), std::exchange(scrap, scrap + part.size()), part.size());
    } else {
      const schema::Extent extent{piece.source, part.size()};
      reader_->read({&extent, 1}, part);
    }
  }
  if (!block.pieces.empty() && !has_hash(block, bytes.data())) {
    throw trace::Damaged("its data has changed since replay first read it");
  }
}

void ExpectedStore::put_away(Block& block) {
  const std::byte* bytes = block.bytes.get();
  block.hash = trace::hash(bytes, block.size);
  block.is_scattered = are_scattered(block.pieces);
  for (const Piece& piece : block.pieces) {
    if (block.keeps(piece)) {
      block.scraps.insert(block.scraps.end(), bytes + piece.begin, bytes + piece.end);
    }
  }
  block.scraps.shrink_to_fit();
  block.pieces.shrink_to_fit();
  if (block.row_size != 0 && scrap_bytes_ < parity_room) {
    block.parity.resize(block.row_size);
    add_rows(block);
  }
  scrap_bytes_ += block.scraps.size() + block.parity.size();
  at_hand_bytes_ -= block.size;
  at_hand_.erase(block.place);
  block.bytes.reset();
}

void ExpectedStore::clear(Block& block) {
  scrap_bytes_ -= block.scraps.size() + block.parity.size();
  if (block.bytes) {
    at_hand_bytes_ -= block.size;
    at_hand_.erase(block.place);
  }
  block = {.size = block.size};
}

ExpectedMemory::ExpectedMemory(ExpectedStore& store, std::span<std::byte> memory,
                               PageTracker* tracker)
    : store_(&store), memory_(memory) {
  if (memory.size() > largest_small_memory) large_ = std::make_unique<Large>(memory, tracker);
}

ExpectedMemory::~ExpectedMemory() {
  if (!large_) return;
  for (auto& [offset, block] : large_->blocks) store_->clear(block);
}

Block* ExpectedMemory::find(std::uint64_t offset) const {
  if (!large_) return nullptr;
  const auto found = large_->blocks.find(round_down(offset, block_size));
  return found != large_->blocks.end() ? &found->second : nullptr;
}

void ExpectedMemory::foresee(Ranges overwritten) {
  if (large_) large_->overwritten = std::move(overwritten);
}

std::byte* ExpectedMemory::open(Block& block, std::uint64_t start, bool is_unchanged) {
  if (block.bytes) return store_->open(block);
  const Ranges& all = large_->overwritten;
  const Range whole{start, start + block.size};
  Ranges lost;
  for (auto at = std::ranges::upper_bound(all, start, {}, &Range::end);
       at != all.end() && at->begin < whole.end; ++at) {
    const Range part = at->clipped(whole);
    lost.append({part.begin - start, part.end - start});
  }
  return store_->open(block, is_unchanged || !lost.empty() ? memory() + start : nullptr, lost);
}

Bytes ExpectedMemory::in_one_block(Range range) {
  const std::byte* bytes = small_ ? small_.get() : store_->filled_.data();
  if (Block* block = find(range.begin))
    bytes = open(*block, round_down(range.begin, block_size), false);
  return {bytes + range.begin % block_size, range.size()};
}

Bytes ExpectedMemory::in(Range range) {
  if (range.begin % block_size + range.size() <= block_size) return in_one_block(range);
  std::vector<std::byte>& joined = store_->joined_;
  joined.clear();
  joined.reserve(range.size());
  for_each_part(range, block_size, [&](Range part) {
    const Bytes bytes = in_one_block(part);
    joined.insert(joined.end(), bytes.begin(), bytes.end());
  });
  return joined;
}

void ExpectedMemory::set(std::uint64_t offset, Bytes bytes, schema::Extents source,
                         bool is_unchanged) {
  if (!large_) {
    if (!small_) {
      small_ = std::make_unique_for_overwrite<std::byte[]>(memory_.size());
      std::memcpy(small_.get(), store_->filled_.data(), memory_.size());
    }
    std::memcpy(&small_[offset], bytes.data(), bytes.size());
    return;
  }
  std::uint64_t used = 0;
  for_each_part({offset, offset + bytes.size()}, block_size, [&](Range part) {
    const std::uint64_t start = round_down(part.begin, block_size);
    Block& block = large_->blocks[start];
    block.size = std::min(block_size, memory_.size() - start);
    if (part.size() == block.size && !block.bytes) store_->clear(block);
    std::byte* held = open(block, start, is_unchanged);
    std::memcpy(held + (part.begin - start), &bytes[part.begin - offset], part.size());

    auto at = static_cast<std::uint32_t>(part.begin - start);
    const auto end = static_cast<std::uint32_t>(part.end - start);
    while (at < end && !source.empty()) {
      const std::uint32_t count = std::min<std::uint64_t>(source.front().size - used, end - at);
      if (count != 0) block.add({at, at + count, source.front().offset + used});
      at += count;
      used += count;
      if (used < source.front().size) continue;
      source = source.subspan(1);
      used = 0;
    }
    if (at < end) block.add({at, end, Piece::nowhere});
  });
}

void ExpectedMemory::suspect(const Ranges& ranges) {
  if (large_) large_->pages.suspect(ranges);
}

Ranges ExpectedMemory::take_differences(const Ranges& within) {
  // Memory outside `within` may be another command's, so a block that leaves it is not hashed.
  const auto is_within = [&](Range range) {
    const auto found = std::ranges::upper_bound(within, range.begin, {}, &Range::end);
    return found != within.end() && found->contains(range);
  };
  Ranges differences;
  const Block* agreeing = nullptr;
  for (const Range range : large_ ? large_->pages.take(within) : within) {
    for_each_part(range, block_size, [&](Range part) {
      const std::uint64_t start = round_down(part.begin, block_size);
      if (const Block* block = find(start); block != nullptr && !block->bytes) {
        if (block == agreeing ||
            (is_within({start, start + block->size}) && has_hash(*block, memory() + start))) {
          agreeing = block;
          return;
        }
      }
      const std::byte* expected = in_one_block(part).data();
      const auto differs = [&](Range piece) {
        return std::memcmp(memory() + piece.begin, expected + (piece.begin - part.begin),
                           piece.size()) != 0;
      };
      if (!differs(part)) return;
      for_each_part(part, cell_size, [&](Range cell) {
        if (differs(cell)) differences.append(cell);
      });
    });
  }
  return differences;
}

}  // namespace urr::replay
