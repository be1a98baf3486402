#include "analysis/timeline/statistics.hpp"

#include <bit>
#include <cctype>

#include "analysis/dependencies.hpp"

namespace urr::timeline {
namespace {

constexpr int bucket_count = 8 * 60;
/// How many items pass between two looks at the stop token, less one.
constexpr std::size_t stop_mask = 0xffff;

int bucket_of(Time length) {
  const int shift = std::max<int>(std::bit_width(static_cast<std::uint64_t>(length)) - 4, 0);
  return 8 * shift + (length >> shift);
}

/// Finds exact quantiles in two passes. The first counts by bucket, and the second keeps only the
/// lengths in the buckets that hold the quantiles.
class Tally {
 public:
  void count(const Span& span, std::uint64_t bytes) {
    const Time length = span.time.length();
    if (result_.count++ == 0) result_.histogram.resize(bucket_count);
    result_.name = span.name;
    result_.total = std::min(result_.total + length, far_away);
    result_.bytes += bytes;
    result_.shortest = std::min(result_.shortest, length);
    if (length > result_.longest) {
      result_.longest = length;
      result_.longest_call = span.call;
    }
    ++result_.histogram[bucket_of(length)];
  }

  bool empty() const { return result_.count == 0; }

  void choose_buckets() {
    const std::uint64_t count = result_.count;
    ranks_ = {(count - 1) / 2, count / 2, (count * 95 + 99) / 100 - 1};
    std::uint64_t seen = 0;
    std::uint64_t dropped = 0;
    std::size_t next = 0;
    for (int bucket = 0; next < ranks_.size(); ++bucket) {
      seen += result_.histogram[bucket];
      if (ranks_[next] >= seen) dropped += result_.histogram[bucket];
      for (; next < ranks_.size() && ranks_[next] < seen; ++next) {
        buckets_[next] = bucket;
        ranks_[next] -= dropped;
      }
    }
    kept_.reserve(seen - dropped);
  }

  void keep(Time length) {
    if (std::ranges::count(buckets_, bucket_of(length)) != 0) kept_.push_back(length);
  }

  Distribution finish() {
    const auto at_rank = [&](std::size_t which) {
      std::ranges::nth_element(kept_, kept_.begin() + ranks_[which]);
      return kept_[ranks_[which]];
    };
    result_.median = (at_rank(0) + at_rank(1)) / 2;
    result_.p95 = at_rank(2);
    const auto buckets = result_.histogram.begin();
    result_.histogram = std::vector(buckets + bucket_of(result_.shortest),
                                    buckets + bucket_of(result_.longest) + 1);
    return std::move(result_);
  }

 private:
  Distribution result_;
  std::array<std::uint64_t, 3> ranks_{};
  std::array<int, 3> buckets_{};
  std::vector<Time> kept_;
};

/// `each` passes every span, with its bytes, to the function that it is given.
template <typename Each>
std::vector<Distribution> distributions(const Each& each, const std::stop_token& stop) {
  std::vector<Tally> tallies;
  each([&](const Span& span, std::uint64_t bytes) {
    if (tallies.size() <= span.name) tallies.resize(span.name + 1);
    tallies[span.name].count(span, bytes);
  });
  if (stop.stop_requested()) return {};
  for (Tally& tally : tallies) {
    if (!tally.empty()) tally.choose_buckets();
  }
  each([&](const Span& span, std::uint64_t) { tallies[span.name].keep(span.time.length()); });
  if (stop.stop_requested()) return {};
  std::vector<Distribution> result;
  for (Tally& tally : tallies) {
    if (!tally.empty()) result.push_back(tally.finish());
  }
  std::ranges::stable_sort(result, std::greater(), &Distribution::total);
  return result;
}

bool is_of_sort(const Label& label, CallFilter::Sort sort) {
  using enum CallFilter::Sort;
  const schema::FunctionInfo& about = info(label.function);
  switch (sort) {
    case commands: return analysis::is_queued(label.function);
    case no_queries: return about.function_class != schema::FunctionClass::query;
    case waits: return label.kind == Kind::wait;
    case failed: return label.outcome == Outcome::failed;
    default: return true;
  }
}

/// What a label alone can say of a call.
enum class Match : std::uint8_t { no, yes, if_its_command_does };

}  // namespace

std::vector<Distribution> measure(const Schedule& schedule, Interval interval,
                                  const std::stop_token& stop) {
  const auto each = [&](const auto& take) {
    for (const Command& command : schedule.commands) {
      if (command.is_timed() && command.time.meets(interval)) {
        take(Schedule::span(command), command.bytes);
      }
    }
  };
  return distributions(each, stop);
}

std::vector<Distribution> measure(const Calls& calls, Interval interval,
                                  const std::stop_token& stop) {
  const auto each = [&](const auto& take) {
    for (std::uint64_t call = 1; call <= calls.size(); ++call) {
      if ((call & stop_mask) == 0 && stop.stop_requested()) return;
      const Span span = calls.span(CallId{call});
      if (span.kind != Kind::unfinished && span.time.meets(interval)) take(span, 0);
    }
  };
  return distributions(each, stop);
}

Time busy_time(const Lane& lane, Interval interval) {
  Time busy = 0;
  Time covered = interval.begin;
  const auto add = [&](Interval time) {
    const Time end = std::min(time.end, interval.end);
    busy += std::max<Time>(end - std::max(time.begin, covered), 0);
    covered = std::max(covered, end);
  };
  if (lane.timed_rows() == 1) {
    lane.rows.front().visit(interval, [&](const Span& span) { add(span.time); });
    return busy;
  }
  std::vector<Interval> times;
  for (const Row& row : std::span(lane.rows).first(lane.timed_rows())) {
    row.visit(interval, [&](const Span& span) { times.push_back(span.time); });
  }
  std::ranges::sort(times, {}, &Interval::begin);
  std::ranges::for_each(times, add);
  return busy;
}

bool mentions(std::string_view text, std::string_view part) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return part.empty() || !std::ranges::search(text, part, {}, lower, lower).empty();
}

std::vector<std::uint32_t> filter_calls(const Timeline& timeline, const CallFilter& filter,
                                        const std::vector<std::uint32_t>* among,
                                        const std::stop_token& stop) {
  std::vector<bool> is_mentioned;
  is_mentioned.reserve(timeline.names.size());
  for (const Name& name : timeline.names) {
    is_mentioned.push_back(mentions(name.full, filter.text) || mentions(name.brief, filter.text));
  }
  const bool wants_command = filter.name >= schema::function_count;
  std::vector<Match> matches;
  for (const Label& label : timeline.calls.labels) {
    const auto function = static_cast<std::uint32_t>(label.function);
    const Name* kernel = timeline.kernel_of(label);
    const bool is_possible = is_of_sort(label, filter.sort) &&
                             filter.thread.value_or(label.thread) == label.thread &&
                             (wants_command || filter.name.value_or(function) == function);
    const bool is_named = is_mentioned[function] ||
                          (kernel != nullptr && is_mentioned[kernel - timeline.names.data()]);
    const bool may_ask = analysis::is_queued(label.function) && label.outcome != Outcome::failed;
    matches.push_back(!is_possible                 ? Match::no
                      : is_named && !wants_command ? Match::yes
                      : may_ask                    ? Match::if_its_command_does
                                                   : Match::no);
  }

  const std::vector<Command>& commands = timeline.schedule.commands;
  std::size_t next_command = 0;
  const auto passes = [&](std::uint32_t call) {
    const Calls::Entry& entry = timeline.calls.entries[call - 1];
    if (matches[entry.label] == Match::no) return false;
    while (next_command < commands.size() && commands[next_command].call < call) ++next_command;
    const bool is_command = next_command < commands.size() && commands[next_command].call == call;
    const Command* command = is_command ? &commands[next_command] : nullptr;
    if (matches[entry.label] == Match::if_its_command_does &&
        (!is_command || !is_mentioned[command->name] ||
         (wants_command && filter.name != command->name))) {
      return false;
    }
    if (filter.interval && !timeline.calls.time(entry).meets(*filter.interval) &&
        (!is_command || !command->time.meets(*filter.interval))) {
      return false;
    }
    return filter.sort != CallFilter::Sort::unfinished ||
           std::ranges::binary_search(timeline.unfinished, CallId{call});
  };

  const std::size_t count = among != nullptr ? among->size() : timeline.calls.size();
  std::vector<std::uint32_t> passed;
  passed.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    if ((index & stop_mask) == 0 && stop.stop_requested()) break;
    const std::uint32_t call = among != nullptr ? (*among)[index] : index + 1;
    if (passes(call)) passed.push_back(call);
  }
  return passed;
}

}  // namespace urr::timeline
