#include "adapters/core/context.hpp"

#include <algorithm>
#include <limits>

#include "adapters/core/queue.hpp"
#include "adapters/core/steps.hpp"

namespace urr::adapters {
namespace {

std::unique_ptr<backend::Context> create_driver_context(const std::vector<Ref<Device>>& devices) {
  std::vector<backend::Device*> members;
  for (const auto& device : devices) {
    require(&device->platform == &devices.front()->platform, UR_RESULT_ERROR_INVALID_DEVICE,
            "a context's devices must belong to one platform");
    members.push_back(device->driver.get());
  }
  return devices.front()->platform.driver->create_context(members);
}

bool has_ended(const backend::SignalPtr& signal) {
  const ur_event_status_t status = signal->status();
  return status == UR_EVENT_STATUS_COMPLETE || status == UR_EVENT_STATUS_ERROR;
}

std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

}  // namespace

Context::Context(std::vector<Ref<Device>> members)
    : devices(std::move(members)), driver(create_driver_context(devices)) {}

Context::~Context() {
  best_effort([&] { drain(); });
  for (const auto& [deleter, data] : deleters_) deleter(data);
}

Device& Context::member(ur_device_handle_t handle) const {
  const Ref<Device>* found = Device::from(handle).find_in(devices, &Ref<Device>::get);
  require(found, UR_RESULT_ERROR_INVALID_DEVICE, "the device is not in the context");
  return **found;
}

std::unique_ptr<backend::Stream> Context::create_stream(Device& device, bool timed) const {
  const Device& target = driver->abilities.reaches_sub_devices ? device : member(device.handle());
  return driver->create_stream(*target.driver, timed);
}

Allocation Context::allocate(ur_usm_type_t type, Device* device, std::size_t size,
                             std::size_t alignment, std::uint64_t address) {
  require(size != 0 && size <= std::numeric_limits<std::size_t>::max() / 2,
          UR_RESULT_ERROR_INVALID_USM_SIZE, "the allocation's size is zero or too large");
  require((alignment & (alignment - 1)) == 0, UR_RESULT_ERROR_INVALID_VALUE,
          "the alignment is not a power of two");
  reap();

  backend::Device* owner = device ? device->driver.get() : nullptr;
  alignment = std::max<std::size_t>(alignment, 1);
  void* base = nullptr;
  if (address != 0 && address % alignment == 0 && !overlaps_usm(address, size)) {
    base = driver->allocate_at(address, type, owner, size);
  }
  if (!base) {
    const std::size_t padded = size + (alignment > driver->abilities.alignment ? alignment : 0);
    try {
      base = driver->allocate(type, owner, padded);
    } catch (const Error&) {
      // Memory that is only waiting for commands to end may make room.
      if (const std::lock_guard lock(mutex_); retired_.empty()) throw;
      drain();
      base = driver->allocate(type, owner, padded);
    }
  }

  const auto give_back = [from = driver.get(), type](void* memory) {
    best_effort([&] { from->free(memory, type); });
  };
  return {.start = static_cast<std::byte*>(base) + (-address_of(base) & (alignment - 1)),
          .size = size,
          .type = type,
          .device = device,
          .memory = {base, give_back}};
}

bool Context::overlaps_usm(std::uint64_t address, std::size_t size) {
  const std::lock_guard lock(mutex_);
  auto after = usm_.lower_bound(address + size);
  if (after == usm_.begin()) return false;
  --after;
  return after->first + after->second.size > address;
}

void Context::add_usm(const Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  usm_.emplace(address_of(allocation.start), allocation);
}

Allocation Context::remove_usm(void* start) {
  const std::lock_guard lock(mutex_);
  auto node = usm_.extract(address_of(start));
  require(!node.empty(), UR_RESULT_ERROR_INVALID_VALUE,
          "the pointer is not the start of a USM allocation of this context");
  return std::move(node.mapped());
}

std::optional<Allocation> Context::find_usm(const void* inside) {
  const std::lock_guard lock(mutex_);
  auto found = usm_.upper_bound(address_of(inside));
  if (found == usm_.begin()) return std::nullopt;
  --found;
  if (address_of(inside) - found->first >= found->second.size) return std::nullopt;
  return found->second;
}

std::vector<backend::SignalPtr> Context::unfinished() {
  const std::lock_guard lock(queues_mutex_);
  std::vector<backend::SignalPtr> signals = orphans_;
  for (Queue* queue : queues_) queue->add_last_commands(signals);
  std::erase_if(signals, has_ended);
  return signals;
}

void Context::retire(std::shared_ptr<void> thing) {
  retire_after(unfinished(), std::move(thing));
}

void Context::retire_after(std::vector<backend::SignalPtr> signals, std::shared_ptr<void> thing) {
  if (!signals.empty()) {
    const std::lock_guard lock(mutex_);
    retired_.push_back({std::move(signals), std::move(thing)});
  }
  reap();
}

void Context::reap() {
  std::vector<Retired> due;  // Outlives the lock: freeing may block.
  const std::lock_guard lock(mutex_);
  while (!retired_.empty() && std::ranges::all_of(retired_.front().signals, has_ended)) {
    due.push_back(std::move(retired_.front()));
    retired_.pop_front();
  }
}

void Context::drain() {
  for (const auto& signal : unfinished()) signal->wait();
  reap();
}

void Context::run_now(const backend::Command& command, Device* device) {
  Steps steps;
  steps.add(command, driver->abilities);
  if (!device) device = devices.front().get();

  const std::lock_guard lock(own_streams_mutex_);
  auto& stream = own_streams_[device];
  if (!stream) stream = create_stream(*device, false);
  for (const auto& step : steps.commands) stream->submit(step, {}, false);
  stream->finish();
}

void Context::add_queue(Queue& queue) {
  const std::lock_guard lock(queues_mutex_);
  queues_.push_back(&queue);
}

void Context::remove_queue(Queue& queue) {
  const std::lock_guard lock(queues_mutex_);
  std::erase(queues_, &queue);
  queue.add_last_commands(orphans_);
  std::erase_if(orphans_, has_ended);
}

void Context::add_deleter(ur_context_extended_deleter_t deleter, void* data) {
  const std::lock_guard lock(mutex_);
  deleters_.emplace_back(deleter, data);
}

Ref<Pool> Context::default_pool(Device& device) {
  const std::lock_guard lock(mutex_);
  Ref<Pool>& pool = default_pools_[&device];
  if (!pool) pool = Ref<Pool>::make(*this);
  return pool;
}

Ref<Pool> Context::current_pool(Device& device) {
  if (const std::lock_guard lock(mutex_); current_pools_.contains(&device)) {
    return current_pools_[&device];
  }
  return default_pool(device);
}

void Context::set_current_pool(Device& device, Pool& pool) {
  const std::lock_guard lock(mutex_);
  current_pools_[&device] = &pool;
}

}  // namespace urr::adapters

using namespace urr::adapters;

ur_result_t urContextCreate(uint32_t count, const ur_device_handle_t* handles,
                            const ur_context_properties_t* properties,
                            ur_context_handle_t* context) {
  return guarded([&] {
    not_null(context);
    std::vector<Ref<Device>> devices;
    for (auto* handle : std::span(not_null(handles), count)) {
      devices.emplace_back(&Device::from(handle));
    }
    require(count != 0, UR_RESULT_ERROR_INVALID_SIZE, "a context needs a device");
    require(!properties || !(properties->flags & UR_CONTEXT_FLAGS_MASK),
            UR_RESULT_ERROR_INVALID_ENUMERATION, "a context flag is unknown");
    *context = Ref<Context>::make(std::move(devices)).hand_over();
  });
}

ur_result_t urContextRetain(ur_context_handle_t context) {
  return Context::retain_handle(context);
}

ur_result_t urContextRelease(ur_context_handle_t context) {
  return Context::release_handle(context);
}

ur_result_t urContextGetInfo(ur_context_handle_t handle, ur_context_info_t property,
                             size_t capacity, void* value, size_t* size) {
  return guarded([&] {
    const Context& context = Context::from(handle);
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_CONTEXT_INFO_NUM_DEVICES: return answer.set<uint32_t>(context.devices.size());
      case UR_CONTEXT_INFO_DEVICES:
        return answer.list<ur_device_handle_t>(handles_of(context.devices));
      case UR_CONTEXT_INFO_REFERENCE_COUNT: return answer.set<uint32_t>(context.references());
      case UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT: return answer.set<ur_bool_t>(true);
      // Told yes, SYCL calls urEnqueueUSMFill2D with elements where UR takes bytes.
      case UR_CONTEXT_INFO_USM_FILL2D_SUPPORT:
        return answer.set<ur_bool_t>(!Adapter::instance().under_loader);
      default: unknown_property();
    }
  });
}

ur_result_t urContextSetExtendedDeleter(ur_context_handle_t handle,
                                        ur_context_extended_deleter_t deleter, void* data) {
  return guarded([&] {
    Context& context = Context::from(handle);
    context.add_deleter(not_null(deleter), data);
  });
}
