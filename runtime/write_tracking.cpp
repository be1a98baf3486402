#include "runtime/write_tracking.hpp"

namespace urr::runtime {

PageTracker* WriteTracking::tracker_for(Handle context, std::span<const Handle> devices,
                                        UsmKind kind) {
  if (!std::exchange(started_, true)) tracker_ = PageTracker::create();
  if (!tracker_ || devices.empty()) return nullptr;
  for (const Handle device : devices) {
    const auto [verdict, is_new] = verdicts_.try_emplace({device, kind});
    if (is_new) verdict->second = sees_writes({context, device}, kind);
    if (!verdict->second) return nullptr;
  }
  return tracker_.get();
}

bool WriteTracking::sees_writes(Place place, UsmKind kind) {
  // A GPU's driver may do a small fill on the CPU, and so pass a test that its kernels would fail.
  const auto type = runtime_->query<std::uint32_t>(
      Function::urDeviceGetInfo,
      {{Field::hDevice, place.device}, {Field::propName, ur::device_info::type}});
  if (type != ur::device_type::cpu) return false;

  Address memory = 0;
  const Result allocated =
      runtime_->call(kind == UsmKind::host ? Function::urUSMHostAlloc : Function::urUSMSharedAlloc,
                     {{Field::hContext, place.context},
                      {Field::hDevice, place.device},
                      {Field::size, 256 << 10},
                      {Field::ppMem, &memory}});
  if (allocated != ur::result::success) return false;

  const Address first = round_up(memory, page_size);
  const Range pages{first, first + 8 * page_size};
  const Range written{first + 2 * page_size, first + 4 * page_size};
  bool seen = tracker_->watch(pages);
  // Twice, since a driver may pin the pages when it first writes them.
  for (const auto value : {std::byte{1}, std::byte{2}}) {
    seen = seen &&
           side_->fill(place, written.begin, written.size(), value) == ur::result::success &&
           tracker_->take_written(pages) == Ranges(written);
  }
  tracker_->forget(pages);
  runtime_->call(Function::urUSMFree, {{Field::hContext, place.context}, {Field::pMem, memory}});
  return seen;
}

}  // namespace urr::runtime
