#include "replay/kept_addresses.hpp"

#include "schema/geometry.hpp"
#include "trace/cursor.hpp"

namespace urr::replay {
namespace {

/// Drivers reserve in far larger steps than allocations have, and this keeps the list short.
constexpr std::uint64_t step = 2 << 20;

std::vector<adapters::AddressRange> device_memory_of(trace::Reader& reader) {
  std::map<Address, Address> ends;
  trace::Cursor cursor(reader);
  while (cursor.next()) {
    const Call* call = cursor.call();
    if (call == nullptr || call->stamp.failed() || info(call->function()).role != Role::allocate ||
        runtime::usm_kind(call->function()) != runtime::UsmKind::device) {
      continue;
    }
    const Address address = call->arguments.get(Field::ppMem);
    const Address end = round_up(address + allocation_size(call->arguments), step);
    if (end <= address) continue;
    Address& furthest = ends[round_down(address, step)];
    furthest = std::max(furthest, end);
  }
  std::vector<adapters::AddressRange> ranges;
  ranges.reserve(ends.size());
  for (const auto& [begin, end] : ends) ranges.push_back({begin, end - begin});
  return ranges;
}

}  // namespace

KeptAddresses::KeptAddresses(Context& context) : context_(&context) {
  const auto reserve = context.choice.backend.extensions.reserve_addresses;
  if (reserve == nullptr || !context.reader.summary().inspects_addresses) return;
  const auto ranges = device_memory_of(context.reader);
  const auto granted = std::make_unique<bool[]>(ranges.size());
  if (reserve(ranges.data(), ranges.size(), granted.get()) != ur::result::success) return;
  for (std::size_t index = 0; index < ranges.size(); ++index) {
    const Range range{std::max(ranges[index].address, reserved_.hull().end),
                      ranges[index].address + ranges[index].size};
    if (granted[index] && range.begin < range.end) reserved_.append(range);
  }
}

bool KeptAddresses::place(Allocation& allocation, Function function, Frame request) const {
  if (allocation.kind != runtime::UsmKind::device || reserved_.empty() ||
      !(Ranges(allocation.recorded) - reserved_).empty()) {
    return false;
  }
  const runtime::Runtime& runtime = context_->runtime;
  Native(context_->release, function, request).set({Field::size, allocation.recorded.size()});
  const auto place_next = context_->choice.backend.extensions.place_next_allocation;
  place_next(allocation.recorded.begin);
  const Result result = runtime.call(function, request);
  place_next(0);
  if (result != ur::result::success) return false;
  if (allocation.block == allocation.recorded.begin) {
    allocation.live = allocation.block;
    return true;
  }
  runtime.call(Function::urUSMFree,
               {{Field::hContext, allocation.place.context}, {Field::pMem, allocation.block}});
  return false;
}

}  // namespace urr::replay
