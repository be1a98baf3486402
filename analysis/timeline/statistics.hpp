// Questions to a timeline that take a pass over it. Each may run on any thread, and gives up with
// a part of the answer when it is stopped.
#pragma once

#include "analysis/timeline/timeline.hpp"

namespace urr::timeline {

/// The lengths of the spans of one name.
struct Distribution {
  std::uint32_t name = 0;
  std::uint64_t count = 0;
  Time total = 0;
  Time median = 0;
  /// The least length that 95% of them do not exceed.
  Time p95 = 0;
  Time shortest = far_away;
  Time longest = -1;
  CallId longest_call{};
  std::uint64_t bytes = 0;
  /// From the shortest to the longest, in eight steps for each doubling.
  std::vector<std::uint32_t> histogram;

  double bytes_per_second() const { return total > 0 ? bytes * 1e9 / total : 0; }
};

/// For the commands with device times, or the calls that returned, that meet an interval. The
/// greatest total comes first.
std::vector<Distribution> measure(const Schedule& schedule, Interval interval = {},
                                  const std::stop_token& stop = {});
std::vector<Distribution> measure(const Calls& calls, Interval interval = {},
                                  const std::stop_token& stop = {});

/// For how long within an interval a lane had at least one timed span.
Time busy_time(const Lane& lane, Interval interval);

struct CallFilter {
  enum class Sort : std::uint8_t { all, commands, no_queries, waits, failed, unfinished };

  /// A part of the function's or the kernel's name, in any letter case.
  std::string text;
  Sort sort = Sort::all;
  /// An index into Timeline::threads.
  std::optional<std::uint32_t> thread;
  /// Only the calls, or the commands, with this index into Timeline::names.
  std::optional<std::uint32_t> name;
  std::optional<Interval> interval;

  bool passes_all() const {
    return text.empty() && sort == Sort::all && !thread && !name && !interval;
  }
};

/// The numbers of the calls that pass, out of all or out of some.
std::vector<std::uint32_t> filter_calls(const Timeline& timeline, const CallFilter& filter,
                                        const std::vector<std::uint32_t>* among = nullptr,
                                        const std::stop_token& stop = {});

/// Whether a text holds a part, in any letter case.
bool mentions(std::string_view text, std::string_view part);

}  // namespace urr::timeline
