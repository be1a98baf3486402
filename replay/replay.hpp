// Runs a trace again, in a child process, and judges it.
#pragma once

#include <functional>

#include "replay/report.hpp"
#include "replay/selector.hpp"
#include "replay/tolerance.hpp"
#include "trace/reader.hpp"

namespace urr::replay {

struct Options {
  /// None, one for all recorded devices, or one for each.
  std::vector<Selector> devices;
  /// "system", "builtin", an adapter's path, or empty to choose.
  std::string adapter;
  bool strict = false;
  /// Seconds without progress after which the backend has hung. Zero follows the recorded times.
  double timeout = 0;
  bool serial = false;
  bool timing = true;
  /// The byte for new device memory, or -1 for none. By default it is the recording's.
  std::optional<int> fill;
  bool list_relocations = false;

  /// By default, floating point is exact on the device that gave the expected results.
  std::optional<Tolerance> tolerance;
  /// Where several name one memory, the last counts.
  std::vector<TypeChoice> types;
  /// More than one finds the outputs that vary.
  std::uint64_t runs = 1;

  /// A device that runs in step, and whose outputs are expected in place of the recorded ones.
  std::vector<Selector> against;
  std::string against_adapter;

  /// A file to make or overwrite: the trace again, with this replay's results and every command's
  /// outputs. It is whole only if Report::stop is unset.
  std::string save;
  /// With these, only the commands in that range get outputs. Before the first of them, outputs of
  /// call 0 hold all device memory.
  CallId save_first{};
  CallId save_last{};

  /// Whether to fill in Report::commands, and the bytes of each Difference.
  bool keeps_commands = false;
  bool keeps_differences = false;
  /// Whether to time the host's work too, and to leave out the search for NaN.
  bool measures = false;
  /// Called often with the call that replay has come to. It may throw, to stop the replay.
  std::function<void(CallId)> on_progress;
};

/// Throws Error if the options do not fit the trace.
Report replay(trace::Reader& reader, const Options& options);

}  // namespace urr::replay
