#pragma once

#include <optional>
#include <unordered_map>

#include "trace/completions.hpp"
#include "trace/records.hpp"

namespace urr::analysis {

/// Puts the device times of commands on the host's clock. It must see each record in order, and
/// holds only the commands in flight and two clock samples a device.
class DeviceClock {
 public:
  void add(const trace::Call& call);
  void add(const fb::Clock& sample);
  /// The start and end of a command, or nothing if it was not timed or its device gave no sample.
  std::optional<Range> take_times(const trace::Completion& completion);
  /// The same, for a caller that knows the command's device and so need not add its calls.
  std::optional<Range> times_on(Handle device, const trace::Completion& completion) const;

 private:
  struct Sample {
    std::uint64_t device = 0;
    std::uint64_t host = 0;
  };
  /// The first sample and the latest, which together give the drift.
  std::unordered_map<Handle, std::pair<Sample, Sample>> samples_;
  std::unordered_map<Handle, Handle> queue_devices_;
  std::unordered_map<CallId, Handle> command_devices_;
};

}  // namespace urr::analysis
