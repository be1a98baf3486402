// The memory that a copy, a fill or a new image covers, worked out from the recorded call.
#pragma once

#include <array>

#include "schema/record.hpp"
#include "support/ranges.hpp"

namespace urr::schema {

/// Rows of `width` bytes, from `start`: an address, or an offset into a buffer.
struct Box {
  std::uint64_t start = 0;
  std::uint64_t width = 0;
  std::uint64_t height = 1;
  std::uint64_t depth = 1;
  std::uint64_t row_pitch = 0;
  std::uint64_t slice_pitch = 0;

  /// The bytes covered, without the padding between rows. Throws if the sizes overflow.
  Ranges ranges() const;
};

/// What urr keeps of a buffer or an image. A buffer is one row of one-byte pixels.
struct MemoryShape {
  bool is_image = false;
  /// A 1D array keeps its layers in the second coordinate, but a slice pitch apart.
  bool is_1d_array = false;
  std::uint64_t pixel_size = 1;
  std::array<std::uint64_t, 3> pixels{0, 1, 1};

  std::uint64_t bytes() const { return pixel_size * pixels[0] * pixels[1] * pixels[2]; }
};

/// For urMemBufferCreate, urMemBufferPartition and urMemImageCreate.
MemoryShape shape_of(const Record& creation);
/// The host memory that such a call takes its contents from. The start is zero if there is none.
Box initial_contents(const Record& creation);

/// The bytes that a finished call allocated.
std::uint64_t allocation_size(const Record& allocation);

/// One side of a transfer. `image` is the shape of the operand's image, if it names one.
Box box_of(const Record& call, const Operand& operand, const MemoryShape& image = {});

}  // namespace urr::schema
