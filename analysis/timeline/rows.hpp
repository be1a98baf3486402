// Things in time, with summaries that make a picture of them cost by its pixels.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "support/ids.hpp"

namespace urr::timeline {

/// Nanoseconds since the recorded process started.
using Time = std::int64_t;
/// No time lies further from zero, so differences cannot overflow.
inline constexpr Time far_away = Time{1} << 60;

struct Interval {
  Time begin = -far_away;
  Time end = far_away;

  Time length() const { return end - begin; }
  bool meets(Interval other) const { return begin <= other.end && other.begin <= end; }
  Interval shifted(Time distance) const { return {begin + distance, end + distance}; }
  Interval joined(Interval other) const {
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  bool operator==(const Interval&) const = default;
};

enum class Kind : std::uint8_t { kernel, copy, fill, wait, memory, build, other, unfinished };
inline constexpr int kind_count = 8;

/// A call on its thread, or a command on its queue.
struct Span {
  Interval time;
  /// When a command was submitted. For a call it is time.begin.
  Time submitted = 0;
  CallId call{};
  /// An index into Timeline::names.
  std::uint32_t name = 0;
  Kind kind{};
};

/// Holds spans in a compact form, and knows each by a number.
class SpanSource {
 public:
  SpanSource() = default;
  /// Rows point to their source.
  SpanSource(const SpanSource&) = delete;
  SpanSource& operator=(const SpanSource&) = delete;
  virtual ~SpanSource() = default;

  virtual void expand(std::span<const std::uint32_t> items, Span* spans) const = 0;
};

/// Nanoseconds spent in spans of each kind, and with a command submitted but not started.
struct Load {
  std::array<float, kind_count> busy{};
  float queued = 0;
};

/// Columns of equal width, from a time on.
struct Grid {
  double begin = 0;
  double step = 1;
  int columns = 0;
};

/// What a row looks like on a grid.
struct Picture {
  /// The spans that are wide enough to be drawn one by one.
  std::vector<Span> spans;
  /// For each column, the sum of the others, and all the waiting.
  std::vector<Load> loads;
  /// How many spans and summaries were read to make it.
  std::size_t effort = 0;
};

/// Spans in the order of their starts, as a rule without overlap.
class Row {
 public:
  Row(const SpanSource& source, std::vector<std::uint32_t> items);

  bool empty() const { return items_.empty(); }
  std::size_t size() const { return items_.size(); }
  Span operator[](std::size_t index) const;

  void draw(const Grid& grid, Picture& picture) const;
  /// The index of the first span that starts at or after a time.
  std::size_t first_from(Time time) const;
  /// The span at a time, or else the nearest within the tolerance.
  std::optional<Span> near(Time time, Time tolerance) const;
  /// Passes on, in order, each span that meets the interval.
  void visit(Interval interval, const std::function<void(const Span&)>& visitor) const;
  Row only(const std::function<bool(const Span&)>& wanted) const;

 private:
  struct Summary {
    Interval extent{far_away, -far_away};
    Load load;
  };
  class Canvas;

  template <typename Visitor>
  void visit_leaf(std::size_t leaf, const Visitor& visitor) const;
  void draw(std::size_t level, std::size_t index, Canvas& canvas) const;

  const SpanSource* source_;
  std::vector<std::uint32_t> items_;
  /// The first level sums up a few spans each, and the last one all.
  std::vector<std::vector<Summary>> levels_;
};

/// A quantity that changes in steps, from zero.
class Series {
 public:
  /// A time before the last one counts as that.
  void add(Time time, std::uint64_t value);
  /// Ends the adding, and makes peak() work.
  void finish();

  std::size_t size() const { return times_.size(); }
  Time time(std::size_t step) const { return times_[step]; }
  std::uint64_t value(std::size_t step) const { return tree_[size() + step]; }
  std::uint64_t peak(Interval interval = {}) const;

 private:
  std::vector<Time> times_;
  /// A binary tree of maxima, whose second half is the values.
  std::vector<std::uint64_t> tree_;
};

}  // namespace urr::timeline
