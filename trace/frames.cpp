#include "trace/frames.hpp"

#include <unistd.h>
#include <zstd.h>

#include <cerrno>

#include "support/limits.hpp"
#include "support/system.hpp"
#include "support/text.hpp"
#include "trace/hash.hpp"

namespace urr::trace {
namespace {

std::uint64_t limit_for(FrameKind kind) {
  if (kind == FrameKind::data) return limits::data_frame_bytes;
  return kind == FrameKind::index ? limits::index_bytes : limits::batch_bytes;
}

}  // namespace

std::uint64_t FileHeader::right_checksum() const {
  return hash(this, offsetof(FileHeader, checksum)).low;
}

std::uint64_t FrameHeader::right_checksum(Bytes stored) const {
  return hash(stored.data(), stored.size(), hash(this, offsetof(FrameHeader, checksum)).low).low;
}

FramePacker::FramePacker() : context_(ZSTD_createCCtx(), &ZSTD_freeCCtx) {}

std::size_t FramePacker::compress(Bytes raw) {
  compressed_.resize(std::max(compressed_.size(), ZSTD_compressBound(raw.size())));
  const std::size_t size = ZSTD_compressCCtx(context_.get(), compressed_.data(), compressed_.size(),
                                             raw.data(), raw.size(), 1);
  return ZSTD_isError(size) != 0 ? raw.size() : size;
}

bool FramePacker::is_worth_compressing(Bytes raw) {
  // Random floats shrink by a tenth, at several times the cost of writing them as they are.
  constexpr std::size_t sample_size = 8 << 10;
  constexpr std::size_t samples = 4;
  if (raw.size() < 8 * samples * sample_size) return true;
  std::size_t compressed = 0;
  for (std::size_t index = 0; index < samples; ++index) {
    compressed += compress(raw.subspan(index * (raw.size() / samples), sample_size));
  }
  return compressed < samples * sample_size * 85 / 100;
}

FrameHeader FramePacker::pack(FrameKind kind, std::uint64_t first, Bytes raw, Bytes& stored) {
  if (raw.size() > limit_for(kind)) throw Error("a record is too large for a frame");
  const bool compresses = kind != FrameKind::data || is_worth_compressing(raw);
  const std::size_t size = compresses ? compress(raw) : raw.size();
  const Codec codec = size < raw.size() ? Codec::zstd : Codec::none;
  stored = codec == Codec::zstd ? Bytes(compressed_).first(size) : raw;
  FrameHeader header{.kind = kind,
                     .codec = codec,
                     .stored_size = static_cast<std::uint32_t>(stored.size()),
                     .raw_size = static_cast<std::uint32_t>(raw.size()),
                     .first = first};
  header.checksum = header.right_checksum(stored);
  return header;
}

FrameFile::FrameFile(int descriptor, std::uint64_t size)
    : descriptor_(descriptor), size_(size), context_(ZSTD_createDCtx(), &ZSTD_freeDCtx) {}

void FrameFile::read(std::uint64_t position, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count =
        pread(descriptor_, into.data(), into.size(), static_cast<off_t>(position));
    if (count == 0) throw Damaged("the file is cut at byte {}", position);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw Damaged("cannot read byte {}: {}", position, last_error());
    into = into.subspan(count);
    position += count;
  }
}

FrameHeader FrameFile::header(std::uint64_t position) const {
  FrameHeader found;
  read(position, std::as_writable_bytes(std::span(&found, 1)));
  if (found.magic != FrameHeader().magic || found.codec > Codec::zstd ||
      found.stored_size > found.raw_size) {
    throw Damaged("the frame at byte {} has a damaged header", position);
  }
  if (found.raw_size > limit_for(found.kind)) {
    throw Damaged("the frame at byte {} claims {}, beyond the limit of {}", position,
                  byte_count(found.raw_size), byte_count(limit_for(found.kind)));
  }
  if (position + sizeof found + found.stored_size > size_) {
    throw Damaged("the file is cut inside the frame at byte {}", position);
  }
  return found;
}

/// room(size) gives the place for the unpacked bytes.
template <typename Room>
FrameHeader FrameFile::unpack_to(std::uint64_t position, FrameKind kind, const Room& room) {
  const FrameHeader found = header(position);
  if (found.codec != Codec::none && compressed_.size() < found.stored_size) {
    compressed_.resize(found.stored_size);
  }
  const std::span<std::byte> stored = found.codec == Codec::none
                                          ? room(found.stored_size)
                                          : std::span(compressed_).first(found.stored_size);
  read(position + sizeof found, stored);
  if (found.checksum != found.right_checksum(stored) || found.kind != kind) {
    throw Damaged("the frame at byte {} fails its checksum", position);
  }
  std::uint64_t size = found.codec == Codec::none
                           ? stored.size()
                           : ZSTD_getFrameContentSize(stored.data(), stored.size());
  if (found.codec != Codec::none && size == found.raw_size) {
    const std::span<std::byte> raw = room(found.raw_size);
    size =
        ZSTD_decompressDCtx(context_.get(), raw.data(), raw.size(), stored.data(), stored.size());
  }
  if (size != found.raw_size) throw Damaged("the frame at byte {} does not unpack", position);
  return found;
}

FrameHeader FrameFile::unpack(std::uint64_t position, FrameKind kind, std::vector<std::byte>& raw) {
  return unpack_to(position, kind, [&](std::size_t size) {
    raw.resize(size);
    return std::span(raw);
  });
}

FrameHeader FrameFile::unpack_into(std::uint64_t position, FrameKind kind,
                                   std::span<std::byte> raw) {
  return unpack_to(position, kind, [&](std::size_t size) {
    if (size != raw.size()) throw Damaged("the frame at byte {} does not unpack", position);
    return raw;
  });
}

}  // namespace urr::trace
