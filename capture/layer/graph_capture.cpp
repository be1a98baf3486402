#include "capture/layer/graph_capture.hpp"

namespace urr::capture {
namespace {

Handle entry_in(const std::unordered_map<Handle, Handle>& map, Handle key) {
  const auto found = map.find(key);
  return found != map.end() ? found->second : 0;
}

/// Where a call that begins a capture seems to put its command buffer.
thread_local Handle implied_output = 0;

}  // namespace

Handle GraphCapture::capture_of(const Native& command) const {
  Handle capture = entry_in(queues_, command.get(Field::hQueue));
  const auto* events = pointer_to<Handle>(command.get(Field::phEventWaitList));
  const std::uint64_t count = events != nullptr ? command.get(Field::numEventsInWaitList) : 0;
  for (std::uint64_t at = 0; capture == 0 && at < count; ++at)
    capture = entry_in(events_, events[at]);
  return capture;
}

GraphCapture::Form GraphCapture::before(const Release& release, Function function, Frame& frame) {
  const Native given(release, function, frame);
  const Handle graph = entry_in(graphs_, given.get(Field::hGraph));
  switch (function) {
    case Function::urQueueBeginGraphCaptureExp:
    case Function::urQueueBeginCaptureIntoGraphExp:
      implied_output = ++last_made_;
      given.set({Field::phCommandBuffer, &implied_output});
      // A graph that is captured into twice would need both stretches.
      return {function, graph != 0};
    case Function::urQueueEndGraphCaptureExp:
      given.set({Field::hCommandBuffer, capture_of(given)});
      return {function};
    case Function::urEnqueueGraphExp: given.set({Field::hCommandBuffer, graph}); break;
    default: break;
  }
  const Handle capture = info(function).is_command() ? capture_of(given) : 0;
  if (capture == 0) return {function};
  const Function twin = info(function).capture_twin;
  if (twin == Function::none) return {function, true};
  Native(release, twin, frame).set({Field::hCommandBuffer, capture});
  return {twin};
}

void GraphCapture::after(const Call& call) {
  const Native& given = call.given;
  switch (call.function) {
    case Function::urQueueBeginGraphCaptureExp:
    case Function::urQueueBeginCaptureIntoGraphExp:
      queues_[given.get(Field::hQueue)] = given.pointee(Field::phCommandBuffer);
      break;
    case Function::urQueueEndGraphCaptureExp: {
      const Handle capture = graphs_[given.pointee(Field::phGraph)] =
          given.get(Field::hCommandBuffer);
      for (auto* open : {&queues_, &events_}) {
        std::erase_if(*open, [&](const auto& item) { return item.second == capture; });
      }
      break;
    }
    case Function::urGraphCreateExp: graphs_.erase(given.pointee(Field::phGraph)); break;
    case Function::urGraphInstantiateGraphExp:
      graphs_[given.pointee(Field::phExecGraph)] = entry_in(graphs_, given.get(Field::hGraph));
      break;
    default: {
      // A queue joins a capture by waiting for one of its events.
      const Handle capture = given.has(Field::hQueue) ? capture_of(given) : 0;
      if (capture != 0) queues_[given.get(Field::hQueue)] = capture;
      const Handle event = given.pointee(Field::phEvent);
      if (capture != 0 && event != 0) events_[event] = capture;
      if (capture == 0) events_.erase(event);
    }
  }
  is_open_ = !queues_.empty();
}

}  // namespace urr::capture
