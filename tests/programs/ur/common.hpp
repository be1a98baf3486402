// What the cases on the bare UR API share.
#pragma once

#include "tests/programs/bare/session.hpp"

namespace urr::programs {

/// The length of most allocations, in words and in bytes.
inline constexpr Word count = 256;
inline constexpr std::size_t bytes = count * sizeof(Word);

inline constexpr ur_queue_flags_t out_of_order = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE;

/// A launch and a checked download, for cases whose subject computes nothing.
inline void do_ordinary_work(const Workspace& workspace) {
  const Usm data = workspace.allocate(UR_USM_TYPE_DEVICE, count);
  workspace.run("iota", count, data, 7);
  expect_each(workspace.read(data), [](Word i) { return i + 7; });
}

/// Skips the case unless the device says yes to a boolean query.
inline void require_device(ur_device_handle_t device, ur_device_info_t name, const char* feature) {
  ur_bool_t present = 0;
  urDeviceGetInfo(device, name, sizeof present, &present, nullptr);
  require_feature(present != 0, feature);
}

/// A box of words inside a larger block, as rectangular copies describe it.
struct Box {
  Word x, y, z;
  Word row_words, rows_per_slice;

  static constexpr Word width = 3, height = 4, depth = 2;
  static constexpr ur_rect_region_t region{width * sizeof(Word), height, depth};

  ur_rect_offset_t origin() const { return {x * sizeof(Word), y, z}; }
  std::size_t row_pitch() const { return row_words * sizeof(Word); }
  std::size_t slice_pitch() const { return row_pitch() * rows_per_slice; }
  Word index(Word i) const {
    return ((z + i / (width * height)) * rows_per_slice + y + i / width % height) * row_words + x +
           i % width;
  }
};

/// What a rectangular copy should do.
inline void copy_box(Words& to, Box to_box, const Words& from, Box from_box) {
  for (Word i = 0; i < Box::width * Box::height * Box::depth; ++i) {
    to.at(to_box.index(i)) = from.at(from_box.index(i));
  }
}

}  // namespace urr::programs
