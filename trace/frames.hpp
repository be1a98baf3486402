// The bytes of the container, as docs/trace-format.md describes them. All are little-endian.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "support/error.hpp"
#include "support/ids.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace urr::trace {

/// The version that this urr writes. It reads any trace whose oldest reader is at most this.
inline constexpr std::uint32_t format_version = 1;

/// A part of a trace cannot be trusted. What precedes it can.
class Damaged : public Error {
 public:
  using Error::Error;
};

struct FileHeader {
  std::array<char, 8> magic{'\x89', 'U', 'R', 'R', '\r', '\n', '\x1a', '\n'};
  std::uint32_t version = format_version;
  std::uint32_t oldest_reader = format_version;
  std::uint64_t checksum = 0;

  std::uint64_t right_checksum() const;
};

enum class FrameKind : std::uint8_t {
  none = 0,
  batch = 1,
  data = 2,
  returns = 3,
  index = 4,
  open = 5
};
enum class Codec : std::uint8_t { none = 0, zstd = 1 };

struct FrameHeader {
  std::array<char, 4> magic{'U', 'R', 'R', 'F'};
  FrameKind kind{};
  Codec codec{};
  std::uint16_t reserved = 0;
  std::uint32_t stored_size = 0;
  std::uint32_t raw_size = 0;
  /// The first call of a batch, or where a data frame starts in the data stream.
  std::uint64_t first = 0;
  std::uint64_t checksum = 0;

  std::uint64_t right_checksum(Bytes stored) const;
};

struct Trailer {
  std::uint64_t index_position = 0;
  std::array<char, 8> magic{'U', 'R', 'R', 'I', 'N', 'D', 'E', 'X'};
};

static_assert(sizeof(FileHeader) == 24 && sizeof(FrameHeader) == 32 && sizeof(Trailer) == 16);

template <typename T>
Bytes bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

class FramePacker {
 public:
  FramePacker();
  /// Returns the header and sets `stored` to the bytes that follow it, valid until the next call.
  FrameHeader pack(FrameKind kind, std::uint64_t first, Bytes raw, Bytes& stored);

 private:
  bool is_worth_compressing(Bytes raw);
  std::size_t compress(Bytes raw);

  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> context_;
  std::vector<std::byte> compressed_;
};

/// Reads frames from a file that it does not own.
class FrameFile {
 public:
  FrameFile(int descriptor, std::uint64_t size);

  std::uint64_t size() const { return size_; }
  /// These throw Damaged.
  void read(std::uint64_t position, std::span<std::byte> into) const;
  FrameHeader header(std::uint64_t position) const;
  FrameHeader unpack(std::uint64_t position, FrameKind kind, std::vector<std::byte>& raw);
  /// For a frame whose size is known.
  FrameHeader unpack_into(std::uint64_t position, FrameKind kind, std::span<std::byte> raw);

 private:
  template <typename Room>
  FrameHeader unpack_to(std::uint64_t position, FrameKind kind, const Room& room);

  int descriptor_;
  std::uint64_t size_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> context_;
  std::vector<std::byte> compressed_;
};

}  // namespace urr::trace
