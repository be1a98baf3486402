#include "capture/layer/devices.hpp"

#include "runtime/device_description.hpp"

namespace urr::capture {
namespace {

/// Often enough to follow drift between the clocks.
constexpr std::uint64_t clock_interval = 100'000'000;

}  // namespace

void Devices::add_context(Handle context, std::span<const Handle> devices) {
  contexts_[context].assign(devices.begin(), devices.end());
  for (const Handle device : devices) announce(device);
}

void Devices::add_sub_devices(Handle parent, std::span<const Handle> devices) {
  for (const Handle device : devices) {
    parents_[device] = parent;
    announced_.erase(device);
  }
}

void Devices::announce(Handle device) {
  if (!announced_.insert(device).second) return;
  const runtime::DeviceDescription about = runtime::describe_device(*runtime_, device);
  Builder builder;
  journal_->note(builder, fb::CreateDeviceDirect(builder, device, parents_[device], about.backend,
                                                 about.name.c_str(), about.platform.c_str(),
                                                 about.driver.c_str()));
}

void Devices::sample_clock(Handle device) {
  std::uint64_t& last = sampled_at_[device];
  const std::uint64_t before = now();
  if (!journal_->settings().timing || (last != 0 && before - last < clock_interval)) return;
  std::uint64_t device_time = 0;
  const Result result =
      runtime_->call(Function::urDeviceGetGlobalTimestamps,
                     {{Field::hDevice, device}, {Field::pDeviceTimestamp, &device_time}});
  last = now();
  if (result != ur::result::success) return;
  Builder builder;
  journal_->note(builder, fb::CreateClock(builder, device, device_time, before, last));
}

bool Devices::is_cpu(Handle device) {
  const auto [known, is_new] = is_cpu_.try_emplace(device);
  if (is_new) known->second = ask(device, ur::device_info::type) == ur::device_type::cpu;
  return known->second;
}

bool Devices::allows_concurrent_access(Handle device) {
  const auto [known, is_new] = is_concurrent_.try_emplace(device);
  if (is_new) {
    known->second = (ask(device, ur::device_info::usm_single_shared_support) &
                     ur::device_usm_access_capability_flag::concurrent_access) != 0;
  }
  return known->second;
}

std::uint32_t Devices::ask(Handle device, std::uint32_t property) const {
  return runtime_
      ->query<std::uint32_t>(Function::urDeviceGetInfo,
                             {{Field::hDevice, device}, {Field::propName, property}})
      .value_or(0);
}

}  // namespace urr::capture
