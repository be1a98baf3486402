#include "spirv/touches.hpp"

#include <algorithm>

namespace urr::spirv {
namespace {

constexpr std::size_t most_touches_alike = 8;

bool same_shape(const Lattice& left, const Lattice& right, unsigned first_axis) {
  bool is_same = left.rank == right.rank;
  for (unsigned axis = first_axis; is_same && axis < left.rank; ++axis) {
    is_same = left.axes[axis].stride == right.axes[axis].stride &&
              left.axes[axis].count == right.axes[axis].count;
  }
  return is_same;
}

/// Joins two sets of bytes if that loses nothing: their runs touch, and repeat alike.
bool absorb(Lattice& into, const Lattice& other) {
  if (into.is_exact != other.is_exact || !same_shape(into, other, 1)) return false;
  if (into.low == other.low && same_shape(into, other, 0)) return true;
  if (into.rank == 0 || into.axes[0].stride != 1 || other.axes[0].stride != 1) return false;
  const std::int64_t left_end = into.low + into.axes[0].count;
  const std::int64_t right_end = other.low + other.axes[0].count;
  if (std::max(into.low, other.low) > std::min(left_end, right_end)) return false;
  const std::int64_t first = std::min(into.low, other.low);
  Lattice both = Lattice::strided(first, 1, std::max(left_end, right_end) - first);
  for (unsigned axis = 1; axis < into.rank; ++axis) {
    both = both + Lattice::strided(0, into.axes[axis].stride, into.axes[axis].count);
  }
  both.is_exact = both.is_exact && into.is_exact;
  into = both;
  return true;
}

}  // namespace

void add_touch(std::vector<Touch>& touches, const Touch& touch) {
  std::size_t alike = 0;
  for (Touch& known : touches) {
    if (known.base != touch.base || known.mode != touch.mode) continue;
    if (!absorb(known.bytes, touch.bytes)) {
      if (++alike < most_touches_alike) continue;
      known.bytes = known.bytes | touch.bytes;
    }
    known.inputs |= touch.inputs;
    known.is_shifted = known.is_shifted || touch.is_shifted;
    known.is_claimed = known.is_claimed || touch.is_claimed;
    known.is_conditional = known.is_conditional && touch.is_conditional;
    known.rests_on_pointers = known.rests_on_pointers || touch.rests_on_pointers;
    return;
  }
  touches.push_back(touch);
}

void drop_overwritten_reads(std::vector<Touch>& touches) {
  for (std::size_t index = touches.size(); index-- > 0;) {
    const Touch& read = touches[index];
    const auto overwrites = [&](const Touch& other) {
      return other.mode == Use::Mode::write && other.base == read.base && other.bytes.is_exact &&
             other.bytes.low == read.bytes.low && same_shape(other.bytes, read.bytes, 0);
    };
    if (read.mode == Use::Mode::read && std::ranges::any_of(touches, overwrites)) {
      touches.erase(touches.begin() + index);
    }
  }
}

}  // namespace urr::spirv
