#include "adapters/core/queue.hpp"

#include <algorithm>
#include <thread>

namespace urr::adapters {
namespace {

bool is_timestamp(const Order& order) {
  return order.type == UR_COMMAND_TIMESTAMP_RECORDING_EXP;
}

}  // namespace

Queue::Queue(Context& owner, Device& target, ur_queue_flags_t queue_flags)
    : context(&owner), device(&target), flags(queue_flags) {
  lanes_[0].stream = context->create_stream(*device, profiles());
  context->add_queue(*this);
}

Queue::~Queue() {
  best_effort([&] { context->remove_queue(*this); });
}

void Queue::check(const Order& order) const {
  require((order.wait_count == 0) == (order.waits == nullptr),
          UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST, "the wait list and its length disagree");
  for (auto* event : std::span(order.waits, order.wait_count)) {
    require(event != nullptr, UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST,
            "the wait list holds a null event");
    require(Event::from(event).queue->context.get() == context.get(),
            UR_RESULT_ERROR_INVALID_CONTEXT, "the wait list holds an event of another context");
  }
}

const backend::SignalPtr& Queue::last_signal(Lane& lane) {
  if (!lane.last) lane.last = lane.stream->submit(backend::Marker{}, {}, true);
  return lane.last;
}

Queue::Lane& Queue::choose_lane(const Order& order) {
  if (is_timestamp(order) && !profiles()) return lanes_.back();
  if (in_order()) return lanes_.front();

  // Straight after a command that it waits for anyway, a command holds nothing else up.
  const auto lanes = std::span(lanes_).first(out_of_order_lanes);
  for (auto* handle : std::span(order.waits, order.wait_count)) {
    const auto follows = std::ranges::find(lanes, Event::from(handle).last, &Lane::last);
    if (follows != lanes.end()) return *follows;
  }
  const auto idle =
      std::ranges::find_if(lanes, [](const Lane& lane) { return lane.finished == lane.submitted; });
  return idle != lanes.end() ? *idle : lanes[next_lane_++ % lanes.size()];
}

void Queue::gather_waits(const Order& order, Lane& lane) {
  waits_.clear();
  for (auto* handle : std::span(order.waits, order.wait_count)) {
    const Event& event = Event::from(handle);
    if (event.stream != lane.stream.get()) waits_.push_back(event.last.get());
  }
  if (lane.barriers_passed != barriers_) waits_.push_back(barrier_.get());

  const bool is_marker = order.type == UR_COMMAND_EVENTS_WAIT || is_timestamp(order) ||
                         order.type == UR_COMMAND_EVENTS_WAIT_WITH_BARRIER;
  if (is_marker && (order.wait_count == 0 || in_order())) {
    for (Lane& other : lanes_) {
      if (&other != &lane && other.finished != other.submitted) {
        waits_.push_back(last_signal(other).get());
      }
    }
  }
}

void Queue::submit(const Order& order, std::span<const backend::Command> commands) {
  check(order);
  const bool timed = profiles() || is_timestamp(order);

  std::unique_lock lock(mutex_);
  steps_.commands.clear();
  for (const auto& command : commands) steps_.add(command, context->driver->abilities);
  if (steps_.commands.empty()) steps_.commands.emplace_back(backend::Marker{});

  Lane& lane = choose_lane(order);
  if (!lane.stream) lane.stream = context->create_stream(*device, timed);
  gather_waits(order, lane);

  const bool bars =
      in_order() ? &lane != &lanes_.front() : order.type == UR_COMMAND_EVENTS_WAIT_WITH_BARRIER;
  const bool signals = order.event || order.blocking || bars || !steps_.sources.empty();
  backend::SignalPtr first;
  std::span<backend::Signal* const> waits = waits_;
  for (const auto& step : steps_.commands) {
    const bool starts_clock = timed && order.event && !first;
    const bool is_last = &step == &steps_.commands.back();
    lane.last = lane.stream->submit(step, waits, starts_clock || (is_last && signals));
    ++lane.submitted;
    waits = {};
    if (starts_clock) first = lane.last;
  }
  if (bars) {
    barrier_ = lane.last;
    ++barriers_;
  }
  lane.barriers_passed = barriers_;
  if (!signals) return;

  backend::SignalPtr last = lane.last;
  const std::uint64_t position = lane.submitted;
  const auto sources = std::exchange(steps_.sources, {});
  lock.unlock();

  for (const auto& source : sources) context->retire_after({last}, source);
  if (order.blocking) {
    last->wait();
    const std::lock_guard relock(mutex_);
    lane.finished = std::max(lane.finished, position);
  }
  if (order.event) {
    *order.event =
        Ref<Event>::make(*this, order.type, lane.stream.get(), std::move(first), std::move(last))
            .hand_over();
  }
}

void Queue::finish() {
  std::unique_lock lock(mutex_);
  for (Lane& lane : lanes_) {
    if (lane.finished == lane.submitted) continue;
    const std::uint64_t position = lane.submitted;
    lock.unlock();
    lane.stream->finish();
    lock.lock();
    lane.finished = std::max(lane.finished, position);
  }
  lock.unlock();
  context->reap();
}

bool Queue::empty() {
  const std::lock_guard lock(mutex_);
  bool empty = true;
  for (Lane& lane : lanes_) {
    if (lane.finished == lane.submitted) continue;
    const ur_event_status_t status = last_signal(lane)->status();
    // Waiting for a failed command throws the driver's error.
    if (status == UR_EVENT_STATUS_ERROR) lane.last->wait();
    if (status == UR_EVENT_STATUS_COMPLETE) {
      lane.finished = lane.submitted;
    } else {
      empty = false;
    }
  }
  return empty;
}

void Queue::note_ended(const backend::SignalPtr& command) {
  if (in_order()) return;
  // A submission may hold the mutex until some other command ends.
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  for (Lane& lane : lanes_) {
    if (lane.last == command) lane.finished = lane.submitted;
  }
}

void Queue::add_last_commands(std::vector<backend::SignalPtr>& signals) {
  const std::lock_guard lock(mutex_);
  for (Lane& lane : lanes_) {
    if (lane.finished != lane.submitted) signals.push_back(last_signal(lane));
  }
}

}  // namespace urr::adapters

using namespace urr::adapters;

ur_result_t urQueueCreate(ur_context_handle_t handle, ur_device_handle_t device,
                          const ur_queue_properties_t* properties, ur_queue_handle_t* queue) {
  return guarded([&] {
    Context& context = Context::from(handle);
    context.member(device);
    not_null(queue);
    const ur_queue_flags_t flags = properties ? properties->flags : 0;
    const auto has = [&](ur_queue_flags_t all) { return (flags & all) == all; };
    require(!(flags & UR_QUEUE_FLAGS_MASK), UR_RESULT_ERROR_INVALID_ENUMERATION,
            "a queue flag is unknown");
    require(!has(UR_QUEUE_FLAG_PRIORITY_LOW | UR_QUEUE_FLAG_PRIORITY_HIGH) &&
                !has(UR_QUEUE_FLAG_SUBMISSION_BATCHED | UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE),
            UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES, "two queue flags contradict each other");
    require(!has(UR_QUEUE_FLAG_ON_DEVICE), UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES,
            "a queue cannot live on the device");
    *queue = Ref<Queue>::make(context, Device::from(device), flags).hand_over();
  });
}

ur_result_t urQueueRetain(ur_queue_handle_t queue) {
  return Queue::retain_handle(queue);
}

ur_result_t urQueueRelease(ur_queue_handle_t queue) {
  return Queue::release_handle(queue);
}

ur_result_t urQueueFinish(ur_queue_handle_t queue) {
  return guarded([&] { Queue::from(queue).finish(); });
}

// Streams hold nothing back, so there is nothing to flush.
ur_result_t urQueueFlush(ur_queue_handle_t queue) {
  return guarded([&] { Queue::from(queue); });
}

ur_result_t urQueueGetInfo(ur_queue_handle_t handle, ur_queue_info_t property, size_t capacity,
                           void* value, size_t* size) {
  return guarded([&] {
    Queue& queue = Queue::from(handle);
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_QUEUE_INFO_CONTEXT: return answer.set<ur_context_handle_t>(queue.context->handle());
      case UR_QUEUE_INFO_DEVICE: return answer.set<ur_device_handle_t>(queue.device->handle());
      case UR_QUEUE_INFO_FLAGS: return answer.set<ur_queue_flags_t>(queue.flags);
      case UR_QUEUE_INFO_REFERENCE_COUNT: return answer.set<uint32_t>(queue.references());
      case UR_QUEUE_INFO_EMPTY: return answer.set<ur_bool_t>(queue.empty());
      case UR_QUEUE_INFO_DEVICE_DEFAULT:
      case UR_QUEUE_INFO_SIZE: unsupported_property();
      default: unknown_property();
    }
  });
}

ur_result_t urEventRetain(ur_event_handle_t event) {
  return Event::retain_handle(event);
}

ur_result_t urEventRelease(ur_event_handle_t event) {
  return Event::release_handle(event);
}

ur_result_t urEventWait(uint32_t count, const ur_event_handle_t* events) {
  return guarded([&] {
    not_null(events);
    require(count != 0, UR_RESULT_ERROR_INVALID_VALUE, "there is no event to wait for");
    for (auto* handle : std::span(events, count)) {
      const Event& event = Event::from(handle);
      event.last->wait();
      event.queue->note_ended(event.last);
    }
  });
}

// A thread per callback, since a driver's own callbacks may not call back into it.
ur_result_t urEventSetCallback(ur_event_handle_t handle, ur_execution_info_t status,
                               ur_event_callback_t callback, void* data) {
  return guarded([&] {
    const Ref<Event> event = &Event::from(handle);
    not_null(callback);
    require(status <= UR_EXECUTION_INFO_QUEUED, UR_RESULT_ERROR_INVALID_ENUMERATION,
            "the execution status is unknown");
    require(status != UR_EXECUTION_INFO_QUEUED, UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION,
            "a command is queued before it has an event");
    std::thread([=] {
      if (status != UR_EXECUTION_INFO_SUBMITTED) best_effort([&] { event->last->wait(); });
      callback(handle, status, data);
    }).detach();
  });
}

ur_result_t urEventGetInfo(ur_event_handle_t handle, ur_event_info_t property, size_t capacity,
                           void* value, size_t* size) {
  return guarded([&] {
    const Event& event = Event::from(handle);
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_EVENT_INFO_COMMAND_QUEUE: return answer.set<ur_queue_handle_t>(event.queue->handle());
      case UR_EVENT_INFO_CONTEXT:
        return answer.set<ur_context_handle_t>(event.queue->context->handle());
      case UR_EVENT_INFO_COMMAND_TYPE: return answer.set<ur_command_t>(event.type);
      case UR_EVENT_INFO_COMMAND_EXECUTION_STATUS: {
        const ur_event_status_t status = event.last->status();
        if (status == UR_EVENT_STATUS_COMPLETE) event.queue->note_ended(event.last);
        return answer.set<ur_event_status_t>(status);
      }
      case UR_EVENT_INFO_REFERENCE_COUNT: return answer.set<uint32_t>(event.references());
      default: unknown_property();
    }
  });
}

ur_result_t urEventGetProfilingInfo(ur_event_handle_t handle, ur_profiling_info_t property,
                                    size_t capacity, void* value, size_t* size) {
  return guarded([&] {
    const Event& event = Event::from(handle);
    const Answer answer(capacity, value, size);
    if (property > UR_PROFILING_INFO_COMMAND_COMPLETE) unknown_property();
    require(event.first != nullptr, UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE,
            "the event's queue was made without profiling");

    backend::Signal& step =
        property <= UR_PROFILING_INFO_COMMAND_START ? *event.first : *event.last;
    step.wait();
    const backend::Times times = step.times();
    switch (property) {
      case UR_PROFILING_INFO_COMMAND_QUEUED: return answer.set<uint64_t>(times.queued);
      case UR_PROFILING_INFO_COMMAND_SUBMIT: return answer.set<uint64_t>(times.submitted);
      case UR_PROFILING_INFO_COMMAND_START: return answer.set<uint64_t>(times.started);
      default: return answer.set<uint64_t>(times.ended);
    }
  });
}
