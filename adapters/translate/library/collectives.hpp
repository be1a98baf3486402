// How work-items exchange and combine values. groups.hpp gives these their SPIR-V names.
#pragma once

#include "adapters/translate/library/work_items.hpp"

namespace urr::device {

using target::Lanes;

template <class T>
T read_lane(Lanes members, T value, U32 lane) {
  const U64 bits = bits_of(value);
  U64 result = target::shuffle(members, bits, lane);
  if constexpr (sizeof(T) == 8) result |= U64(target::shuffle(members, bits >> 32, lane)) << 32;
  if constexpr (__is_same(T, bool)) return result & 1;
  return from_bits<T>(result);
}

template <class T>
T read_rank(const Segment& segment, Lanes members, T value, U32 rank) {
  return read_lane(members, value, segment.first_lane() + (rank & (segment.width - 1)));
}

/// The work-items of the sub-group that have come here together.
inline Lanes active_in(const Segment& segment) {
  return target::active_lanes() & segment.lanes();
}

inline U32 lowest_lane(Lanes lanes) {
  return target::warp_size() == 32 ? __builtin_ctz(U32(lanes)) : __builtin_ctzl(lanes);
}

inline void require_group(int scope) {
  if (scope != work_group && scope != sub_group) urr_unsupported("a collective across work-groups");
}

inline bool has_padded_rows() {
  const State& state = *urr_state();
  return state.row_unit != 0 && (state.range.local_size[0] & (state.row_unit - 1)) != 0;
}

/// Whole warps, unless rows are padded to whole sub-groups, which leaves gaps in the warps.
inline Segment work_group_piece() {
  const State& state = *urr_state();
  const bool padded = has_padded_rows();
  return segment_of(padded ? lesser(state.row_unit, target::warp_size()) : target::warp_size(),
                    padded);
}

/// Waits until all have read what the last collective left.
inline void claim_scratch() {
  if (urr_scratch_may_be_busy()) target::block_barrier();
}

template <class T>
T& scratch_slot(U32 index) {
  return reinterpret_cast<T*>(urr_scratch())[index];
}

// An Op has an `identity`, and a function `apply` that combines two values.

template <class Op, class T>
T scan_inclusive(const Segment& segment, T value) {
  const Lanes members = segment.lanes();
#pragma unroll
  for (U32 step = 1; step < target::warp_size(); step *= 2) {
    if (step >= segment.width) break;
    const T earlier = read_lane(members, value, target::lane() - step);
    if (segment.rank >= step) value = Op::apply(earlier, value);
  }
  return value;
}

template <class Op, class T>
T segment_collective(const Segment& segment, int operation, T value) {
  const T inclusive = scan_inclusive<Op>(segment, value);
  if (operation == inclusive_scan) return inclusive;
  if (operation == reduce) return read_rank(segment, segment.lanes(), inclusive, segment.size - 1);
  const T earlier = read_rank(segment, segment.lanes(), inclusive, segment.rank - 1);
  return segment.rank == 0 ? Op::identity : earlier;
}

constexpr U32 slot_batch = 8;

/// Combines the slots from `first` on, up to a batch of them, and none from `end` on. They are
/// loaded at once; the scratch has room for whole batches.
template <class Op, class T>
T combine_batch(U32 first, U32 end) {
  T parts[slot_batch];
  const void* slots = __builtin_assume_aligned(&scratch_slot<T>(first), sizeof(T) == 1 ? 8 : 16);
  __builtin_memcpy(parts, slots, sizeof parts);
  T result = parts[0];
#pragma unroll
  for (U32 i = 1; i < slot_batch; ++i) {
    if (first + i < end) result = Op::apply(result, parts[i]);
  }
  return result;
}

/// For a work-group of whole warps. Constant member masks spare the hardware a check at each step.
template <class Op, class T>
T reduce_whole_warps(T value) {
  const Lanes all = lanes_below(target::warp_size());
#pragma unroll
  for (U32 step = 1; step < target::warp_size(); step *= 2) {
    value = Op::apply(value, read_lane(all, value, target::lane() ^ step));
  }
  if (target::lane() == 0) scratch_slot<T>(local_linear_id() / target::warp_size()) = value;
  target::block_barrier();
  const U32 warps = local_linear_size() / target::warp_size();
  // The common sizes take no loop, so the compiler can leave the work to whoever uses the result.
  T later = Op::identity;
#pragma nounroll
  for (U32 first = slot_batch; first < warps; first += slot_batch) {
    later = Op::apply(later, combine_batch<Op, T>(first, warps));
  }
  const T result = combine_batch<Op, T>(0, warps);
  return warps > slot_batch ? Op::apply(result, later) : result;
}

template <class Op, class T>
T work_group_collective(int operation, T value) {
  claim_scratch();
  const Segment piece = work_group_piece();
  if (operation == reduce && !has_padded_rows() && local_linear_size() % target::warp_size() == 0) {
    return reduce_whole_warps<Op>(value);
  }
  const T inclusive = scan_inclusive<Op>(piece, value);
  if (piece.rank == piece.size - 1) scratch_slot<T>(piece.index) = inclusive;
  target::block_barrier();
  const U32 end = operation == reduce ? piece.total : piece.index;
  T before = scratch_slot<T>(0);
  for (U32 i = 1; i < end; ++i) before = Op::apply(before, scratch_slot<T>(i));
  if (operation == reduce) return before;
  if (operation == inclusive_scan) return end == 0 ? inclusive : Op::apply(before, inclusive);
  const T earlier = read_rank(piece, piece.lanes(), inclusive, piece.rank - 1);
  if (end == 0) return piece.rank == 0 ? Op::identity : earlier;
  return piece.rank == 0 ? before : Op::apply(before, earlier);
}

template <class Op, class T>
T collective(int scope, int operation, T value) {
  require_group(scope);
  if (scope == work_group) return work_group_collective<Op>(operation, value);
  return segment_collective<Op>(talking_sub_group(), operation, value);
}

/// Combines the values of whichever work-items take part. `cluster` is for clustered_reduce.
template <class Op, class T>
T partial_collective(int scope, int operation, T value, U32 cluster) {
  if (scope != sub_group) return collective<Op>(scope, operation, value);
  const Segment segment = talking_sub_group();
  const Lanes members = active_in(segment);
  const U32 lane = target::lane();
  Lanes wanted = members;
  if (operation == clustered_reduce) {
    if (cluster < segment.width) wanted &= lanes_below(cluster) << (lane & ~(cluster - 1));
  } else if (members == segment.lanes()) {
    return segment_collective<Op>(segment, operation, value);
  } else if (operation != reduce) {
    wanted &= lanes_below(operation == inclusive_scan ? lane + 1 : lane);
  }
  T result = Op::identity;
  for (Lanes left = members; left != 0; left &= left - 1) {
    const U32 source = lowest_lane(left);
    const T other = read_lane(members, value, source);
    if (wanted >> source & 1) {
      result = source == lowest_lane(wanted) ? other : Op::apply(result, other);
    }
  }
  return result;
}

#define URR_OPERATOR(Name, start, result)       \
  template <class T>                            \
  struct Name {                                 \
    static constexpr T identity = start;        \
    static T apply(T a, T b) { return result; } \
  };
URR_OPERATOR(Sum, T(0), (a + b))
URR_OPERATOR(IntegerProduct, T(1), (U64(a) * b))
URR_OPERATOR(FloatProduct, T(1), (a * b))
URR_OPERATOR(UnsignedMin, T(-1), lesser(a, b))
URR_OPERATOR(UnsignedMax, T(0), greater(a, b))
URR_OPERATOR(SignedMin, T(top_bit<T> - 1), lesser(a, b))
URR_OPERATOR(SignedMax, T(top_bit<T>), greater(a, b))
URR_OPERATOR(FloatMin, infinity<T>, __builtin_elementwise_min(a, b))
URR_OPERATOR(FloatMax, -infinity<T>, __builtin_elementwise_max(a, b))
URR_OPERATOR(BitAnd, T(-1), (a & b))
URR_OPERATOR(BitOr, T(0), (a | b))
URR_OPERATOR(BitXor, T(0), (a ^ b))
#undef URR_OPERATOR

}  // namespace urr::device
