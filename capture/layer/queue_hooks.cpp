// Queues and events: profiling that the program must not notice, and the calls by which it learns
// that commands have finished.
#include "capture/layer/hooks.hpp"
#include "runtime/waiting.hpp"

namespace urr::capture {
namespace {

std::uint32_t queue_flags(const Native& arguments) {
  return arguments.get(Field::pProperties) != 0
             ? arguments.child(Field::pProperties).get(Field::flags)
             : 0;
}

void finish_event(Session& session, Handle event) {
  const std::lock_guard lock(session.mutex);
  session.commands.finish_events({&event, 1});
}

struct Callback {
  Session* session;
  void (*function)(Handle event, std::uint32_t status, void* data);
  void* data;
};

/// A program may read a command's results as soon as its callback runs.
void call_back(Handle event, std::uint32_t status, void* boxed) {
  const Callback callback = *std::unique_ptr<Callback>(static_cast<Callback*>(boxed));
  if (status == ur::execution_info::complete) {
    const bool was_inside = is_inside_ur();
    if (!was_inside) enter_ur();
    finish_event(*callback.session, event);
    if (!was_inside) leave_ur();
  }
  run_callback([&] { callback.function(event, status, callback.data); });
}

}  // namespace

void turn_on_profiling(const Session& session, Call& call) {
  if (session.journal.is_closed()) return;
  std::uint32_t flags = queue_flags(call.given) & ~ur::queue_flag::discard_events;
  if (session.settings.timing) flags |= ur::queue_flag::profiling_enable;
  if (flags == queue_flags(call.given)) return;
  call.substitute_struct.emplace(call.given.release(), Struct::queue_properties,
                                 Arguments{{Field::flags, flags}},
                                 pointer_to(call.given.get(Field::pProperties)));
  call.forwarded.set({Field::pProperties, call.substitute_struct->data()});
}

void adopt_queue(Session& session, const Call& call) {
  const std::uint32_t flags = queue_flags(call.given);
  const std::lock_guard lock(session.mutex);
  Queue& queue = *session.commands.add_queue(call.given.pointee(Field::phQueue));
  queue.place = {call.given.get(Field::hContext), call.given.get(Field::hDevice)};
  queue.in_order = (flags & ur::queue_flag::out_of_order_exec_mode_enable) == 0;
  if (call.substitute_struct) queue.own_flags = flags;
  session.devices.announce(queue.place.device);
  session.devices.sample_clock(queue.place.device);
}

void before_queue_release(Session& session, const Call& call) {
  const Handle handle = call.given.get(Field::hQueue);
  std::unique_lock lock(session.mutex);
  Queue& queue = *session.commands.queue(handle);
  if (--queue.references != 0 || queue.pending.empty()) return;
  // The layer's events keep the queue alive, and with that put off the flush at its end. On
  // OpenCL a flush waits for the queue, which a kernel that waits for the host would make endless.
  if (!session.commands.any_may_wait_for_host()) {
    lock.unlock();
    session.runtime.call(Function::urQueueFlush, {{Field::hQueue, handle}});
    lock.lock();
  }
  session.commands.poll_all();
}

void after_queue_query(Session& session, const Call& call, CallId last_command) {
  std::byte* answer = pointer_to(call.given.get(Field::pPropValue));
  if (answer == nullptr) return;
  const Handle handle = call.given.get(Field::hQueue);
  const std::uint64_t property = call.given.get(Field::propName);
  const std::lock_guard lock(session.mutex);
  if (property == ur::queue_info::empty && load<std::uint8_t>(answer) != 0) {
    session.commands.finish_queue(handle, last_command);
  } else if (const auto own = session.commands.queue(handle)->own_flags;
             own && property == ur::queue_info::flags) {
    constexpr auto changed = ur::queue_flag::profiling_enable;
    store(answer, (load<std::uint32_t>(answer) & ~changed) | (*own & changed));
  }
}

void after_event_query(Session& session, const Call& call) {
  std::byte* answer = pointer_to(call.given.get(Field::pPropValue));
  if (answer == nullptr) return;
  const Handle event = call.given.get(Field::hEvent);
  const std::uint64_t property = call.given.get(Field::propName);
  if (property == ur::event_info::command_execution_status) {
    if (load<std::uint32_t>(answer) == ur::event_status::complete) finish_event(session, event);
  } else if (property == ur::event_info::reference_count) {
    const std::lock_guard lock(session.mutex);
    if (session.commands.holds(event)) store(answer, load<std::uint32_t>(answer) - 1);
  }
}

void after_profiling_query(Session& session, Call& call) {
  const Handle event = call.given.get(Field::hEvent);
  const auto ask = [&](std::uint32_t property) {
    return session.runtime.query<Handle>(Function::urEventGetInfo,
                                         {{Field::hEvent, event}, {Field::propName, property}});
  };
  const auto queue = ask(ur::event_info::command_queue);
  const bool is_timestamp =
      ask(ur::event_info::command_type) == ur::command::timestamp_recording_exp;
  const std::lock_guard lock(session.mutex);
  const auto own_flags = session.commands.queue(queue.value_or(0))->own_flags;
  if (own_flags && (*own_flags & ur::queue_flag::profiling_enable) == 0 && !is_timestamp) {
    call.result = ur::result::error_profiling_info_not_available;
  } else if (runtime::has_finished(session.runtime, event)) {
    session.commands.finish_events({&event, 1});
  }
}

void wrap_event_callback(Session& session, Call& call) {
  const Address function = call.given.get(Field::pfnNotify);
  if (function == 0) return;
  auto* callback = new Callback{&session, reinterpret_cast<decltype(Callback::function)>(function),
                                pointer_to(call.given.get(Field::pUserData))};
  call.forwarded.set({{Field::pfnNotify, &call_back}, {Field::pUserData, callback}});
}

}  // namespace urr::capture
