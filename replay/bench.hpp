// Times a trace over many replays, and judges the times against earlier ones.
#pragma once

#include <map>

#include "replay/replay.hpp"

namespace urr::replay {

/// One kernel's mean time for a launch, or the total of one kind of work, in each run.
struct Timing {
  std::string name;
  /// Launches or commands in a run; zero for the host's work.
  std::uint64_t count = 0;
  std::vector<double> samples;
  /// As a sample would be if every command took the least time that it took in any run.
  double best = 0;

  double median() const;
  /// The median distance of the samples from their median.
  double spread() const;
};

struct Timings {
  /// The one that takes longest in all comes first.
  std::vector<Timing> kernels;
  /// "compile" and "submit" on the host, "transfer" and "device" on the device, and "wall".
  std::vector<Timing> totals;
};

/// Collects runs. Each is a new process, so that none profits from the state that another left.
class Bench {
 public:
  Bench(trace::Reader& reader, Options options);

  /// Keeps no times if the replay stops early.
  void run(bool counts);
  /// The worst of the runs, with the stop of a later one if that stopped.
  const Report& report() const { return report_; }
  Timings timings() const;

 private:
  trace::Reader* reader_;
  Options options_;
  Report report_;
  std::map<std::string, Timing> kernels_;
  std::array<Timing, 5> totals_{{{"compile"}, {"submit"}, {"transfer"}, {"device"}, {"wall"}}};
  /// Each command's shortest run.
  std::vector<CommandTimes> best_;
};

struct Change {
  /// Of the medians.
  double ratio = 1;
  /// How far from 1 the ratio may be by chance.
  double noise = 0;
  bool is_regression = false;
};

/// Noise only ever adds time, so a regression must show in the best times as well as in the
/// medians. The threshold is a share, such as 0.1. Nothing if either has no time.
std::optional<Change> compare(const Timing& now, const Timing& baseline, double threshold);

}  // namespace urr::replay
