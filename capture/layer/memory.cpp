#include "capture/layer/memory.hpp"

#include <algorithm>
#include <cstring>

#include "support/format.hpp"

namespace urr::capture {
namespace {

constexpr std::size_t max_freed = 1 << 16;

Touch& touch_of(Access& access, const AllocationPointer& allocation) {
  return access.touches.try_emplace(allocation->range.begin, Touch{allocation}).first->second;
}

}  // namespace

bool Access::touches_host_visible() const {
  return std::ranges::any_of(touches,
                             [](const auto& item) { return !!item.second.allocation->shadow; });
}

bool Access::kernel_touches_host_visible() const {
  return std::ranges::any_of(touches, [](const auto& item) {
    return item.second.allocation->shadow && item.second.kernel_reads;
  });
}

void Memory::add(const AllocationPointer& allocation) {
  if (is_followed(*allocation)) confined_[allocation->range.begin] = allocation;
  for (const AllocationPointer& displaced : index_.insert(allocation->range, allocation)) {
    if (displaced->has_escaped && !displaced->is_live) escape(allocation);
  }
}

void Memory::follow(const AllocationPointer& allocation) {
  const bool was_followed = is_followed(*allocation);
  allocation->is_watched = true;
  if (was_followed) return;
  // Nobody has looked for its address in memory.
  allocation->has_escaped = true;
  escaped_[allocation->range.begin] = allocation;
}

void Memory::remove(Allocation& allocation) {
  escaped_.erase(allocation.range.begin);
  confined_.erase(allocation.range.begin);
  allocation.is_live = false;
  allocation.shadow.reset();
  if (++freed_ % max_freed == 0 && index_.size() > 2 * max_freed) {
    index_.erase_if([](const AllocationPointer& entry) { return !entry->is_live; });
  }
}

const AllocationPointer& Memory::find(Address address) {
  const auto* slot = index_.find(address);
  return slot != nullptr ? slot->entry : none_;
}

void Memory::escape(const AllocationPointer& allocation) {
  if (std::exchange(allocation->has_escaped, true) || !allocation->is_live) return;
  if (auto node = confined_.extract(allocation->range.begin)) {
    escaped_.insert(std::move(node));
    newly_escaped_.push_back(allocation);
  }
}

void Memory::mark_escapes(Bytes bytes) {
  if (confined_.empty()) return;
  const auto visit = [&](std::size_t, Address, auto& slot) { escape(slot.entry); };
  index_.scan(bytes, 0, 8, visit);
  if (const std::size_t skew = -address_of(bytes.data()) % 8) index_.scan(bytes, skew, 8, visit);
}

void Memory::add_operand(Access& access, const Ranges& ranges, bool is_written) {
  if (ranges.empty()) return;
  const Address first = ranges.hull().begin;
  const AllocationPointer allocation = find(first);
  if (!allocation || !allocation->is_live || first == allocation->range.end) {
    Ranges& host = is_written ? access.host_writes : access.host_reads;
    host = host | ranges;
    return;
  }
  access.used.push_back(allocation);
  if (is_followed(*allocation)) {
    Touch& touch = touch_of(access, allocation);
    const Ranges inside = ranges & allocation->range;
    touch.used = touch.used | inside;
    if (is_written) touch.written = touch.written | inside;
  }
}

void Memory::add_argument(Access& access, const AllocationPointer& allocation, bool may_write) {
  if (!allocation->is_live) return;
  if (may_write) access.written.push_back(allocation);
  add_reached(access, allocation, may_write);
}

void Memory::add_reached(Access& access, const AllocationPointer& allocation, bool may_write) {
  escape(allocation);
  if (!is_followed(*allocation)) return;
  Touch& touch = touch_of(access, allocation);
  touch.kernel_reads = true;
  touch.kernel_writes = touch.kernel_writes || may_write;
}

void Memory::add_value(Access& access, Bytes value, bool may_write) {
  index_.scan(value, 0, 1, [&](std::size_t, Address, auto& slot) {
    add_argument(access, slot.entry, may_write);
  });
}

void Memory::add_reachable(Access& access) {
  if (!access.follows_pointers) return;
  // Only aligned pointers were looked for, so any allocation may be behind the others.
  while (access.follows_unaligned && !confined_.empty()) {
    escape(AllocationPointer(confined_.begin()->second));
  }
  for (const auto& [address, allocation] : escaped_) {
    add_reached(access, allocation, access.writes_where_it_follows);
  }
}

void Memory::prepare(Access& access) {
  add_reachable(access);
  newly_escaped_.clear();
  record_host_writes(access);
  if (!access.follows_pointers) return;
  // One allocation at a time, as a list of many would take a pass over all for each link.
  while (!newly_escaped_.empty()) {
    const AllocationPointer allocation = std::move(newly_escaped_.back());
    newly_escaped_.pop_back();
    add_reached(access, allocation, access.writes_where_it_follows);
    record_host_writes(*allocation, allocation->range);
  }
}

Ranges Memory::take_changes(Allocation& allocation, const Ranges& examined) {
  Shadow& shadow = *allocation.shadow;
  const Address base = allocation.range.begin;
  const Ranges changed = shadow.take_differences(examined.shifted(-base));
  for (const Range block : changed) {
    std::memcpy(shadow.copy() + block.begin, shadow.memory() + block.begin, block.size());
    const Range words =
        Range{round_down(block.begin, 8), round_up(block.end, 8)}.clipped(shadow.whole());
    if (confined_.empty()) continue;
    index_.scan({shadow.copy() + words.begin, words.size()}, 0, 8,
                [&](std::size_t, Address, auto& slot) { escape(slot.entry); });
  }
  return changed.shifted(base);
}

void Memory::record_change(Allocation& allocation, const Ranges& examined, const Ranges& changed,
                           fb::Writer writer, CallId command) {
  if (writer == fb::Writer::host ? changed.empty() : examined.empty()) return;
  const Address base = allocation.range.begin;
  // From the shadow, since another thread may be changing the memory itself.
  const auto source = [&](Range run) {
    return Bytes(allocation.shadow->copy() + (run.begin - base), run.size());
  };
  journal_->contents(changed, source, [&](Builder& builder, auto contents, Range covered) {
    const auto runs =
        write_runs(builder, writer == fb::Writer::host ? Ranges() : examined & covered);
    journal_->note(builder,
                   fb::CreateChange(builder, writer, number(command), base, contents, runs));
  });
}

void Memory::record_host_writes(Allocation& allocation, const Ranges& within) {
  if (!allocation.shadow || (allocation.is_exclusive && allocation.holders != 0)) return;
  const Ranges examined = within - claims_.claimed(within);
  const bool is_shared = allocation.holders != 0;
  record_change(allocation, examined, take_changes(allocation, examined),
                is_shared ? fb::Writer::running_kernel_or_host : fb::Writer::host,
                is_shared ? allocation.last_holder : CallId::none);
}

void Memory::record_host_writes(const Access& access) {
  // What is surely the host's goes first: it may be the flag that a running kernel waits for.
  for (const bool is_held : {false, true}) {
    for (const auto& [address, touch] : access.touches) {
      Allocation& allocation = *touch.allocation;
      if ((allocation.holders != 0) != is_held) continue;
      const bool is_whole = touch.kernel_reads || allocation.is_exclusive;
      record_host_writes(allocation, is_whole ? allocation.range : touch.used);
    }
  }
}

void Memory::record_input(std::uint32_t thread, const Ranges& ranges) {
  if (ranges.empty()) return;
  const Ranges present = ranges - claims_.claimed(ranges);
  for (const Range run : present) mark_escapes(own_memory(run));
  journal_->contents(present, own_memory, [&](Builder& builder, auto contents, Range covered) {
    std::vector<flatbuffers::Offset<fb::Reference>> references;
    for (const auto& [command, runs] : claims_.holders(ranges & covered)) {
      references.push_back(
          fb::CreateReference(builder, number(command), write_runs(builder, runs)));
    }
    journal_->note(builder, fb::CreateInputDirect(builder, thread, contents, &references));
  });
}

void Memory::command_started(const Access& access, CallId command) {
  claims_.claim(access.host_writes, command);
  for (const auto& [address, touch] : access.touches) {
    if (touch.allocation->shadow) claims_.claim(touch.written, command);
    if (!touch.holds()) continue;
    ++touch.allocation->holders;
    touch.allocation->last_holder = command;
  }
}

void Memory::command_overlaps(const Access& access) {
  for (const auto& [address, touch] : access.touches) {
    if (touch.holds() && !touch.allocation->is_exclusive) touch.allocation->has_overlapped = true;
  }
}

void Memory::record_results(const Touch& touch, CallId command, const Window* window) {
  Allocation& allocation = *touch.allocation;
  Ranges examined = claims_.release(touch.written, command);
  if (touch.holds()) --allocation.holders;
  // While a holder is left, its own end covers these bytes.
  if (!allocation.shadow || allocation.holders != 0) return;
  // What a kernel only reads is examined too, so that stray writes show.
  const bool is_whole = touch.holds() || (touch.kernel_reads && window != nullptr);
  if (is_whole) examined = Ranges(allocation.range) - claims_.claimed(allocation.range);
  const Ranges changed = take_changes(allocation, examined);

  fb::Writer writer = fb::Writer::device;
  if (std::exchange(allocation.has_overlapped, false)) {
    writer = fb::Writer::finished_kernel_or_host;
  } else if (is_whole && !allocation.is_exclusive && window != nullptr && window->was_disturbed()) {
    writer = touch.kernel_writes || !touch.written.empty() ? fb::Writer::device_or_thread
                                                           : fb::Writer::host;
  }
  record_change(allocation, examined, changed, writer, command);
}

void Memory::command_finished(const Access& access, CallId command, const Window* window) {
  for (const auto& [address, touch] : access.touches) record_results(touch, command, window);

  const Ranges arrived = claims_.release(access.host_writes, command);
  if (arrived.empty() || access.host_writes_are_undefined) return;
  if (!is_readable(arrived)) {
    journal_->problem(fb::Severity::unchecked, command,
                      "the program freed the target of this copy without waiting for it",
                      arrived.bytes());
    return;
  }
  journal_->contents(arrived, own_memory, [&](Builder& builder, auto contents, Range) {
    journal_->note(builder, fb::CreateDownload(builder, number(command), contents));
  });
}

}  // namespace urr::capture
