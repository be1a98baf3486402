#include "capture/layer/commands.hpp"

#include <algorithm>

#include "runtime/events.hpp"
#include "runtime/waiting.hpp"
#include "trace/completions.hpp"

namespace urr::capture {
namespace {

/// A program that never waits would keep every event alive, so after this many it is polled.
constexpr std::size_t poll_interval = 256;
/// Under --max-size, a note that does not fit ends the trace, so a long one would waste much room.
constexpr std::size_t rows_in_a_note = 256;
/// The list keeps them alive.
constexpr std::size_t most_unindexed_queues = 256;

}  // namespace

const QueuePointer& Commands::queue(Handle handle) {
  if (last_queue_.second == nullptr || last_queue_.first != handle) {
    const auto found = queues_.find(handle);
    last_queue_ = {handle, found != queues_.end() ? &found->second : &add_queue(handle)};
  }
  return *last_queue_.second;
}

const std::unordered_map<Handle, CommandKey>& Commands::by_event() {
  for (const QueuePointer& queue : unindexed_) {
    for (Command& command : queue->pending.all(std::exchange(queue->first_unindexed, {}))) {
      command.is_indexed = true;
      by_event_[command.event] = {queue, command.call};
    }
  }
  unindexed_.clear();
  return by_event_;
}

Command* Commands::find(const CommandKey& key) {
  return key.queue->pending.find(key.call);
}

void Commands::add(const QueuePointer& queue, Command&& command, std::span<const Handle> wait_list,
                   Role role) {
  const CallId call = command.call;
  for (const Handle event : wait_list) {
    if (const auto found = by_event().find(event); found != by_event_.end()) {
      command.dependencies.push_back(found->second);
    }
  }
  const bool orders = role == Role::barrier || role == Role::marker;
  command.follows_whole_queue = queue->in_order || (orders && wait_list.empty());
  if (!command.follows_whole_queue && queue->pending.find(queue->last_barrier) != nullptr) {
    command.dependencies.push_back({queue, queue->last_barrier});
  }
  if (role == Role::barrier) queue->last_barrier = command.call;

  command.device = queue->place.device;
  if (queue->first_unindexed == CallId::none) unindexed_.push_back(queue);
  if (queue->first_unindexed == CallId::none || call < queue->first_unindexed) {
    queue->first_unindexed = call;
  }
  if (command.access) with_access_.emplace(call, CommandKey{queue, call});
  if (command.may_wait_for_host) ++waiting_;
  if (command.may_wait_for_host && command.access) {
    waiting_with_access_.emplace(call, CommandKey{queue, call});
  }
  queue->pending.add(std::move(command));
  if (unindexed_.size() == most_unindexed_queues) by_event();
  if (queue->pending.size() % poll_interval == 0) poll_oldest(queue);
}

std::vector<Handle> Commands::retain_those_that_may_wait() {
  std::vector<Handle> events;
  if (waiting_ == 0) return events;
  for (const Command* command : unfinished()) {
    if (!command->may_wait_for_host) continue;
    runtime::retain_event(*runtime_, events.emplace_back(command->event));
  }
  return events;
}

std::vector<Command*> Commands::unfinished() {
  std::vector<Command*> all;
  all.reserve(by_event().size());
  for (const auto& [event, key] : by_event()) all.push_back(find(key));
  return all;
}

std::vector<Handle> Commands::retain_all() {
  std::map<CallId, Handle> by_call;
  for (const auto& [event, key] : by_event()) by_call.emplace(key.call, event);
  std::vector<Handle> events;
  for (const auto& [call, event] : by_call) {
    runtime::retain_event(*runtime_, events.emplace_back(event));
  }
  return events;
}

void Commands::abandon() {
  for (const auto& [event, key] : by_event()) key.queue->pending = {};
  by_event_.clear();
  with_access_.clear();
  waiting_ = 0;
  waiting_with_access_.clear();
  outlasted_.clear();
  // A later command may get the number of one of these.
  for (const auto& [handle, known] : queues_) known->last_barrier = CallId::none;
}

void Commands::let_run(Command& command) {
  command.window = nullptr;
  Memory::command_overlaps(*command.access);
  outlasted_.insert(command.call);
}

void Commands::poll_oldest(const QueuePointer& queue) {
  std::vector<CommandKey> finished;
  // On an in-order queue, one question about a recent command usually settles all before it.
  auto commands = queue->pending.all();
  const Command& recent = *std::ranges::prev(commands.end(), poll_interval / 4);
  if (queue->in_order && with_access_.empty() && runtime::has_finished(*runtime_, recent.event)) {
    return finish({queue, recent.call}, true);
  }
  for (const Command& command : commands) {
    if (command.window != nullptr || !runtime::has_finished(*runtime_, command.event)) break;
    finished.push_back({queue, command.call});
  }
  finish(std::move(finished), true);
}

void Commands::poll_users(const Allocation& allocation) {
  std::vector<CommandKey> finished;
  for (const auto& [call, key] : with_access_) {
    if (call <= allocation.last_use && runtime::has_finished(*runtime_, find(key)->event)) {
      finished.push_back(key);
    }
  }
  finish(std::move(finished), false);
}

void Commands::poll_all() {
  if (!with_access_.empty()) return;
  std::vector<CommandKey> finished;
  for (const auto& [event, key] : by_event()) {
    if (runtime::has_finished(*runtime_, event)) finished.push_back(key);
  }
  finish(std::move(finished), true);
}

void Commands::poll_device(Handle device) {
  std::vector<CommandKey> keys;
  for (const auto& [event, key] : by_event()) {
    if (key.queue->place.device == device && runtime::has_finished(*runtime_, event)) {
      keys.push_back(key);
    }
  }
  finish(std::move(keys), false);
}

void Commands::finish(const CommandKey& key, bool awaited_by_urr) {
  finish(std::vector{key}, awaited_by_urr);
}

void Commands::finish_events(std::span<const Handle> events, bool awaited_by_urr) {
  std::vector<CommandKey> keys;
  for (const Handle event : events) {
    if (const auto found = by_event().find(event); found != by_event_.end()) {
      keys.push_back(found->second);
    }
  }
  finish(std::move(keys), awaited_by_urr);
}

void Commands::finish_queue(Handle handle, CallId last) {
  const QueuePointer& finished = queue(handle);
  std::vector<CommandKey> keys;
  for (const Command& command : finished->pending.all()) {
    if (command.call > last) break;
    if (command.follows_whole_queue) keys.clear();
    keys.push_back({finished, command.call});
  }
  finish(std::move(keys), false);
}

std::vector<Command> Commands::extract(std::vector<CommandKey> keys) {
  std::vector<Command> commands;
  while (!keys.empty()) {
    const CommandKey key = std::move(keys.back());
    keys.pop_back();
    auto& pending = key.queue->pending;
    const Command* last = pending.find(key.call);
    if (last == nullptr) continue;
    const std::size_t known = commands.size();
    pending.take(last->follows_whole_queue ? CallId::none : key.call, key.call, commands);
    for (Command& taken : std::span(commands).subspan(known)) {
      std::ranges::move(taken.dependencies, std::back_inserter(keys));
    }
  }
  if (!std::ranges::is_sorted(commands, {}, &Command::call)) {
    std::ranges::sort(commands, {}, &Command::call);
  }
  return commands;
}

void Commands::finish(std::vector<CommandKey> keys, bool awaited_by_urr) {
  if (keys.empty()) return;
  // Replay will wait here, so it needs whatever the host wrote to let these kernels end.
  for (const auto& [call, key] : waiting_with_access_) {
    const Command& command = *find(key);
    if (command.window == nullptr) memory_->record_host_writes(*command.access);
  }

  const std::vector<Command> commands = extract(std::move(keys));
  if (commands.empty()) return;
  std::vector<trace::Completion> rows;
  rows.reserve(commands.size());
  Handle sampled = 0;
  for (const Command& command : commands) {
    trace::Completion& row = rows.emplace_back(command.call);
    if (journal_->settings().timing) {
      if (std::exchange(sampled, command.device) != command.device) devices_->sample_clock(sampled);
      if (const auto times = runtime::device_times(*runtime_, command.event)) {
        row = {command.call, true, times->start, times->end};
      }
    }
    if (command.is_indexed) by_event_.erase(command.event);
    if (command.may_wait_for_host) --waiting_;
    if (command.access) {
      with_access_.erase(command.call);
      waiting_with_access_.erase(command.call);
      outlasted_.erase(command.call);
    }
    runtime::release_event(*runtime_, command.event);
  }
  for (std::span rest(rows); !rest.empty();) {
    const auto part = rest.first(std::min(rest.size(), rows_in_a_note));
    rest = rest.subspan(part.size());
    Builder builder;
    const auto encoded = trace::encode_completions(part);
    journal_->note(builder, fb::CreateCompletedDirect(builder, &encoded, awaited_by_urr));
  }
  for (const Command& command : commands) {
    if (command.access) memory_->command_finished(*command.access, command.call, command.window);
    if (command.hold && command.window != nullptr) {
      command.hold->kernel = command.call;
      command.hold->ran_alone = !command.window->was_disturbed();
    }
  }
}

}  // namespace urr::capture
