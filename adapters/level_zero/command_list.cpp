#include "adapters/level_zero/command_list.hpp"

#include <cstdlib>

namespace urr::adapters::level_zero {
namespace {

constexpr std::uint32_t events_per_pool = 256;

/// Intel's driver prints a kernel's output and failed assertions here, and not in a status query.
bool is_signalled(const Event& event, std::uint64_t timeout = 0) {
  const ze_result_t status = ze().zeEventHostSynchronize(event.id, timeout);
  if (status != ZE_RESULT_NOT_READY) check(status, "waiting for the device");
  return status == ZE_RESULT_SUCCESS;
}

}  // namespace

EventPool::EventPool(ze_context_handle_t context, std::vector<ze_device_handle_t> devices,
                     bool timed)
    : is_timed(timed), context_(context), devices_(std::move(devices)) {}

ze_event_handle_t EventPool::lend() {
  const std::lock_guard lock(mutex_);
  if (!spare_.empty()) {
    ze_event_handle_t event = spare_.back();
    URR_ZE(zeEventHostReset, event);
    spare_.pop_back();
    return event;
  }
  if (events_.size() == pools_.size() * events_per_pool) {
    ze_event_pool_desc_t pool{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr,
                              ZE_EVENT_POOL_FLAG_HOST_VISIBLE, events_per_pool};
    if (is_timed) pool.flags |= ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    pools_.push_back(create<ze_event_pool_handle_t>("zeEventPoolCreate", ze().zeEventPoolCreate,
                                                    context_, &pool, devices_.size(),
                                                    devices_.data()));
  }
  // With a narrower scope, what a command wrote could stay in the device's caches.
  const ze_event_desc_t event{ZE_STRUCTURE_TYPE_EVENT_DESC, nullptr,
                              static_cast<std::uint32_t>(events_.size() % events_per_pool),
                              ZE_EVENT_SCOPE_FLAG_HOST, ZE_EVENT_SCOPE_FLAG_HOST};
  events_.push_back(
      create<ze_event_handle_t>("zeEventCreate", ze().zeEventCreate, pools_.back().get(), &event));
  return events_.back().get();
}

void EventPool::take_back(ze_event_handle_t event) {
  const std::lock_guard lock(mutex_);
  spare_.push_back(event);
}

CommandList::CommandList(ze_context_handle_t context, const Device& device, EventPool& events)
    : events_(events), clock_(events.is_timed ? device.clock : nullptr) {
  const ze_command_queue_desc_t queue{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                      .ordinal = device.queue_group.value_or(0),
                                      .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
  list_ = create<ze_command_list_handle_t>("zeCommandListCreateImmediate",
                                           ze().zeCommandListCreateImmediate, context, device.id,
                                           &queue);
  // That check of the validation layer takes a new immediate list for a closed one.
  if (std::getenv("ZE_ENABLE_HANDLE_LIFETIME")) URR_ZE(zeCommandListReset, list_.get());
}

EventPtr CommandList::append(std::vector<EventPtr> waits, bool takes_time,
                             const std::function<void(const Place&)>& write) {
  if (EventPtr previous = collect()) waits.push_back(std::move(previous));
  std::erase_if(waits, [](const EventPtr& wait) { return wait->has_ended.load(); });
  std::vector<ze_event_handle_t> ids(waits.size());
  std::ranges::transform(waits, ids.begin(), &Event::id);

  auto event = std::make_shared<Event>(events_, clock_);
  if (clock_) event->ended = event->submitted = clock_->estimate_now();
  // A driver may run the command before it returns, so the mutex is not held.
  write({list_.get(), event->id, static_cast<std::uint32_t>(ids.size()),
         ids.empty() ? nullptr : ids.data()});

  const std::lock_guard lock(mutex_);
  pending_.push_back({event, std::move(waits), takes_time});
  return event;
}

// The timestamps lack their high bits. A command starts soon after its submission or the end of
// what it waits for, and ends soon after it was last seen running.
void CommandList::read_times(const Pending& command) const {
  Event& event = *command.event;
  ze_kernel_timestamp_result_t stamps{};
  URR_ZE(zeEventQueryKernelTimestamp, event.id, &stamps);
  Ticks ready = event.submitted;
  for (const EventPtr& wait : command.waits) {
    if (wait->clock == clock_) ready = std::max<Ticks>(ready, wait->ended);
  }
  const Ticks start = command.takes_time ? clock_->widen(stamps.global.kernelStart, ready) : ready;
  event.ended = clock_->widen(stamps.global.kernelEnd, std::max<Ticks>(start, event.ended));
  event.started = command.takes_time ? std::min<Ticks>(start, event.ended) : event.ended.load();
}

EventPtr CommandList::collect() {
  const std::lock_guard lock(mutex_);
  for (; !pending_.empty(); pending_.pop_front()) {
    Event& oldest = *pending_.front().event;
    const Ticks now = clock_ ? clock_->estimate_now() : 0;
    if (!is_signalled(oldest)) {
      oldest.ended = now;
      return pending_.back().event;
    }
    if (clock_) read_times(pending_.front());
    oldest.has_ended = true;
  }
  return nullptr;
}

void CommandList::wait(const Event& event) {
  while (!event.has_ended) {
    is_signalled(event, clock_ ? clock_->watch_interval() : UINT64_MAX);
    collect();
  }
}

void CommandList::finish() {
  if (const EventPtr last = collect()) wait(*last);
}

}  // namespace urr::adapters::level_zero
