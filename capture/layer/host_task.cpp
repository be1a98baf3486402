#include "capture/layer/host_task.hpp"

#include "runtime/events.hpp"
#include "runtime/waiting.hpp"
#include "support/format.hpp"

namespace urr::capture {
namespace {

using namespace std::chrono_literals;

/// The task may be waiting for the thread that enqueued it.
constexpr auto patience_with_task = 3s;

}  // namespace

HostTask::HostTask(Session& session, Call& call) : session_(&session), call_(&call) {
  if (session.settings.overlap) return;
  std::unique_lock lock(session.mutex);
  queue_ = session.commands.queue(call.given.get(Field::hQueue));
  const auto limit = session.patience();
  std::vector<Handle> before = pending_events();
  for (const Handle event : call.record().array(Field::phEventWaitList)) {
    runtime::retain_event(session.runtime, event);
    before.push_back(event);
  }
  lock.unlock();
  is_in_step_ = await(before, limit);
  // No kernel of another thread may take the task's writes for its own.
  if (is_in_step_) turn_ = std::unique_lock(session.turn);
}

/// Each with a reference, as any thread may finish its command.
std::vector<Handle> HostTask::pending_events() {
  std::vector<Handle> events;
  for (const Command& command : queue_->pending.all()) {
    runtime::retain_event(session_->runtime, command.event);
    events.push_back(command.event);
  }
  return events;
}

bool HostTask::await(std::span<const Handle> events, std::chrono::milliseconds limit) {
  const runtime::Runtime& runtime = session_->runtime;
  const bool finished = std::ranges::all_of(
      events, [&](Handle event) { return runtime::wait_at_most(runtime, event, limit); });
  if (finished) {
    const std::lock_guard lock(session_->mutex);
    session_->commands.finish_events(events, true);
  }
  for (const Handle event : events) runtime::release_event(runtime, event);
  return finished;
}

void HostTask::await() {
  const CallId id = call_->place();
  if (is_in_step_) {
    std::unique_lock lock(session_->mutex);
    const Command* task = session_->commands.find({queue_, id});
    if (task == nullptr) return;
    const Handle event = task->event;
    runtime::retain_event(session_->runtime, event);
    lock.unlock();
    const std::chrono::milliseconds chosen(session_->settings.wait_milliseconds);
    if (await({&event, 1}, chosen != 0ms ? chosen : patience_with_task)) return;
  }
  session_->journal.problem(
      fb::Severity::unreplayable, id,
      format("{}: urr cannot tell what later commands take from a host task that it did not wait "
             "for; {}",
             call_->about.table.name,
             session_->settings.overlap ? "record without --overlap"
                                        : "if it is only slow, raise --wait"));
}

}  // namespace urr::capture
