#include "replay/bench.hpp"

#include <cmath>

#include "replay/repeats.hpp"
#include "support/text.hpp"

namespace urr::replay {
namespace {

constexpr std::size_t transfer = 2;

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// The standard error of the median as a share of it, were the samples normal.
double relative_error(const Timing& timing) {
  constexpr double error_per_spread = 1.4826 * 1.2533;
  return error_per_spread * timing.spread() / timing.median() /
         std::sqrt(static_cast<double>(timing.samples.size()));
}

Badness badness_of(const Report& report) {
  return {report.verdict == Verdict::diverged, report.stop.has_value(),
          report.verdict == Verdict::unchecked, report.verdict == Verdict::close};
}

std::uint64_t length_of(const CommandTimes& command) {
  return command.end - command.start;
}

}  // namespace

double Timing::median() const {
  return median_of(samples);
}

double Timing::spread() const {
  std::vector<double> distances = samples;
  const double middle = median();
  for (double& distance : distances) distance = std::abs(distance - middle);
  return median_of(distances);
}

Bench::Bench(trace::Reader& reader, Options options)
    : reader_(&reader), options_(std::move(options)) {
  options_.keeps_commands = options_.measures = options_.timing = true;
}

void Bench::run(bool counts) {
  Report report = replay(*reader_, options_);
  const std::vector<CommandTimes> commands = std::move(report.commands);
  if (badness_of(report) >= badness_of(report_) || report_.device.empty()) {
    report_ = report;
  } else if (report.stop) {
    report_.stop = report.stop;
    report_.stop_reason = report.stop_reason;
  }
  if (report.stop || !counts) return;

  std::map<std::string, DeviceTime> by_name;
  std::uint64_t on_device = report.graphs.nanoseconds;
  for (const DeviceTime& kernel : report.kernels) {
    by_name[kernel.name].runs += kernel.runs;
    by_name[kernel.name].nanoseconds += kernel.nanoseconds;
    on_device += kernel.nanoseconds;
  }
  if (report.graphs.runs != 0) by_name["(command buffers)"] = report.graphs;
  for (const auto& [name, time] : by_name) {
    Timing& timing = kernels_[name];
    timing.name = name;
    timing.count = time.runs;
    timing.samples.push_back(static_cast<double>(time.nanoseconds) /
                             static_cast<double>(time.runs));
  }
  const std::array sums{report.compile_nanoseconds, report.submit_nanoseconds,
                        report.transfers.nanoseconds, on_device, report.wall_nanoseconds};
  for (std::size_t total = 0; total < sums.size(); ++total) {
    totals_.at(total).samples.push_back(static_cast<double>(sums.at(total)));
  }
  totals_[transfer].count = report.transfers.runs;

  if (best_.size() != commands.size()) best_ = commands;
  for (std::size_t index = 0; index < commands.size(); ++index) {
    if (length_of(commands[index]) < length_of(best_[index])) best_[index] = commands[index];
  }
}

Timings Bench::timings() const {
  const auto& names = reader_->summary().kernels;
  std::vector<std::uint64_t> least(names.size());
  for (const CommandTimes& command : best_) {
    if (command.kernel < least.size()) least[command.kernel] += length_of(command);
  }
  std::map<std::string, double> least_by_name;
  for (std::size_t index = 0; index < names.size(); ++index) {
    least_by_name[demangle(names[index].name)] += static_cast<double>(least[index]);
  }

  Timings timings{.totals = {totals_.begin(), totals_.end()}};
  for (const auto& [name, timing] : kernels_) {
    timings.kernels.push_back(timing);
    timings.kernels.back().best = least_by_name[name] / static_cast<double>(timing.count);
  }
  for (auto* group : {&timings.kernels, &timings.totals}) {
    for (Timing& timing : *group) {
      if (timing.best == 0 && !timing.samples.empty())
        timing.best = std::ranges::min(timing.samples);
    }
  }
  std::ranges::stable_sort(timings.kernels, std::greater(), [](const Timing& timing) {
    return timing.median() * static_cast<double>(timing.count);
  });
  return timings;
}

std::optional<Change> compare(const Timing& now, const Timing& baseline, double threshold) {
  if (now.median() <= 0 || baseline.median() <= 0) return std::nullopt;
  // What a timer and a launch add to any one measurement, in nanoseconds.
  constexpr double jitter = 2000;
  Change change{
      now.median() / baseline.median(),
      3 * std::hypot(relative_error(now), relative_error(baseline)) + jitter / baseline.median()};
  change.is_regression = change.ratio > 1 + std::max(threshold, change.noise) &&
                         now.best > (1 + threshold) * baseline.best;
  return change;
}

}  // namespace urr::replay
