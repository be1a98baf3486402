// Checks the arguments of copies, fills and hints, which queues and command buffers share.
#pragma once

#include <algorithm>

#include "adapters/core/memory.hpp"

namespace urr::adapters {

inline std::byte* bytes_at(const void* pointer) {
  return static_cast<std::byte*>(const_cast<void*>(not_null(pointer)));
}

inline std::byte* buffer_range(ur_mem_handle_t buffer, std::size_t offset, std::size_t size) {
  return Memory::buffer_from(buffer).at(offset, size);
}

/// One side of a rectangular copy.
class Box {
 public:
  /// A pitch of zero means that the rows, or the slices, lie tightly.
  Box(ur_rect_offset_t origin, ur_rect_region_t extent, std::size_t row_pitch,
      std::size_t slice_pitch)
      : region_(extent),
        row_pitch_(row_pitch ? row_pitch : extent.width),
        slice_pitch_(slice_pitch ? slice_pitch : multiply_add(row_pitch_, extent.height, 0)) {
    require(extent.width != 0 && extent.height != 0 && extent.depth != 0 &&
                row_pitch_ >= extent.width &&
                slice_pitch_ >= multiply_add(row_pitch_, extent.height, 0),
            UR_RESULT_ERROR_INVALID_SIZE, "the region is empty, or larger than its pitches");
    offset_ = multiply_add(origin.z, slice_pitch_, multiply_add(origin.y, row_pitch_, origin.x));
    size_ = multiply_add(extent.depth - 1, slice_pitch_,
                         multiply_add(extent.height - 1, row_pitch_, extent.width));
  }

  Box& in_buffer(ur_mem_handle_t buffer) {
    start_ = buffer_range(buffer, offset_, size_);
    return *this;
  }
  Box& in_memory(const void* memory) {
    start_ = bytes_at(memory) + offset_;
    return *this;
  }

  backend::Copy copy_from(const Box& from) const {
    return {start_,          from.start_,   region_.width, region_.height,   row_pitch_,
            from.row_pitch_, region_.depth, slice_pitch_,  from.slice_pitch_};
  }

 private:
  static std::size_t multiply_add(std::size_t a, std::size_t b, std::size_t c) {
    std::size_t result = 0;
    require(!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result),
            UR_RESULT_ERROR_INVALID_SIZE, "the region lies outside the address space");
    return result;
  }

  ur_rect_region_t region_;
  std::size_t row_pitch_;
  std::size_t slice_pitch_;
  std::size_t offset_ = 0;
  std::size_t size_ = 0;
  std::byte* start_ = nullptr;
};

/// Throws if a range starts in a USM allocation and runs past its end.
inline std::byte* usm_range(Context& context, const void* start, std::size_t size) {
  std::byte* bytes = bytes_at(start);
  const auto allocation = context.find_usm(start);
  require(!allocation || size <= allocation->size - (bytes - allocation->start),
          UR_RESULT_ERROR_INVALID_SIZE, "the range does not fit in the USM allocation");
  return bytes;
}

inline backend::Fill make_fill(std::byte* to, const void* pattern, std::size_t pattern_size,
                               std::size_t width, std::size_t rows = 1, std::size_t pitch = 0) {
  const std::byte* bytes = bytes_at(pattern);
  require(pattern_size != 0 && width * rows % pattern_size == 0, UR_RESULT_ERROR_INVALID_SIZE,
          "the size to fill is not a multiple of the pattern's");
  return {to, {bytes, pattern_size}, width, rows, pitch};
}

/// Only shared memory moves, so a hint about any other is just a marker.
inline backend::Command make_hint(Context& context, const backend::Hint& hint) {
  usm_range(context, hint.memory, hint.size);
  const auto allocation = context.find_usm(hint.memory);
  if (hint.size != 0 && allocation && allocation->type == UR_USM_TYPE_SHARED) return hint;
  return backend::Marker{};
}

inline backend::Command make_prefetch(Context& context, const void* memory, std::size_t size,
                                      ur_usm_migration_flags_t flags) {
  require(!(flags & UR_USM_MIGRATION_FLAGS_MASK), UR_RESULT_ERROR_INVALID_ENUMERATION,
          "a migration flag is unknown");
  return make_hint(context, {memory, size, true});
}

inline backend::Command make_advice(Context& context, const void* memory, std::size_t size,
                                    ur_usm_advice_flags_t advice) {
  require(!(advice & UR_USM_ADVICE_FLAGS_MASK), UR_RESULT_ERROR_INVALID_ENUMERATION,
          "the advice is unknown");
  return make_hint(context, {memory, size, false, advice});
}

}  // namespace urr::adapters
