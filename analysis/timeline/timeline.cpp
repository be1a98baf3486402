#include "analysis/timeline/timeline.hpp"

#include <algorithm>
#include <optional>

#include "support/format.hpp"

namespace urr::timeline {
namespace {

/// Further overlapping commands share the last row.
constexpr std::size_t most_rows = 64;
/// Each reading of a device's clock moves it a little against the host's. On an in-order queue, an
/// overlap below this is that error.
constexpr Time clock_error = 10'000;

void erase_all(std::string& text, std::string_view part) {
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at)) {
    text.erase(at, part.size());
  }
}

using Items = std::vector<std::uint32_t>;

std::vector<Items> stack(std::vector<Command>& commands, Items items, bool in_order) {
  const auto start_of = [&](std::uint32_t item) { return commands[item].time.begin; };
  // Most commands start in the order of their submission, so only the others are sorted.
  Items early;
  Time latest = -far_away;
  std::erase_if(items, [&](std::uint32_t item) {
    latest = std::max(latest, start_of(item));
    if (start_of(item) < latest) early.push_back(item);
    return start_of(item) < latest;
  });
  std::ranges::stable_sort(early, {}, start_of);
  const auto middle = items.insert(items.end(), early.begin(), early.end());
  std::ranges::inplace_merge(items, middle, {}, start_of);
  std::vector<Items> rows;
  std::vector<Time> ends;
  for (const std::uint32_t item : items) {
    Command& command = commands[item];
    if (const Time overlap = ends.empty() ? 0 : ends.front() - command.time.begin;
        in_order && overlap > 0 && overlap < clock_error) {
      command.time = command.time.shifted(overlap);
    }
    std::size_t row = 0;
    while (row < ends.size() && row + 1 < most_rows && ends[row] > command.time.begin) ++row;
    if (row == rows.size()) {
      rows.emplace_back();
      ends.emplace_back();
    }
    rows[row].push_back(item);
    ends[row] = command.time.end;
    command.row = row;
  }
  return rows;
}

void line_up_untimed(std::vector<Command>& commands, const Items& items, std::size_t row) {
  Time next = far_away;
  for (std::size_t index = items.size(); index-- > 0;) {
    Command& command = commands[items[index]];
    const Time begin = std::min(command.submitted, next);
    command.time = {begin, std::clamp(command.time.end, begin, next)};
    command.row = row;
    next = begin;
  }
}

/// The difference of two readings of a clock, within what a Time can be added to.
Time between(std::uint64_t earlier, std::uint64_t later) {
  return std::clamp(static_cast<Time>(later - earlier), -far_away / 4, far_away / 4);
}

bool share_a_clock(const Timeline& one, const Timeline& other) {
  if (one.boot != 0 && other.boot != 0) return one.boot == other.boot;
  // Traces without a boot have their date in whole seconds.
  return std::abs(between(one.date - one.origin, other.date - other.origin)) < 2'000'000'000;
}

/// Processes that ran together, with their offsets from the first.
using Run = std::vector<std::pair<const Timeline*, Time>>;

/// Where a process starts in a run, if it belongs there. None of the run started later.
std::optional<Time> offset_in(const Run& run, const Timeline& later) {
  // Ranks need not overlap: one may be done with its device before another starts on its own.
  constexpr Time longest_gap = 60'000'000'000;
  const bool is_new_rank = later.rank >= 0 && std::ranges::none_of(run, [&](const auto& member) {
                             return member.first->rank == later.rank;
                           });
  // The wall clock is for want of a better: machines set theirs only roughly alike.
  for (const bool needs_shared_clock : {true, false}) {
    for (const auto& [earlier, offset] : run) {
      const bool is_same_job = is_new_rank && earlier->rank >= 0 && earlier->ranks == later.ranks;
      if (needs_shared_clock ? !share_a_clock(*earlier, later) : !is_same_job) continue;
      const Time distance = needs_shared_clock ? between(earlier->origin, later.origin)
                                               : between(earlier->date, later.date);
      if (std::abs(distance) < earlier->extent.end + (is_same_job ? longest_gap : 0)) {
        return std::clamp(offset + distance, -far_away / 4, far_away / 4);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::string brief_name(std::string_view demangled) {
  std::string text(demangled);
  erase_all(text, "(anonymous namespace)::");
  std::string brief;
  int depth = 0;
  for (const char letter : text) {
    if (letter == '(') ++depth;
    if (depth == 0) brief += letter;
    if (letter == ')' && depth > 0) --depth;
  }
  erase_all(brief, "operator const::");
  // What SYCL puts around a kernel whose range it rounds up.
  for (const std::string_view wrapper :
       {"sycl::detail::__pf_kernel_wrapper<", "sycl::detail::RoundedRangeKernel<"}) {
    if (!brief.starts_with(wrapper)) continue;
    brief = brief.substr(wrapper.size(), brief.size() - wrapper.size() - 1);
    if (brief.starts_with("sycl::item<") && brief.find(">, ") != std::string::npos) {
      brief.erase(0, brief.find(' ', brief.find(">, ") + 3) + 1);
    }
  }
  return brief.empty() ? text : brief;
}

std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, kind_count> names{
      "kernel", "copy", "fill", "wait", "allocation", "build", "other", "unfinished"};
  return names[static_cast<int>(kind)];
}

void Calls::expand(std::span<const std::uint32_t> items, Span* spans) const {
  for (const std::uint32_t item : items) *spans++ = span(CallId{item});
}

void Schedule::expand(std::span<const std::uint32_t> items, Span* spans) const {
  for (const std::uint32_t item : items) *spans++ = span(commands[item]);
}

const Command* Schedule::find(CallId call) const {
  const auto found = std::ranges::lower_bound(commands, number(call), {}, &Command::call);
  return found != commands.end() && found->call == number(call) ? &*found : nullptr;
}

void Schedule::arrange(std::span<const Queue> queues) {
  std::vector<Items> timed(queues.size());
  std::vector<Items> untimed(queues.size());
  for (std::uint32_t item = 0; item < commands.size(); ++item) {
    (commands[item].is_timed() ? timed : untimed)[commands[item].queue].push_back(item);
  }
  for (std::size_t queue = 0; queue < queues.size(); ++queue) {
    Lane& lane = lanes.emplace_back(format("queue#{}", queues[queue].number));
    for (Items& row : stack(commands, std::move(timed[queue]), queues[queue].in_order)) {
      lane.rows.emplace_back(*this, std::move(row));
    }
    if (untimed[queue].empty()) continue;
    line_up_untimed(commands, untimed[queue], lane.rows.size());
    lane.rows.emplace_back(*this, std::move(untimed[queue]));
    lane.has_untimed_row = true;
  }
}

const Name* Timeline::kernel_of(const Label& label) const {
  const bool is_named = label.kernel < kernel_names.size() && kernel_names[label.kernel] != 0;
  return is_named ? &names[kernel_names[label.kernel]] : nullptr;
}

std::vector<std::uint32_t> Timeline::queue_order() const {
  std::vector<std::uint32_t> order;
  for (std::uint32_t queue = 0; queue < queues.size(); ++queue) {
    if (!schedule.lanes[queue].rows.empty()) order.push_back(queue);
  }
  std::ranges::stable_sort(order, {}, [&](std::uint32_t queue) { return queues[queue].device; });
  return order;
}

Interval Timeline::busy_part() const {
  const std::vector<Command>& commands = schedule.commands;
  if (commands.empty() || !incompleteness.empty()) return extent;
  // Start from the shortest stretch that holds three quarters of the commands.
  const std::size_t count = commands.size() - commands.size() / 4;
  const auto stretch = [&](std::size_t first) {
    return Interval{commands[first].submitted, commands[first + count - 1].time.end};
  };
  Interval core = stretch(0);
  for (std::size_t first = 1; first + count <= commands.size(); ++first) {
    if (stretch(first).length() < core.length()) core = stretch(first);
  }
  const Time slack = std::max(core.length(), extent.length() / 30);
  const Interval reach{core.begin - slack, core.end + slack};
  for (const Command& command : commands) {
    if (command.submitted >= reach.begin && command.time.end <= reach.end) {
      core = core.joined({command.submitted, command.time.end});
    }
  }
  return core.length() > 0 && core.length() < extent.length() / 4 ? core : extent;
}

std::vector<Time> align(std::span<const Timeline* const> timelines) {
  std::vector<const Timeline*> order(timelines.begin(), timelines.end());
  std::ranges::sort(order, {},
                    [](const Timeline* one) { return std::pair(one->date, one->origin); });
  std::vector<Run> runs;
  for (const Timeline* later : order) {
    auto run = runs.rbegin();
    std::optional<Time> offset;
    while (run != runs.rend() && !(offset = offset_in(*run, *later))) ++run;
    (offset ? *run : runs.emplace_back()).emplace_back(later, offset.value_or(0));
  }

  std::vector<Time> offsets(timelines.size());
  for (const Run& run : runs) {
    const Time first = std::ranges::min(run, {}, &Run::value_type::second).second;
    for (const auto& [timeline, offset] : run) {
      offsets[std::ranges::find(timelines, timeline) - timelines.begin()] = offset - first;
    }
  }
  return offsets;
}

}  // namespace urr::timeline
