#include "analysis/device_clock.hpp"

#include <cmath>

namespace urr::analysis {

using schema::Field;

void DeviceClock::add(const trace::Call& call) {
  if (call.stamp.failed()) return;
  if (call.function() == schema::Function::urQueueCreate) {
    queue_devices_[call.arguments.get(Field::phQueue)] = call.arguments.get(Field::hDevice);
  } else if (info(call.function()).is_command()) {
    command_devices_[call.id] = queue_devices_[call.arguments.get(Field::hQueue)];
  }
}

void DeviceClock::add(const fb::Clock& sample) {
  const Sample latest{sample.device_time(),
                      sample.before() + (sample.after() - sample.before()) / 2};
  samples_.try_emplace(sample.device(), latest, latest).first->second.second = latest;
}

std::optional<Range> DeviceClock::take_times(const trace::Completion& completion) {
  const auto command = command_devices_.extract(completion.call);
  return command ? times_on(command.mapped(), completion) : std::nullopt;
}

std::optional<Range> DeviceClock::times_on(Handle device,
                                           const trace::Completion& completion) const {
  const auto found = completion.timed ? samples_.find(device) : samples_.end();
  if (found == samples_.end()) return std::nullopt;
  const auto [first, latest] = found->second;
  const double rate = latest.device > first.device && latest.host > first.host
                          ? static_cast<double>(latest.host - first.host) /
                                static_cast<double>(latest.device - first.device)
                          : 1.0;
  const auto on_host = [&](std::uint64_t time) {
    const auto since = static_cast<double>(static_cast<std::int64_t>(time - latest.device));
    return latest.host + static_cast<std::uint64_t>(std::llround(since * rate));
  };
  return Range{on_host(completion.start), on_host(completion.end)};
}

}  // namespace urr::analysis
