#include "analysis/timeline/rows.hpp"

namespace urr::timeline {
namespace {

constexpr std::size_t leaf_size = 32;
constexpr std::size_t fan_out = 8;
/// In columns. Anything narrower is summed up.
constexpr double narrowest = 2;

/// Something that took no time must still show.
Time weight_of(const Span& span) {
  return std::max<Time>(span.time.length(), 1);
}

}  // namespace

class Row::Canvas {
 public:
  Canvas(const Grid& grid, Picture& picture)
      : picture_(&picture), begin_(grid.begin), scale_(1 / grid.step), columns_(grid.columns) {}

  bool shows(Interval time) const { return place(time.end) >= 0 && place(time.begin) < columns_; }
  bool is_narrow(Interval time) const { return time.length() * scale_ < narrowest; }

  void add(const Summary& summary) {
    spread(summary.extent, [&](Load& load, float share) {
      for (int kind = 0; kind < kind_count; ++kind) {
        load.busy[kind] += share * summary.load.busy[kind];
      }
      load.queued += share * summary.load.queued;
    });
  }

  void add(const Span& span, Interval queued) {
    if (queued.length() > 0 && shows(queued)) {
      spread(queued, [&](Load& load, float share) { load.queued += share * queued.length(); });
    }
    if (!shows(span.time)) return;
    if (!is_narrow(span.time)) return picture_->spans.push_back(span);
    spread(span.time, [&](Load& load, float share) {
      load.busy[static_cast<int>(span.kind)] += share * weight_of(span);
    });
  }

  void count(std::size_t effort) { picture_->effort += effort; }

 private:
  double place(Time time) const { return (time - begin_) * scale_; }

  template <typename Add>
  void spread(Interval time, const Add& add) {
    const double left = place(time.begin);
    const double right = place(time.end);
    const int first = std::max(left, 0.0);
    const int last = std::min(right, columns_ - 1.0);
    if (first == last && left >= 0 && right < columns_) return add(picture_->loads[first], 1);
    for (int column = first; column <= last; ++column) {
      const double covered = std::min(right, column + 1.0) - std::max<double>(left, column);
      add(picture_->loads[column], covered / (right - left));
    }
  }

  Picture* picture_;
  double begin_;
  double scale_;
  int columns_;
};

/// With each span goes the part of its wait in which it was the next to start. These parts do not
/// overlap, however many commands are in flight.
template <typename Visitor>
void Row::visit_leaf(std::size_t leaf, const Visitor& visitor) const {
  const std::size_t first = leaf * leaf_size;
  const std::size_t skipped = first != 0 ? 1 : 0;
  const auto items =
      std::span(items_).subspan(first - skipped, std::min(leaf_size, size() - first) + skipped);
  thread_local std::array<Span, leaf_size + 1> spans;
  source_->expand(items, spans.data());
  Time previous = skipped != 0 ? spans[0].time.begin : -far_away;
  for (const Span& span : std::span(spans).subspan(skipped, items.size() - skipped)) {
    const Time begin = span.time.begin;
    visitor(span, Interval{std::min(std::max(span.submitted, previous), begin), begin});
    previous = begin;
  }
}

Row::Row(const SpanSource& source, std::vector<std::uint32_t> items)
    : source_(&source), items_(std::move(items)) {
  if (items_.empty()) return;
  std::vector<Summary>& leaves = levels_.emplace_back((size() - 1) / leaf_size + 1);
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    Summary summary;
    visit_leaf(leaf, [&](const Span& span, Interval queued) {
      summary.extent = summary.extent.joined({queued.begin, span.time.end});
      summary.load.busy[static_cast<int>(span.kind)] += weight_of(span);
      summary.load.queued += queued.length();
    });
    leaves[leaf] = summary;
  }
  while (levels_.back().size() > 1) {
    std::vector<Summary> parents((levels_.back().size() - 1) / fan_out + 1);
    std::size_t index = 0;
    for (const Summary& child : levels_.back()) {
      Summary& parent = parents[index++ / fan_out];
      parent.extent = parent.extent.joined(child.extent);
      for (int kind = 0; kind < kind_count; ++kind) parent.load.busy[kind] += child.load.busy[kind];
      parent.load.queued += child.load.queued;
    }
    levels_.push_back(std::move(parents));
  }
}

Span Row::operator[](std::size_t index) const {
  Span span;
  source_->expand({&items_[index], 1}, &span);
  return span;
}

void Row::draw(const Grid& grid, Picture& picture) const {
  picture.spans.clear();
  picture.loads.assign(std::max(grid.columns, 0), {});
  picture.effort = 0;
  Canvas canvas(grid, picture);
  if (!empty() && grid.columns > 0) draw(levels_.size() - 1, 0, canvas);
}

void Row::draw(std::size_t level, std::size_t index, Canvas& canvas) const {
  const Summary& summary = levels_[level][index];
  canvas.count(1);
  if (!canvas.shows(summary.extent)) return;
  if (canvas.is_narrow(summary.extent)) return canvas.add(summary);
  if (level == 0) {
    canvas.count(leaf_size);
    return visit_leaf(index, [&](const Span& span, Interval queued) { canvas.add(span, queued); });
  }
  const std::size_t end = std::min((index + 1) * fan_out, levels_[level - 1].size());
  for (std::size_t child = index * fan_out; child < end; ++child) draw(level - 1, child, canvas);
}

std::size_t Row::first_from(Time time) const {
  std::size_t low = 0;
  for (std::size_t high = size(); low < high;) {
    const std::size_t middle = (low + high) / 2;
    if ((*this)[middle].time.begin < time) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::optional<Span> Row::near(Time time, Time tolerance) const {
  const std::size_t next = first_from(time + 1);
  std::optional<Span> nearest;
  for (std::size_t index = next != 0 ? next - 1 : 0; index <= next && index < size(); ++index) {
    const Span span = (*this)[index];
    const Time distance = std::max(span.time.begin - time, time - span.time.end);
    if (distance > tolerance) continue;
    nearest = span;
    tolerance = distance;
  }
  return nearest;
}

void Row::visit(Interval interval, const std::function<void(const Span&)>& visitor) const {
  for (std::size_t leaf = 0; !empty() && leaf < levels_.front().size(); ++leaf) {
    if (!levels_.front()[leaf].extent.meets(interval)) continue;
    visit_leaf(leaf, [&](const Span& span, Interval) {
      if (span.time.meets(interval)) visitor(span);
    });
  }
}

Row Row::only(const std::function<bool(const Span&)>& wanted) const {
  std::vector<std::uint32_t> kept;
  std::size_t index = 0;
  for (std::size_t leaf = 0; index < size(); ++leaf) {
    visit_leaf(leaf, [&](const Span& span, Interval) {
      if (wanted(span)) kept.push_back(items_[index]);
      ++index;
    });
  }
  return {*source_, std::move(kept)};
}

void Series::add(Time time, std::uint64_t value) {
  times_.push_back(times_.empty() ? time : std::max(time, times_.back()));
  tree_.push_back(value);
}

void Series::finish() {
  tree_.insert(tree_.begin(), size(), 0);
  for (std::size_t node = size(); node-- > 1;) {
    tree_[node] = std::max(tree_[2 * node], tree_[2 * node + 1]);
  }
}

std::uint64_t Series::peak(Interval interval) const {
  const auto steps_until = [&](Time time) -> std::size_t {
    return std::ranges::upper_bound(times_, time) - times_.begin();
  };
  std::size_t low = size() + std::max<std::size_t>(steps_until(interval.begin), 1) - 1;
  std::size_t high = size() + steps_until(interval.end);
  std::uint64_t most = 0;
  for (; low < high; low /= 2, high /= 2) {
    if (low % 2 != 0) most = std::max(most, tree_[low++]);
    if (high % 2 != 0) most = std::max(most, tree_[--high]);
  }
  return most;
}

}  // namespace urr::timeline
