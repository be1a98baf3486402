// SPIR-V's group and non-uniform instructions, and Intel's sub-group extensions.
#pragma once

#include "adapters/translate/library/collectives.hpp"

namespace urr::builtins {

#define URR_COLLECTIVE(name, Op, T)                                                \
  static T Group##name(int scope, int operation, T value) {                        \
    return collective<Op<T>>(scope, operation, value);                             \
  }                                                                                \
  static T GroupNonUniform##name(int scope, int operation, T value) {              \
    return partial_collective<Op<T>>(scope, operation, value, 0);                  \
  }                                                                                \
  static T GroupNonUniform##name(int scope, int operation, T value, U32 cluster) { \
    return partial_collective<Op<T>>(scope, operation, value, cluster);            \
  }

template <class U>
struct IntegerGroups {
  URR_COLLECTIVE(IAdd, Sum, U)
  URR_COLLECTIVE(IMul, IntegerProduct, U)
  URR_COLLECTIVE(UMin, UnsignedMin, U)
  URR_COLLECTIVE(UMax, UnsignedMax, U)
  URR_COLLECTIVE(SMin, SignedMin, Signed<U>)
  URR_COLLECTIVE(SMax, SignedMax, Signed<U>)
  URR_COLLECTIVE(BitwiseAnd, BitAnd, U)
  URR_COLLECTIVE(BitwiseOr, BitOr, U)
  URR_COLLECTIVE(BitwiseXor, BitXor, U)
};

template <class T>
struct FloatGroups {
  URR_COLLECTIVE(FAdd, Sum, T)
  URR_COLLECTIVE(FMul, FloatProduct, T)
  URR_COLLECTIVE(FMin, FloatMin, T)
  URR_COLLECTIVE(FMax, FloatMax, T)
};

template <class Bool>
struct LogicalGroups {
  URR_COLLECTIVE(LogicalAnd, BitAnd, Bool)
  URR_COLLECTIVE(LogicalOr, BitOr, Bool)
  URR_COLLECTIVE(LogicalXor, BitXor, Bool)
};
#undef URR_COLLECTIVE

template <class T>
struct Exchanges {
  static T GroupBroadcast(int scope, T value, U32 x, U32 y, U32 z) {
    require_group(scope);
    if (scope == sub_group) {
      const Segment segment = talking_sub_group();
      return read_rank(segment, segment.lanes(), value, x);
    }
    claim_scratch();
    const U32* size = urr_state()->range.local_size;
    if (local_linear_id() == x + size[0] * (y + size[1] * z)) scratch_slot<T>(0) = value;
    target::block_barrier();
    return scratch_slot<T>(0);
  }

  static T SubgroupShuffle(T value, U32 rank) {
    const Segment segment = talking_sub_group();
    return read_rank(segment, active_in(segment), value, rank);
  }
  static T SubgroupShuffleXor(T value, U32 mask) {
    return SubgroupShuffle(value, own_sub_group().rank ^ mask);
  }
  static T SubgroupShuffleDown(T current, T next, U32 delta) {
    const U32 rank = own_sub_group().rank + delta;
    const T near = SubgroupShuffle(current, rank);
    const T far = SubgroupShuffle(next, rank);
    return rank < urr_sub_group_size() ? near : far;
  }
  static T SubgroupShuffleUp(T previous, T current, U32 delta) {
    const U32 rank = own_sub_group().rank;
    const T near = SubgroupShuffle(current, rank - delta);
    const T far = SubgroupShuffle(previous, rank - delta);
    return delta <= rank ? near : far;
  }

  static T GroupNonUniformShuffle(int scope, T value, U32 rank) {
    if (scope != sub_group) urr_unsupported("a shuffle across sub-groups");
    return SubgroupShuffle(value, rank);
  }
  static T GroupNonUniformShuffleXor(int scope, T value, U32 mask) {
    return GroupNonUniformShuffle(scope, value, own_sub_group().rank ^ mask);
  }
  // Past the end the result is undefined; the work-item keeps its own value.
  static T GroupNonUniformShuffleDown(int scope, T value, U32 delta) {
    const Segment segment = own_sub_group();
    const bool inside = delta < segment.size - segment.rank;
    return GroupNonUniformShuffle(scope, value, segment.rank + (inside ? delta : 0));
  }
  static T GroupNonUniformShuffleUp(int scope, T value, U32 delta) {
    const U32 rank = own_sub_group().rank;
    return GroupNonUniformShuffle(scope, value, delta <= rank ? rank - delta : rank);
  }
  static T GroupNonUniformRotate(int scope, T value, U32 delta, U32 cluster) {
    const U32 rank = own_sub_group().rank;
    const U32 inside = cluster - 1;
    return GroupNonUniformShuffle(scope, value, (rank & ~inside) | ((rank + delta) & inside));
  }
  static T GroupNonUniformRotate(int scope, T value, U32 delta) {
    return GroupNonUniformRotate(scope, value, delta, urr_sub_group_size());
  }
  static T GroupNonUniformBroadcast(int scope, T value, U32 rank) {
    return GroupNonUniformShuffle(scope, value, rank);
  }
  static T GroupNonUniformBroadcastFirst(int scope, T value) {
    const Segment segment = talking_sub_group();
    const U32 first = lowest_lane(active_in(segment)) - segment.first_lane();
    return GroupNonUniformShuffle(scope, value, first);
  }
  static bool GroupNonUniformAllEqual(int scope, T value) {
    const bool differs = GroupNonUniformBroadcastFirst(scope, value) != value;
    return target::ballot(active_in(talking_sub_group()), differs) == 0;
  }
};

template struct IntegerGroups<U8>;
template struct IntegerGroups<U16>;
template struct IntegerGroups<U32>;
template struct IntegerGroups<U64>;
template struct FloatGroups<Half>;
template struct FloatGroups<float>;
template struct FloatGroups<double>;
template struct LogicalGroups<bool>;
template struct Exchanges<bool>;
template struct Exchanges<U8>;
template struct Exchanges<U16>;
template struct Exchanges<U32>;
template struct Exchanges<U64>;
template struct Exchanges<Half>;
template struct Exchanges<float>;
template struct Exchanges<double>;

bool GroupAny(int scope, bool predicate) {
  if (scope != sub_group) return collective<BitOr<bool>>(scope, reduce, predicate);
  return target::ballot(talking_sub_group().lanes(), predicate) != 0;
}
bool GroupAll(int scope, bool predicate) {
  return !GroupAny(scope, !predicate);
}

Vector<U32, 4> GroupNonUniformBallot(int scope, bool predicate) {
  if (scope != sub_group) urr_unsupported("a vote across sub-groups");
  const Segment segment = talking_sub_group();
  return as_ballot(target::ballot(active_in(segment), predicate) >> segment.first_lane());
}

static U64 ballot_bits(Vector<U32, 4> ballot) {
  return (U64(ballot.y) << 32 | ballot.x) & mask_below(urr_sub_group_size());
}

bool GroupNonUniformAny(int scope, bool predicate) {
  return ballot_bits(GroupNonUniformBallot(scope, predicate)) != 0;
}
bool GroupNonUniformAll(int scope, bool predicate) {
  return !GroupNonUniformAny(scope, !predicate);
}
bool GroupNonUniformBallotBitExtract(int, Vector<U32, 4> ballot, U32 index) {
  return ballot[index / 32 % 4] >> index % 32 & 1;
}
bool GroupNonUniformInverseBallot(int, Vector<U32, 4> ballot) {
  return ballot_bits(ballot) >> own_sub_group().rank & 1;
}
U32 GroupNonUniformBallotBitCount(int, int operation, Vector<U32, 4> ballot) {
  const U32 rank = own_sub_group().rank;
  const U32 end = operation == reduce ? 64 : operation == inclusive_scan ? rank + 1 : rank;
  return __builtin_popcountl(ballot_bits(ballot) & mask_below(end));
}
U32 GroupNonUniformBallotFindLSB(int, Vector<U32, 4> ballot) {
  return __builtin_ctzg(ballot_bits(ballot), -1);
}
U32 GroupNonUniformBallotFindMSB(int, Vector<U32, 4> ballot) {
  return 63 - __builtin_clzg(ballot_bits(ballot), 64);
}
bool GroupNonUniformElect(int scope) {
  const U32 first = GroupNonUniformBallotFindLSB(scope, GroupNonUniformBallot(scope, true));
  return first == own_sub_group().rank;
}

/// OpGroupAsyncCopy, done at once. The stride applies to the side that is in global memory.
void copy_elements(int scope, char* to, const char* from, U64 count, U64 stride, U64 size,
                   bool to_local) {
  require_group(scope);
  const U32 first = scope == work_group ? local_linear_id() : own_sub_group().rank;
  const U32 step = scope == work_group ? local_linear_size() : own_sub_group().size;
  for (U64 i = first; i < count; i += step) {
    void* destination = to + size * (to_local ? i : i * stride);
    const void* source = from + size * (to_local ? i * stride : i);
    if (size % 4 == 0) {
      __builtin_memcpy(static_cast<U32*>(destination), static_cast<const U32*>(source), size);
    } else {
      __builtin_memcpy(destination, source, size);
    }
  }
}
void GroupWaitEvents(int scope, int, void*) {
  ControlBarrier(scope, scope, acquire_release);
}

}  // namespace urr::builtins
