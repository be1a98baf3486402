// The numbers that each memory holds, and how they are arranged.
#pragma once

#include "reproduce/state.hpp"
#include "support/elements.hpp"

namespace urr::reproduce {

struct Shape {
  /// From the memory's first byte on.
  Layout layout;
  /// The bytes from one row to the next, or zero.
  std::uint64_t pitch = 0;
  /// Only for an image: the bytes of a pixel.
  std::uint64_t pixel_size = 0;
};

/// What the SPIR-V of these kernels says of one memory that they are given.
Layout layout_in(std::span<const analysis::Operation> operations, const Memory& memory);

/// By the memories' indexes, from all kernels and copies of the trace. Throws Damaged.
std::vector<Shape> find_shapes(trace::Reader& reader, const std::function<void()>& step);

}  // namespace urr::reproduce
