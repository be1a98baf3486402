// Where a work-item is, barriers, and what kind of memory a pointer points to.
#pragma once

#include "adapters/translate/library/target.hpp"

namespace urr::device {

/// Fills in the state. False for a thread that exists only to round a folded launch up.
/// The required size is zeros if the kernel has none.
extern "C" bool urr_start(State* state, const Range* given, U32 row_unit, U32 required_x,
                          U32 required_y, U32 required_z) {
  static_assert(sizeof(State) <= 128 && sizeof(Range) == 56, "compiler/entry.cpp relies on these");
  Range& range = state->range;
  // Field by field, since a block copy would keep the parameter in memory.
  const auto copy = [&](int i, U32 required) {
    range.global_offset[i] = given->global_offset[i];
    range.group_count[i] = given->group_count[i];
    range.local_size[i] = required != 0 ? required : given->local_size[i];
    state->group_id[i] = target::block_id(i);
    state->local_id[i] = target::thread_id(i);
  };
  copy(0, required_x);
  copy(1, required_y);
  copy(2, required_z);
  range.dimensions = given->dimensions;
  state->row_unit = lesser(row_unit, 1U << (32 - __builtin_clzg(range.local_size[0] - 1, 32)));
  if (__builtin_expect(given->folded == 0, 1)) return true;

  const U32 plane = target::block_id(1) + given->folded * target::block_id(2);
  state->group_id[1] = plane % range.group_count[1];
  state->group_id[2] = plane / range.group_count[1];
  state->local_id[1] = target::thread_id(1) % range.local_size[1];
  state->local_id[2] = target::thread_id(1) / range.local_size[1];
  return plane < range.group_count[1] * range.group_count[2] &&
         (row_unit == 0 || target::thread_id(0) < range.local_size[0]);
}

template <class T>
U64 along(const T (&values)[3], U32 dimension, U64 otherwise) {
  if (dimension == 0) return values[0];
  if (dimension == 1) return values[1];
  return dimension == 2 ? values[2] : otherwise;
}

inline U32 local_row() {
  const State& state = *urr_state();
  return state.local_id[1] + state.range.local_size[1] * state.local_id[2];
}
inline U32 local_linear_id() {
  return urr_state()->local_id[0] + urr_state()->range.local_size[0] * local_row();
}
inline U32 local_rows() {
  return urr_state()->range.local_size[1] * urr_state()->range.local_size[2];
}
inline U32 local_linear_size() {
  return urr_state()->range.local_size[0] * local_rows();
}

inline target::Lanes lanes_below(U32 count) {
  if (target::warp_size() < 64) return (target::Lanes(1) << count) - 1;
  return count >= 64 ? ~target::Lanes(0) : (target::Lanes(1) << count) - 1;
}

/// A run of neighbouring lanes in a warp: a sub-group, or a piece of a work-group.
struct Segment {
  U32 width;  ///< a power of two
  U32 size;   ///< less than the width at the end of a work-group or a row
  U32 rank;   ///< this work-item's place in it
  U32 index;  ///< its place in the work-group
  U32 total;  ///< how many the work-group has

  U32 first_lane() const { return target::lane() - rank; }
  target::Lanes lanes() const { return lanes_below(size) << first_lane(); }
};

inline Segment segment_of(U32 width, bool by_row) {
  const U32 extent = by_row ? urr_state()->range.local_size[0] : local_linear_size();
  const U32 place = by_row ? urr_state()->local_id[0] : local_linear_id();
  const U32 shift = __builtin_ctz(width);
  const U32 count = (extent + width - 1) >> shift;
  return {.width = width,
          .size = lesser(width, extent - (place & -width)),
          .rank = place & (width - 1),
          .index = (place >> shift) + (by_row ? count * local_row() : 0),
          .total = by_row ? count * local_rows() : count};
}

inline Segment own_sub_group() {
  return segment_of(urr_sub_group_size(), urr_state()->row_unit != 0);
}

/// The sub-group, for operations in which its work-items exchange values or wait for each other.
inline Segment talking_sub_group() {
  if (urr_sub_group_size() > target::warp_size()) {
    urr_unsupported("collectives on sub-groups that are wider than the device's warp");
  }
  return own_sub_group();
}

inline Vector<U32, 4> as_ballot(U64 mask) {
  return {U32(mask), U32(mask >> 32), 0, 0};
}
inline U64 mask_below(U32 count) {
  return count >= 64 ? ~U64(0) : (U64(1) << count) - 1;
}

}  // namespace urr::device

namespace urr::builtins {

U64 BuiltInWorkgroupId(U32 d) {
  return along(urr_state()->group_id, d, 0);
}
U64 BuiltInLocalInvocationId(U32 d) {
  return along(urr_state()->local_id, d, 0);
}
U64 BuiltInNumWorkgroups(U32 d) {
  return along(urr_state()->range.group_count, d, 1);
}
U64 BuiltInWorkgroupSize(U32 d) {
  return along(urr_state()->range.local_size, d, 1);
}
U64 BuiltInEnqueuedWorkgroupSize(U32 d) {
  return BuiltInWorkgroupSize(d);
}
U64 BuiltInGlobalOffset(U32 d) {
  return along(urr_state()->range.global_offset, d, 0);
}
U64 BuiltInGlobalSize(U32 d) {
  return BuiltInNumWorkgroups(d) * BuiltInWorkgroupSize(d);
}
U64 BuiltInGlobalInvocationId(U32 d) {
  return BuiltInWorkgroupId(d) * BuiltInWorkgroupSize(d) + BuiltInLocalInvocationId(d) +
         BuiltInGlobalOffset(d);
}
U64 BuiltInGlobalLinearId() {
  const auto id = [](U32 d) { return BuiltInGlobalInvocationId(d) - BuiltInGlobalOffset(d); };
  return id(0) + BuiltInGlobalSize(0) * (id(1) + BuiltInGlobalSize(1) * id(2));
}
U64 BuiltInLocalInvocationIndex() {
  return local_linear_id();
}
U32 BuiltInWorkDim() {
  return urr_state()->range.dimensions;
}

U32 BuiltInSubgroupSize() {
  return own_sub_group().size;
}
U32 BuiltInSubgroupMaxSize() {
  return urr_sub_group_size();
}
U32 BuiltInNumSubgroups() {
  return own_sub_group().total;
}
U32 BuiltInNumEnqueuedSubgroups() {
  return own_sub_group().total;
}
U32 BuiltInSubgroupId() {
  return own_sub_group().index;
}
U32 BuiltInSubgroupLocalInvocationId() {
  return own_sub_group().rank;
}

Vector<U32, 4> BuiltInSubgroupEqMask() {
  return as_ballot(U64(1) << own_sub_group().rank);
}
Vector<U32, 4> BuiltInSubgroupLtMask() {
  return as_ballot(mask_below(own_sub_group().rank));
}
Vector<U32, 4> BuiltInSubgroupLeMask() {
  return as_ballot(mask_below(own_sub_group().rank + 1));
}
Vector<U32, 4> BuiltInSubgroupGeMask() {
  return as_ballot(mask_below(urr_sub_group_size())) & ~BuiltInSubgroupLtMask();
}
Vector<U32, 4> BuiltInSubgroupGtMask() {
  return as_ballot(mask_below(urr_sub_group_size())) & ~BuiltInSubgroupLeMask();
}

U32 BuiltInGlobalHWThreadID() {
  return target::hardware_thread();
}
U32 BuiltInSubDeviceID() {
  return 0;
}
U64 ReadClock(int scope) {
  return target::clock(scope);
}

void MemoryBarrier(int scope, int semantics) {
  if (semantics & any_order) target::fence(scope);
}
void ControlBarrier(int execution, int memory, int semantics) {
  if (memory < work_group) MemoryBarrier(memory, semantics);
  if (execution == work_group) {
    target::block_barrier();
  } else if (execution == sub_group) {
    if (memory == work_group) MemoryBarrier(memory, semantics);
    target::warp_barrier(talking_sub_group().lanes());
  } else if (execution == invocation) {
    MemoryBarrier(memory, semantics);
  } else {
    urr_unsupported("a barrier across work-groups");
  }
}
// The wait alone is a whole barrier, which promises more than the pair does.
void ControlBarrierArrive(int, int memory, int semantics) {
  MemoryBarrier(memory, semantics);
}
void ControlBarrierWait(int execution, int memory, int semantics) {
  ControlBarrier(execution, memory, semantics);
}

constexpr int local_storage = 4;
constexpr int global_storage = 5;
constexpr int private_storage = 7;

void* GenericCastToPtrExplicit(void* pointer, int storage) {
  const int found = target::is_local(pointer)     ? local_storage
                    : target::is_private(pointer) ? private_storage
                                                  : global_storage;
  return found == storage ? pointer : nullptr;
}
U32 GenericPtrMemSemantics(void* pointer) {
  constexpr U32 local_memory = 0x100;
  constexpr U32 global_memory = 0x200;
  if (target::is_local(pointer)) return local_memory;
  return target::is_private(pointer) ? 0 : global_memory;
}

}  // namespace urr::builtins
