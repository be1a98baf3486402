#include "spirv/lattice.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace urr::spirv {
namespace {

using Axis = Lattice::Axis;
using Wide = __int128_t;

/// Keeps the sum and the difference of any two members within 64 bits.
bool fits(Wide low, Wide high) {
  return low > -Lattice::limit && high < Lattice::limit;
}

std::int64_t extent(Axis axis) {
  return axis.stride * (axis.count - 1);
}

/// One axis that covers the sums of both.
Axis folded(Axis inner, Axis outer, bool& is_exact) {
  const std::int64_t stride = std::gcd(inner.stride, outer.stride);
  is_exact = is_exact && stride == inner.stride && outer.stride / stride <= inner.count;
  return {stride, (extent(inner) + extent(outer)) / stride + 1};
}

}  // namespace

Lattice Lattice::any() {
  return between(1 - limit, limit - 1);
}

Lattice Lattice::strided(std::int64_t first, std::int64_t stride, std::int64_t count) {
  const Wide last = first + Wide{stride} * (count - 1);
  if (count < 1 || !fits(first, last)) return any();
  Lattice made{first, static_cast<std::int64_t>(last)};
  if (last != first) made.axes[made.rank++] = {stride, count};
  return made;
}

Lattice Lattice::between(std::int64_t first, std::int64_t last) {
  Lattice made = strided(first, 1, last - first + 1);
  made.is_exact = false;
  return made;
}

std::int64_t Lattice::grain() const {
  std::int64_t common = 0;
  for (unsigned axis = 0; axis < rank; ++axis) common = std::gcd(common, axes[axis].stride);
  return common;
}

Lattice Lattice::derived_from(const Lattice& origin) const {
  Lattice made = *this;
  made.is_exact = is_exact && origin.is_exact;
  made.is_endless = is_endless || origin.is_endless;
  made.sources |= origin.sources;
  made.bases |= origin.bases;
  return made;
}

Lattice Lattice::operator+(const Lattice& other) const {
  if (!fits(low + other.low, high + other.high) || (bases != 0 && other.bases != 0)) {
    return any().derived_from(*this).derived_from(other);
  }
  Lattice sum = is_single() ? other.derived_from(*this) : derived_from(other);
  sum.low = low + other.low;
  sum.high = high + other.high;
  if (is_single() || other.is_single()) return sum;

  sum.is_exact = sum.is_exact && (sources & other.sources) == 0;
  std::array<Axis, 6> all{};
  const auto end = std::merge(axes.begin(), axes.begin() + rank, other.axes.begin(),
                              other.axes.begin() + other.rank, all.begin(),
                              [](Axis left, Axis right) { return left.stride < right.stride; });
  std::size_t kept = 0;
  std::int64_t inside = 0;
  for (auto next = all.begin(); next != end; ++next) {
    Axis axis = *next;
    while (kept != 0 &&
           (axis.stride <= inside || axis.stride - extent(all[kept - 1]) == all[kept - 1].stride)) {
      inside -= extent(all[--kept]);
      axis = folded(all[kept], axis, sum.is_exact);
    }
    all[kept++] = axis;
    inside += extent(axis);
  }
  std::size_t first = 0;
  for (; kept - first > sum.axes.size(); ++first) {
    all[first + 1] = folded(all[first], all[first + 1], sum.is_exact);
  }
  sum.rank = kept - first;
  std::copy_n(all.begin() + first, sum.rank, sum.axes.begin());
  return sum;
}

Lattice Lattice::operator*(const Lattice& other) const {
  if (is_single() && !other.is_single()) return other * *this;
  const auto [least, most] = std::minmax({Wide{low} * other.low, Wide{low} * other.high,
                                          Wide{high} * other.low, Wide{high} * other.high});
  if (!fits(least, most) || (bases | other.bases) != 0) {
    return any().derived_from(*this).derived_from(other);
  }
  if (!other.is_single()) return between(least, most).derived_from(*this).derived_from(other);
  if (other.low == 0) return {};
  Lattice product = derived_from(other);
  product.low = least;
  product.high = most;
  for (unsigned axis = 0; axis < rank; ++axis) product.axes[axis].stride *= std::abs(other.low);
  return product;
}

Lattice Lattice::operator|(const Lattice& other) const {
  const std::int64_t first = std::min(low, other.low);
  const std::int64_t stride = std::gcd(std::gcd(grain(), other.grain()), low - other.low);
  if (stride == 0) return derived_from(other);
  Lattice both = strided(first, stride, (std::max(high, other.high) - first) / stride + 1);
  const auto is_a_run = [&](const Lattice& part) {
    return part.is_single() || (part.rank == 1 && part.axes[0].stride == stride);
  };
  both.is_exact = is_a_run(*this) && is_a_run(other) && bases == other.bases &&
                  std::max(low, other.low) - std::min(high, other.high) <= stride;
  return both.derived_from(*this).derived_from(other);
}

Lattice Lattice::operator/(std::int64_t divisor) const {
  const std::int64_t first = floor_divide(low, divisor);
  const std::int64_t last = floor_divide(high, divisor);
  if (grain() % divisor != 0) {
    Lattice quotient = between(first, last);
    quotient.is_exact = first == last || (rank == 1 && axes[0].stride < divisor);
    return quotient.derived_from(*this);
  }
  Lattice quotient = *this;
  quotient.low = first;
  quotient.high = last;
  for (unsigned axis = 0; axis < rank; ++axis) quotient.axes[axis].stride /= divisor;
  return quotient;
}

Lattice Lattice::operator%(std::int64_t divisor) const {
  const std::int64_t first = floor_remainder(low, divisor);
  if (floor_divide(low, divisor) == floor_divide(high, divisor)) return *this + only(first - low);
  const std::int64_t stride = std::gcd(grain(), divisor);
  Lattice rest = strided(first % stride, stride, divisor / stride);
  // Over whole periods, the remainder varies apart from the quotient.
  const bool is_periodic = rank == 1 && axes[0].stride == stride && first < stride &&
                           axes[0].count % (divisor / stride) == 0;
  rest.is_exact = is_exact && !is_endless && (is_periodic || rest.is_single());
  rest.sources = std::rotl(sources, 29);
  return rest;
}

std::optional<Lattice> Lattice::clipped(std::int64_t first, std::int64_t last) const {
  first = std::max(first, low);
  last = std::min(last, high);
  if (first > last) return std::nullopt;
  if (is_single()) return *this;
  const Axis outer = axes[rank - 1];
  const std::int64_t inside = high - low - extent(outer);
  const std::int64_t from =
      std::max<std::int64_t>(-floor_divide(inside - (first - low), outer.stride), 0);
  const std::int64_t to = std::min((last - low) / outer.stride, outer.count - 1);
  if (from > to) return std::nullopt;

  Lattice part = *this;
  part.low = low + from * outer.stride;
  part.high = low + to * outer.stride + inside;
  part.axes[rank - 1].count = to - from + 1;
  part.is_endless = is_endless && last - first >= std::int64_t{1} << 40;
  if (from == to) {
    --part.rank;
    return part.clipped(first, last);
  }
  if (part.lies_in(first, last)) return part;
  // The bounds matter more than the gaps, where the last run is cut short.
  const std::int64_t stride = grain();
  Lattice line = strided(part.low, stride, (part.high - part.low) / stride + 1).derived_from(part);
  line.is_exact = false;
  return line.clipped(first, last);
}

}  // namespace urr::spirv
