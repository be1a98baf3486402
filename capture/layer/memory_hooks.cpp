// Allocations, buffers and images as they are made and freed.
#include "capture/layer/hooks.hpp"
#include "capture/layer/process.hpp"
#include "runtime/events.hpp"
#include "runtime/waiting.hpp"
#include "support/fast_paths.hpp"
#include "support/format.hpp"

namespace urr::capture {
namespace {

using runtime::UsmKind;

/// Below this, an address could be an ordinary integer.
constexpr Address lowest_distinct_address = 1ULL << 40;
/// Drivers take small blocks from the program's heap, which is low in a program that is not PIE.
constexpr std::uint64_t first_enlargement = 8192;
constexpr std::uint64_t last_enlargement = 256 << 10;

std::uint64_t requested_size(const Native& given) {
  return given.has(Field::size) ? given.get(Field::size)
                                : given.pointee(Field::pResultPitch) * given.get(Field::height);
}

/// Asks again until the address is high, or as the program did if the larger size was refused.
void retry_allocation(Session& session, Call& call) {
  const runtime::Runtime& runtime = session.runtime;
  const std::uint64_t size = call.given.get(Field::size);
  const auto ask = [&](std::uint64_t enlarged) {
    call.forwarded.set({Field::size, enlarged});
    call.result = runtime.call(call.function, call.forwarded_frame);
  };
  for (std::uint64_t next = first_enlargement; next <= last_enlargement; next *= 2) {
    if (!call.succeeded() || call.given.pointee(Field::ppMem) >= lowest_distinct_address) break;
    if (next <= call.forwarded.get(Field::size)) continue;
    runtime.call(Function::urUSMFree, {{Field::hContext, call.given.get(Field::hContext)},
                                       {Field::pMem, call.given.pointee(Field::ppMem)}});
    ask(next);
    if (call.succeeded() && call.given.pointee(Field::ppMem) >= lowest_distinct_address) {
      session.smallest_allocation = next;
    }
  }
  if (!call.succeeded() && call.forwarded.get(Field::size) != size) ask(size);
}

/// A kernel that spins until the host acts could hold up urr's own commands for ever.
bool device_is_free(Session& session) {
  std::unique_lock lock(session.mutex);
  const std::vector<Handle> events = session.commands.retain_those_that_may_wait();
  const auto limit = session.patience();
  lock.unlock();
  bool is_free = true;
  for (const Handle event : events) {
    is_free = is_free && runtime::wait_at_most(session.runtime, event, limit);
    runtime::release_event(session.runtime, event);
  }
  if (is_free) return true;
  lock.lock();
  session.has_met_spinning_kernel = true;
  return false;
}

/// A command and a wait take several times as long as the allocation. A large fill gains by the
/// device's threads.
bool host_can_fill(Session& session, runtime::Place place, Address address, std::uint64_t size) {
  if (!takes_fast_path(FastPath::fills, size <= 256 << 10)) return false;
  const std::lock_guard lock(session.mutex);
  return session.devices.is_cpu(place.device) && is_readable(address, size);
}

void check_filled(Session& session, Call& call, Result result) {
  if (result == ur::result::success) return;
  session.journal.problem(fb::Severity::caveat, call.place(),
                          format("urr could not fill this new memory ({}), so bytes that nothing "
                                 "writes may differ",
                                 result_name(result)));
}

}  // namespace

void enlarge_allocation(Session& session, Call& call) {
  // With a byte to spare, a pointer just past the end cannot be the next allocation's start.
  const std::uint64_t size = call.given.get(Field::size);
  if (size == 0 || size + 1 == 0) return;
  call.forwarded.set({Field::size, std::max<std::uint64_t>(size + 1, session.smallest_allocation)});
}

void add_shadow(Session& session, Allocation& allocation, UsmKind kind, bool is_tracked) {
  const runtime::Place place = allocation.place;
  PageTracker* tracker = is_tracked
                             ? session.tracking.tracker_for(
                                   place.context, session.devices.of_context(place.context), kind)
                             : nullptr;
  allocation.shadow = std::make_unique<Shadow>(
      std::span(pointer_to(allocation.range.begin), allocation.range.size()),
      static_cast<std::byte>(std::max<int>(session.settings.fill, 0)), tracker);
  allocation.is_exclusive =
      kind == UsmKind::shared && !session.devices.allows_concurrent_access(place.device);
}

void adopt_allocation(Session& session, Call& call, runtime::Place place, Handle ready) {
  if (ready == 0 && call.given.has(Field::size)) retry_allocation(session, call);
  const Address address = call.succeeded() ? call.given.pointee(Field::ppMem) : 0;
  if (address == 0) return;
  const std::uint64_t size = requested_size(call.given);
  const UsmKind kind = runtime::usm_kind(call.function);
  const auto fill = static_cast<std::byte>(std::max<int>(session.settings.fill, 0));
  const bool fills = session.settings.fill >= 0;

  if (ready != 0 && !session.settings.no_data) {
    session.runtime.call(Function::urEventWait,
                         {{Field::numEvents, 1}, {Field::phEventWaitList, &ready}});
  }
  Result filled = ur::result::success;
  const bool host_fills =
      fills && (kind != UsmKind::device || host_can_fill(session, place, address, size));
  if (fills && !host_fills) {
    filled = device_is_free(session) ? session.side_queues.fill(place, address, size, fill)
                                     : ur::result::error_device_not_available;
  }
  const bool is_followed = kind != UsmKind::device && session.records_data;
  const bool is_tracked = is_followed && PageTracker::is_wanted_for(size) &&
                          !has_outside_writers() && device_is_free(session);
  const std::span memory(pointer_to(address), size);
  if (host_fills) fill_lazily(memory, fill);

  const auto allocation = std::make_shared<Allocation>(Range{address, address + size}, place);
  std::unique_lock lock(session.mutex);
  if (is_followed) {
    add_shadow(session, *allocation, kind, is_tracked);
    if (!fills) allocation->shadow->suspect(allocation->shadow->whole());
  }
  // Another thread may write a note about it as soon as it is known.
  if (ready == 0) call.place();
  if (kind == UsmKind::device) session.device_writes.add(allocation);
  session.memory.add(allocation);
  lock.unlock();
  check_filled(session, call, filled);
  if (address < lowest_distinct_address) {
    session.journal.problem(fb::Severity::caveat, call.place(),
                            "this allocation lies so low that integers may be taken for pointers");
  }
}

void adopt_device_global(Session& session, Call& call) {
  const Address address = call.given.pointee(Field::ppGlobalVariablePointerRet);
  const Range range{address, address + call.forwarded.pointee(Field::pGlobalVariableSizeRet)};
  const auto context = session.runtime.query<Handle>(
      Function::urProgramGetInfo, {{Field::hProgram, call.given.get(Field::hProgram)},
                                   {Field::propName, ur::program_info::context}});
  const std::lock_guard lock(session.mutex);
  const AllocationPointer known = session.memory.find(address);
  if (known && known->is_live && known->range == range) return;
  session.memory.add(std::make_shared<Allocation>(
      range, runtime::Place{context.value_or(0), call.given.get(Field::hDevice)}));
}

AllocationPointer forget_allocation(Session& session, Call& call) {
  const Address address = call.given.get(Field::pMem);
  const std::lock_guard lock(session.mutex);
  // Before its address can be reused, and with no note about it able to follow.
  if (!call.about.is_command()) call.place();
  AllocationPointer allocation = session.memory.find(address);
  if (!allocation || !allocation->is_live || allocation->range.begin != address) return nullptr;
  // Such a call is about to fail.
  if (call.given.get(Field::hContext) == 0 && call.given.get(Field::hQueue) == 0) return nullptr;
  session.device_writes.forget(*allocation);
  session.memory.remove(*allocation);
  return allocation;
}

void hide_enlargement(Session& session, const Call& call) {
  const Address answer = call.given.get(Field::pPropValue);
  if (call.given.get(Field::propName) != ur::usm_alloc_info::size || answer == 0) return;
  const std::lock_guard lock(session.mutex);
  const AllocationPointer allocation = session.memory.find(call.given.get(Field::pMem));
  if (allocation && allocation->is_live) store(pointer_to(answer), allocation->range.size());
}

void adopt_mem(Session& session, Call& call) {
  const Record record = call.record();
  const Handle mem = call.given.pointee(Field::phBuffer) | call.given.pointee(Field::phMem);
  const MemoryShape shape = shape_of(record);
  const Ranges contents = initial_contents(record).ranges();

  std::unique_lock lock(session.mutex);
  session.mems[mem] = {shape};
  if (call.function == Function::urMemBufferCreate) session.native_buffers.add(mem);
  if (session.records_data) session.memory.record_input(call.thread(), contents);
  const Handle context = record.get(Field::hContext);
  const auto devices = session.devices.of_context(context);
  if (!contents.empty() || devices.empty() || session.settings.fill < 0) return;
  const runtime::Place place{context, devices.front()};
  lock.unlock();
  check_filled(session, call,
               device_is_free(session)
                   ? session.side_queues.fill(place, mem, shape,
                                              static_cast<std::byte>(session.settings.fill))
                   : ur::result::error_device_not_available);
}

}  // namespace urr::capture
