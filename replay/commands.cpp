#include "replay/commands.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/events.hpp"
#include "runtime/waiting.hpp"
#include "trace/completions.hpp"

namespace urr::replay {
namespace {

using namespace std::chrono_literals;

/// How long a kernel that may be waiting for the host gets, at first and once it has not ended.
constexpr auto patience = 3s;
constexpr auto little_patience = 20ms;
/// How long a command gets before replay turns to those that may be in front of it.
constexpr auto head_start = 500ms;
constexpr std::uint64_t staging_limit = 64 << 20;

}  // namespace

Result Commands::enqueue(const Invocation& call, Command& command) const {
  call.set({{info(call.function()).blocking, false}, {Field::phEvent, &command.event}});
  if (!context_->options.measures && !context_->options.keeps_commands)
    return context_->issue(call);
  Board& board = context_->board;
  const std::uint64_t before = now();
  const Result result = context_->issue(call);
  board.submit_nanoseconds += now() - before;
  command.submitted = before;
  return result;
}

Result Commands::enqueue_part(const Call& whole, Function function, Frame& part,
                              Command& command) const {
  std::vector<Handle> waits;
  if (command.event != 0) {
    waits.push_back(command.event);
  } else {
    for (const Handle event : whole.arguments.array(Field::phEventWaitList)) {
      waits.push_back(context_->objects.resolve(HandleType::event, event));
    }
  }
  Handle event = 0;
  Native(context_->release, function, part)
      .set({{Field::hQueue, context_->live(HandleType::queue, whole, Field::hQueue)},
            {Field::numEventsInWaitList, waits.size()},
            {Field::phEventWaitList, waits.empty() ? nullptr : waits.data()},
            {Field::phEvent, &event}});
  const Result result = context_->runtime.call(function, part);
  if (result != ur::result::success) return result;
  const Handle previous = std::exchange(command.event, event);
  if (previous == 0) return result;
  if (command.earlier_events.empty() || command.times_each_part) {
    command.earlier_events.push_back(previous);
  } else {
    runtime::release_event(context_->runtime, previous);
  }
  return result;
}

void Commands::enqueue_marker(const Call& call, Command& command) const {
  Frame frame{};
  context_->check(enqueue_part(call, Function::urEnqueueEventsWait, frame, command));
}

void Commands::add(const Call& call, Command command) {
  events.bind(call, command.event);
  command.name.call = call.id;
  if (context_->options.keeps_commands) {
    Board& board = context_->board;
    const Handle queue = context_->live(HandleType::queue, call, Field::hQueue);
    command.clock_offset = clock_offset(context_->queue_places[queue].device);
    command.times = board.commands.add(
        {.call = call.id,
         .submit = (command.submitted != 0 ? command.submitted : now()) - board.started,
         .kernel = command.name.kernel});
  }
  command.observations_before = observations_;
  may_wait_for_host_ += command.may_wait_for_host ? 1 : 0;
  claims_.claim(command.host.writes, call.id);
  const Command& added = pending_.emplace_hint(pending_.end(), call.id, std::move(command))->second;

  if (context_->options.serial && may_wait_for_host_ == 0) {
    wait_alone(added);
  } else if (context_->options.serial) {
    wait_at_most(added, patience);
  }
}

/// A program may queue many copies from or to the same memory, and each has staging of its own.
void Commands::make_room(std::uint64_t bytes, const Ranges& overwritten) {
  staged_since_limit_ += bytes;
  if (staged_since_limit_ <= staging_limit) return;
  staged_since_limit_ = bytes;
  for (auto& [call, command] : pending_) {
    if (!command.host.staging ||
        claims_.holders(command.host.writes - overwritten).contains(call)) {
      continue;
    }
    if (!wait_at_most(command, patience)) return;
    command.host.staging.reset();
  }
}

void Commands::wait(const Command& command) {
  Board& board = context_->board;
  auto next = pending_.upper_bound(all_finished_up_to_);
  const auto is_earlier = [&] { return next != pending_.end() && next->first < command.name.call; };
  bool is_unclear = false;
  board.step();
  // The earlier ones may be on other queues, and then should go on running beside what follows.
  if (is_earlier() &&
      !runtime::wait_at_most(context_->runtime, command.event, within_timeout(head_start))) {
    for (; is_earlier() && !runtime::has_finished(context_->runtime, command.event); ++next) {
      if (may_wait_for_host_ == 0) {
        wait_alone(next->second);
      } else if (!wait_at_most(next->second, patience)) {
        is_unclear = true;
      }
      if (!is_unclear) all_finished_up_to_ = next->first;
    }
  }
  const bool was_unclear =
      std::exchange(board.waits_for_queues, board.waits_for_queues || is_unclear);
  wait_alone(command);
  board.waits_for_queues = was_unclear;
}

void Commands::wait_alone(const Command& command) {
  Board& board = context_->board;
  board.awaited = command.name;
  board.step();
  context_->check(context_->runtime.call(
      Function::urEventWait, {{Field::numEvents, 1}, {Field::phEventWaitList, &command.event}}));
  board.awaited = {};
}

void Commands::wait_for(CallId call) {
  if (const auto found = pending_.find(call); found != pending_.end()) wait(found->second);
}

bool Commands::let_all_finish() {
  return let_finish(all_finished_up_to_, CallId{~std::uint64_t{0}}, false);
}

std::chrono::milliseconds Commands::within_timeout(std::chrono::milliseconds limit) const {
  const double timeout = context_->options.timeout;
  return timeout > 0 ? std::min(limit, std::chrono::milliseconds(static_cast<int>(timeout * 500)))
                     : limit;
}

bool Commands::wait_at_most(const Command& command, std::chrono::milliseconds limit) {
  Board& board = context_->board;
  if (pending_.contains(stuck_) &&
      !runtime::has_finished(context_->runtime, pending_[stuck_].event)) {
    limit = little_patience;
  }
  limit = within_timeout(limit);
  board.awaited = command.name;
  board.step();
  const bool finished = runtime::wait_at_most(context_->runtime, command.event, limit);
  board.awaited = {};
  if (!finished && limit != little_patience) stuck_ = command.name.call;
  return finished;
}

bool Commands::device_is_free() {
  return may_wait_for_host_ == 0 || std::ranges::all_of(pending_, [&](const auto& item) {
           return !item.second.may_wait_for_host || wait_at_most(item.second, patience);
         });
}

bool Commands::let_kernels_finish(CallId last) {
  return let_finish(kernels_finished_up_to_, last, true);
}

bool Commands::let_finish(CallId& done, CallId last, bool only_kernels) {
  bool follows_other = false;
  for (auto at = pending_.upper_bound(done); at != pending_.end() && at->first <= last; ++at) {
    const bool is_other = only_kernels && !at->second.runs_kernels;
    const bool may_be_held_up = std::exchange(follows_other, is_other);
    if (is_other) continue;
    if (may_wait_for_host_ == 0) {
      may_be_held_up ? wait(at->second) : wait_alone(at->second);
    } else if (!wait_at_most(at->second, patience)) {
      return false;
    }
    done = at->first;
  }
  return true;
}

std::uint64_t Commands::clock_offset(Handle device) {
  const auto [found, is_new] = clock_offsets_.try_emplace(device);
  if (!is_new) return found->second;
  // The first reading may have to wake the device.
  for (int reading = 0; reading < 2; ++reading) {
    std::uint64_t time = 0;
    const std::uint64_t before = now();
    context_->runtime.call(Function::urDeviceGetGlobalTimestamps,
                           {{Field::hDevice, device}, {Field::pDeviceTimestamp, &time}});
    const std::uint64_t middle = std::midpoint(before, now());
    found->second = time != 0 ? time - (middle - context_->board.started) : 0;
  }
  return found->second;
}

void Commands::add_device_time(const Command& command) const {
  const auto last = runtime::device_times(context_->runtime, command.event);
  if (!last) return;
  std::uint64_t first_start = last->start;
  std::uint64_t busy = last->end - last->start;
  for (const Handle event : command.earlier_events) {
    const auto part = runtime::device_times(context_->runtime, event);
    if (!part || part->start > last->end) return;
    first_start = std::min(first_start, part->start);
    busy += part->end - part->start;
  }
  const std::uint64_t span = last->end - first_start;
  command.time->nanoseconds += command.times_each_part ? busy : span;
  if (CommandTimes* times = command.times) {
    const auto start = static_cast<std::int64_t>(first_start - command.clock_offset);
    times->start = std::max(start, static_cast<std::int64_t>(times->submit));
    times->end = times->start + span;
  }
}

void Commands::retire(Command& command) {
  if (command.time != nullptr) {
    ++command.time->runs;
    if (context_->options.timing) add_device_time(command);
  }
  const auto release = [&](Handle event) { runtime::release_event(context_->runtime, event); };
  if (command.event != 0) release(std::exchange(command.event, 0));
  std::ranges::for_each(std::exchange(command.earlier_events, {}), release);
  if (command.host.writes.empty()) command.host.staging.reset();
  may_wait_for_host_ -= command.may_wait_for_host ? 1 : 0;
  claims_.release(command.host.writes, command.name.call);
}

void Commands::close_completed() {
  // All of it may have been the other thread's work, but a kernel that failed looks the same.
  for (const auto& [call, command] : just_completed_) {
    if (command.left_changes && !command.made_changes)
      context_->board.has_unexplained_difference = true;
  }
  just_completed_.clear();
}

void Commands::complete(const fb::Completed& note) {
  close_completed();
  ++observations_;
  // Oldest first, so that the one which hangs is the one being waited for.
  CallId last_unfollowed{};
  std::uint64_t unfollowed_nanoseconds = 0;
  for (const trace::Completion& row : trace::decode_completions(trace::span_of(note.rows()))) {
    const auto found = pending_.find(row.call);
    if (found == pending_.end()) {
      last_unfollowed = std::max(last_unfollowed, row.call);
      unfollowed_nanoseconds += row.end - row.start;
      continue;
    }
    context_->board.recorded_nanoseconds.store(unfollowed_nanoseconds + row.end - row.start,
                                               std::memory_order_relaxed);
    wait_alone(found->second);
    retire(found->second);
    just_completed_.insert(just_completed_.end(), pending_.extract(found));
  }
  context_->board.recorded_nanoseconds.store(unfollowed_nanoseconds, std::memory_order_relaxed);
  plain_queues.finish(last_unfollowed);
  while (!kept_.empty() && (pending_.empty() || pending_.begin()->first > kept_.front().first)) {
    kept_.pop_front();
  }
}

Command* Commands::find(CallId call) {
  for (auto* commands : {&just_completed_, &pending_}) {
    if (const auto found = commands->find(call); found != commands->end()) return &found->second;
  }
  return nullptr;
}

std::optional<CommandName> Commands::drain() {
  plain_queues.finish();
  close_completed();
  for (; !pending_.empty(); pending_.erase(pending_.begin())) {
    Command& command = pending_.begin()->second;
    if (may_wait_for_host_ == 0) {
      wait(command);
    } else if (!wait_at_most(command, patience)) {
      return command.name;
    }
    // The program may have read the result without waiting, but nothing was recorded of it.
    const std::uint64_t unseen = claims_.release(command.host.writes, command.name.call).bytes();
    if (unseen != 0) {
      context_->board.add_unchecked(command.name.call, unseen,
                                    "the program never waited for this copy to the host");
    }
    retire(command);
  }
  return std::nullopt;
}

void Commands::keep_while_in_use(std::shared_ptr<void> resource) {
  plain_queues.finish();
  if (!pending_.empty()) kept_.emplace_back(pending_.rbegin()->first, std::move(resource));
}

}  // namespace urr::replay
