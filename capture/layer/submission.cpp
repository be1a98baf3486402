#include "capture/layer/submission.hpp"

#include <algorithm>

#include "capture/layer/hooks.hpp"
#include "capture/layer/outputs.hpp"
#include "runtime/events.hpp"
#include "runtime/twin_queue.hpp"
#include "runtime/waiting.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace urr::capture {
namespace {

/// The map that an unmap ends, or the list's rend().
auto last_map(std::vector<Mem::Map>& maps, const Native& unmap) {
  return std::ranges::find(maps.rbegin(), maps.rend(), unmap.get(Field::pMappedPtr),
                           [](const Mem::Map& item) { return item.range.begin; });
}

}  // namespace

Submission::Submission(Session& session, Call& call) : session_(&session), call_(&call) {
  std::unique_lock lock(session.mutex);
  queue_ = session.commands.queue(call.given.get(Field::hQueue));
  records_data_ = session.records_data;
  std::swap(access_.written, session.spare_list);
  if (records_data_) {
    gather();
  } else {
    gather_kernels();
  }
  const bool writes_device_memory = !access_.touches.empty() || !access_.written_mems.empty();
  const bool wants_outputs = session.settings.all_outputs && writes_device_memory;
  const bool feeds_host_code = session.device_writes.takes_turns(access_);
  if (wants_outputs || feeds_host_code || access_.touches_host_visible()) {
    const bool runs_kernel = call.about.role == Role::launch || call.about.role == Role::run_graph;
    const bool needs_window = !session.settings.overlap && (access_.kernel_touches_host_visible() ||
                                                            (feeds_host_code && runs_kernel));
    is_awaited_ = wants_outputs || needs_window || may_be_a_flag();
    lock.unlock();
    turn_ = std::unique_lock(session.turn);
    if (needs_window) window_.emplace();
    lock.lock();
    session.memory.prepare(access_);
  }
  hold_ = session.device_writes.prepare(access_, written_by_host_code_);
  if (records_data_ && call.about.role == Role::unmap) prepare_unmap();
  lock.unlock();

  // The layer needs an event for every command. It waits for a blocking one itself, once the
  // command has its place in the trace, so that other threads can submit meanwhile.
  if (call.given.get(Field::phEvent) == 0) {
    call.forwarded.set({Field::phEvent, &call.substitute_output});
  }
  is_blocking_ = call.given.get(call.about.blocking) != 0;
  if (is_blocking_) call.forwarded.set({call.about.blocking, false});
  submitting_ = std::unique_lock(queue_->submitting);

  // Inputs are read once the call has succeeded, unless the command overwrites them.
  const Ranges& reads = access_.host_reads;
  if (!(reads & access_.host_writes).empty() && is_readable(reads)) {
    lock.lock();
    session.memory.record_input(call.thread(), std::exchange(access_.host_reads, {}));
  }
}

/// A program that polls a word which a fill or a copy sets learns, unseen by UR, that the downloads
/// before it have ended. Their results must be recorded before it can change them.
bool Submission::may_be_a_flag() const {
  // Behind a kernel that waits for the host, the wait would only run out.
  if (session_->settings.overlap || call_->about.role != Role::transfer ||
      session_->commands.any_may_wait_for_host()) {
    return false;
  }
  const auto is_word = [](const auto& item) {
    const Touch& touch = item.second;
    return touch.allocation->shadow && !touch.written.empty() && touch.written.bytes() <= 8;
  };
  const auto writes_for_host = [](const Command& command) {
    if (!command.access) return false;
    return !command.access->host_writes.empty() ||
           std::ranges::any_of(command.access->touches, [](const auto& item) {
             return item.second.allocation->shadow && item.second.written.bytes() > 8;
           });
  };
  return std::ranges::any_of(access_.touches, is_word) &&
         std::ranges::any_of(queue_->pending.all(), writes_for_host);
}

void Submission::gather() try {
  const Record record = call_->record();
  Memory& memory = session_->memory;
  if (call_->about.role == Role::launch) {
    Kernel& kernel = session_->kernels.launched_by(record);
    session_->sources.locate(kernel);
    kernel.add_to(access_, memory);
  } else if (call_->about.role == Role::run_graph) {
    for (const Graphs::Node& node : session_->graphs.nodes(record.get(Field::hCommandBuffer))) {
      if (node.kernel) node.kernel->add_to(access_, memory);
      add_transfer(node.call.get());
    }
  } else {
    add_transfer(record);
  }
  memory.add_reachable(access_);
} catch (const Unsupported& error) {
  access_.obstacle = error.what();
}

/// Without data, all that matters of a command is whether it may be waiting for the host.
void Submission::gather_kernels() {
  const Native& given = call_->given;
  if (call_->about.role == Role::launch) {
    Kernel& kernel = session_->kernels.find(given.get(Field::hKernel));
    if (!session_->journal.withholds()) session_->sources.locate(kernel);
    access_.may_wait_for_host = kernel.facts->may_wait_on_memory;
  } else if (call_->about.role == Role::run_graph) {
    for (const Graphs::Node& node : session_->graphs.nodes(given.get(Field::hCommandBuffer))) {
      if (node.kernel && node.kernel->facts->may_wait_on_memory) access_.may_wait_for_host = true;
    }
  }
}

void Submission::add_transfer(const Record& transfer) {
  const FunctionInfo& about = info(transfer.function());
  Memory& memory = session_->memory;
  memory.mark_escapes(transfer.array<std::byte>(Field::pPattern));
  for (const Operand* operand : {&about.source, &about.target}) {
    const bool is_written = operand == &about.target;
    if (is_written && operand->buffer != Field::none) {
      memory.add_mem(access_, transfer.get(operand->buffer));
    }
    if (transfer.get(operand->pointer) == 0) continue;
    const MemoryShape image = operand->image != Field::none
                                  ? session_->mems[transfer.get(operand->image)].shape
                                  : MemoryShape{};
    memory.add_operand(access_, box_of(transfer, *operand, image).ranges(), is_written);
  }
}

/// The mapped memory is gone once the call is made.
void Submission::prepare_unmap() {
  auto& maps = session_->mems[call_->given.get(Field::hMem)].maps;
  const auto map = last_map(maps, call_->given);
  if (map == maps.rend()) return;
  // The same address may be mapped twice, and nothing says which of the two this ends.
  Ranges written;
  for (const Mem::Map& other : maps) {
    if (other.is_writable && other.range.begin == map->range.begin) written = written | other.range;
  }
  session_->memory.record_input(call_->thread(), written);
}

void Submission::note_mapping(CallId id) {
  const Native& given = call_->given;
  if (call_->about.role == Role::map) {
    const Address begin = given.pointee(Field::ppRetMap);
    const std::uint64_t flags = given.get(Field::mapFlags);
    const Range range{begin, begin + given.get(Field::size)};
    session_->mems[given.get(Field::hBuffer)].maps.push_back(
        {range, flags != ur::map_flag::read, id});
    if (records_data_) access_.host_writes = range;
    access_.host_writes_are_undefined = (flags & ur::map_flag::write_invalidate_region) != 0;
  } else if (call_->about.role == Role::unmap) {
    auto& maps = session_->mems[given.get(Field::hMem)].maps;
    const auto map = last_map(maps, given);
    if (map == maps.rend()) return;
    session_->memory.claims().release(map->range, map->call);
    maps.erase(std::next(map).base());
  }
}

CallId Submission::track(Handle event) {
  const std::lock_guard lock(session_->mutex);
  Memory& memory = session_->memory;
  memory.record_input(call_->thread(), access_.host_reads);
  const CallId id = call_->place();
  if (!access_.obstacle.empty()) {
    session_->journal.problem(fb::Severity::unreplayable, id,
                              format("{}: {}", call_->about.table.name, access_.obstacle));
  }
  if (written_by_host_code_ != 0) session_->device_writes.report(id, written_by_host_code_);
  note_mapping(id);
  for (const AllocationPointer& allocation : access_.used) allocation->last_use = id;
  for (const AllocationPointer& allocation : access_.written) allocation->last_writer = id;
  access_.written.clear();
  std::swap(access_.written, session_->spare_list);

  Command command{.call = id,
                  .event = event,
                  .may_wait_for_host = access_.may_wait_for_host,
                  .may_write_anywhere = access_.writes_where_it_follows,
                  .hold = std::move(hold_),
                  .window = window_ ? &*window_ : nullptr};
  if (turn_ || !access_.host_writes.empty()) {
    command.access = shared_access_ = std::make_shared<const Access>(std::move(access_));
    memory.command_started(*shared_access_, id);
    if (!window_) Memory::command_overlaps(*shared_access_);
  }
  const Role role =
      call_->function == Function::urEnqueueTimestampRecordingExp ? Role::hint : call_->about.role;
  session_->commands.add(queue_, std::move(command), call_->record().array(Field::phEventWaitList),
                         role);
  return id;
}

void Submission::await(const CommandKey& key, Handle event) {
  std::unique_lock lock(session_->mutex);
  const auto limit = session_->patience();
  lock.unlock();
  // No flush first: on OpenCL, urQueueFlush waits for the whole queue, without a bound.
  const bool finished = runtime::wait_at_most(session_->runtime, event, limit);

  lock.lock();
  Command* command = session_->commands.find(key);
  if (finished || command == nullptr) {
    session_->commands.finish(key, true);
    if (session_->settings.all_outputs) record_outputs(*session_, *shared_access_, key);
    return;
  }
  session_->commands.let_run(*command);
  session_->has_met_spinning_kernel = session_->commands.any_may_wait_for_host();
  // What it may write is judged when it ends.
  std::uint64_t only_read = 0;
  for (const auto& [address, touch] : shared_access_->touches) {
    if (touch.allocation->shadow && !touch.holds()) only_read += touch.allocation->range.size();
  }
  session_->journal.problem(
      fb::Severity::unchecked, key.call,
      format("{} was still running after {}, so urr let the program go on, and cannot tell the "
             "command's writes from the host's; if it is only slow, raise --wait",
             call_->about.table.name, duration(std::chrono::nanoseconds(limit).count())),
      only_read);
}

/// SYCL 2025.3 goes on using, and releases again, the events of the copy and the write that set
/// up a device global, if a launch finds only some of those finished. The layer's timing makes that
/// likelier.
void Submission::outlive_misuse(Handle event) {
  constexpr int spare_references = 16;
  constexpr int most_leaked_events = 4096;
  if (session_->leaked_events >= most_leaked_events) return;
  ++session_->leaked_events;
  const std::lock_guard lock(session_->mutex);
  const Handle before = queue_->pending.empty() ? event : queue_->pending.back().event;
  for (int added = 0; added < spare_references; ++added) {
    for (const Handle kept : {event, before}) {
      runtime::retain_event(session_->runtime, kept);
    }
  }
}

void Submission::finish() {
  const runtime::Runtime& runtime = session_->runtime;
  if (!call_->succeeded() && call_->about.role == Role::run_graph && queue_->own_flags &&
      runtime::run_on_twin_queue(runtime, call_->function, call_->forwarded_frame, queue_->place,
                                 *queue_->own_flags) == ur::result::success) {
    call_->result = ur::result::success;
  }
  if (!call_->succeeded()) {
    const std::lock_guard lock(session_->mutex);
    return hold_.reset();
  }
  const Handle event = call_->forwarded.pointee(Field::phEvent);
  // One reference is the command's. A wait needs another, as any thread may finish the command.
  const bool waits = is_awaited_ || is_blocking_;
  for (int missing = (call_->substitute_output == 0 ? 1 : 0) + (waits ? 1 : 0); missing-- > 0;) {
    runtime::retain_event(runtime, event);
  }
  if (call_->function == Function::urEnqueueDeviceGlobalVariableWrite) outlive_misuse(event);
  if (call_->about.role == Role::allocate)
    adopt_allocation(*session_, *call_, queue_->place, event);

  const CallId id = track(event);
  submitting_.unlock();
  if (!waits && !turn_) return;
  const CommandKey key{queue_, id};
  if (is_awaited_) await(key, event);
  window_.reset();
  turn_ = {};

  if (is_blocking_) {
    call_->result = runtime.call(Function::urEventWait,
                                 {{Field::numEvents, 1}, {Field::phEventWaitList, &event}});
    const std::lock_guard lock(session_->mutex);
    if (call_->succeeded()) session_->commands.finish(key, false);
  }
  if (waits) runtime::release_event(runtime, event);
}

}  // namespace urr::capture
