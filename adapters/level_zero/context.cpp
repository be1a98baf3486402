// Memory and streams.
#include "adapters/level_zero/context.hpp"

namespace urr::adapters::level_zero {
namespace {

constexpr std::size_t alignment = 128;

Device& own(backend::Device* device) {
  return static_cast<Device&>(*device);
}

std::vector<ze_device_handle_t> ids_of(std::span<backend::Device* const> members) {
  std::vector<ze_device_handle_t> ids;
  for (auto* member : members) {
    if (std::ranges::count(ids, own(member).id) == 0) ids.push_back(own(member).id);
  }
  return ids;
}

Owned<ze_context_handle_t> create_context(const Platform& platform) {
  const ze_context_desc_t context{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  return create<ze_context_handle_t>("zeContextCreate", ze().zeContextCreate, platform.id,
                                     &context);
}

class Signal : public backend::Signal {
 public:
  Signal(std::shared_ptr<CommandList> list, EventPtr command)
      : event(std::move(command)), list_(std::move(list)) {}

  ur_event_status_t status() override {
    if (!event->has_ended && guarded([&] { list_->collect(); }) != UR_RESULT_SUCCESS) {
      return UR_EVENT_STATUS_ERROR;
    }
    return event->has_ended ? UR_EVENT_STATUS_COMPLETE : UR_EVENT_STATUS_SUBMITTED;
  }

  void wait() override { list_->wait(*event); }

  backend::Times times() override {
    const Clock& clock = *event->clock;
    const std::uint64_t submitted = clock.nanoseconds(std::min(event->submitted, event->started));
    return {submitted, submitted, clock.nanoseconds(event->started),
            clock.nanoseconds(event->ended)};
  }

  const EventPtr event;

 private:
  std::shared_ptr<CommandList> list_;
};

/// Appends each kind of command.
struct Append {
  const Place& place;
  ze_device_handle_t device;

  void operator()(const backend::Marker& /*marker*/) const {
    URR_ZE(zeCommandListAppendBarrier, place.list, place.signal, place.wait_count, place.waits);
  }
  void operator()(const backend::Launch& launch) const { append_launch(place, launch); }
  void operator()(const backend::ImageCopy& /*copy*/) const {
    fail(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "this device has no images");
  }

  void operator()(const backend::Copy& copy) const {
    if (copy.rows == 1) {
      return URR_ZE(zeCommandListAppendMemoryCopy, place.list, copy.to, copy.from, copy.width,
                    place.signal, place.wait_count, place.waits);
    }
    const ze_copy_region_t region{.width = static_cast<std::uint32_t>(copy.width),
                                  .height = static_cast<std::uint32_t>(copy.rows)};
    URR_ZE(zeCommandListAppendMemoryCopyRegion, place.list, copy.to, &region, copy.to_pitch, 0,
           copy.from, &region, copy.from_pitch, 0, place.signal, place.wait_count, place.waits);
  }

  void operator()(const backend::Fill& fill) const {
    URR_ZE(zeCommandListAppendMemoryFill, place.list, fill.to, fill.pattern.data(),
           fill.pattern.size(), fill.width, place.signal, place.wait_count, place.waits);
  }

  // These take no events, so a marker follows them.
  void operator()(const backend::Hint& hint) const {
    const auto offer = [](ze_result_t status) {
      if (status != ZE_RESULT_ERROR_UNSUPPORTED_FEATURE) check(status, "a memory hint");
    };
    if (hint.prefetch) {
      offer(ze().zeCommandListAppendMemoryPrefetch(place.list, hint.memory, hint.size));
    }
#define URR_ADVICE(name) std::pair(UR_USM_ADVICE_FLAG_##name, ZE_MEMORY_ADVICE_##name)
    for (const auto& [flag, advice] :
         {URR_ADVICE(SET_READ_MOSTLY), URR_ADVICE(CLEAR_READ_MOSTLY),
          URR_ADVICE(SET_PREFERRED_LOCATION), URR_ADVICE(CLEAR_PREFERRED_LOCATION),
          URR_ADVICE(SET_NON_ATOMIC_MOSTLY), URR_ADVICE(CLEAR_NON_ATOMIC_MOSTLY),
          URR_ADVICE(BIAS_CACHED), URR_ADVICE(BIAS_UNCACHED)}) {
      if (!(hint.advice & flag)) continue;
      offer(ze().zeCommandListAppendMemAdvise(place.list, device, hint.memory, hint.size, advice));
    }
    (*this)(backend::Marker{});
  }
};

class Stream : public backend::Stream {
 public:
  Stream(Context& context, const Device& device, EventPool& events)
      : context_(context),
        device_(device.id),
        list_(std::make_shared<CommandList>(context.id(), device, events)) {}
  ~Stream() override {
    best_effort([&] { context_.adopt(std::move(list_)); });
  }

  backend::SignalPtr submit(const backend::Command& command,
                            std::span<backend::Signal* const> waits, bool signal) override {
    std::vector<EventPtr> events;
    events.reserve(waits.size() + 1);
    for (auto* wait : waits) events.push_back(static_cast<Signal*>(wait)->event);
    const bool is_barrier = std::holds_alternative<backend::Marker>(command) ||
                            std::holds_alternative<backend::Hint>(command);
    EventPtr event = list_->append(std::move(events), !is_barrier, [&](const Place& place) {
      std::visit(Append{place, device_}, command);
    });
    return signal ? std::make_shared<Signal>(list_, std::move(event)) : nullptr;
  }

  void finish() override { list_->finish(); }

 private:
  Context& context_;
  ze_device_handle_t device_;
  std::shared_ptr<CommandList> list_;
};

}  // namespace

std::unique_ptr<backend::Context> Platform::create_context(
    std::span<backend::Device* const> members) {
  return std::make_unique<Context>(*this, members);
}

Context::Context(const Platform& owner, std::span<backend::Device* const> members)
    : platform_(owner),
      context_(create_context(owner)),
      plain_events_(id(), ids_of(members), false),
      timed_events_(id(), ids_of(members), true) {
  // A region's sizes have 32 bits, and nothing fills one.
  abilities = {.rows = true,
               .free_waits = false,
               .max_pattern = 128,
               .alignment = alignment,
               .fills_rows = false,
               .max_rows_extent = INT32_MAX,
               .reaches_sub_devices = true};
  for (auto* member : members) {
    abilities.max_pattern = std::min(abilities.max_pattern, own(member).max_pattern);
    usual_limit_ = std::min(usual_limit_, own(member).properties.maxMemAllocSize);
  }
}

Context::~Context() {
  for (const auto& list : adopted_) best_effort([&] { list->finish(); });
}

void* Context::allocate(ur_usm_type_t type, backend::Device* device, std::size_t size) {
  const ze_relaxed_allocation_limits_exp_desc_t large{
      ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC, nullptr,
      ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
  const void* limits = size >= usual_limit_ && platform_.has(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME)
                           ? &large
                           : nullptr;
  const ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, limits};
  const ze_host_mem_alloc_desc_t on_host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
                                         type == UR_USM_TYPE_HOST ? limits : nullptr};
  ze_device_handle_t owner = device ? own(device).id : nullptr;
  void* memory = nullptr;
  if (type == UR_USM_TYPE_HOST) {
    URR_ZE(zeMemAllocHost, id(), &on_host, size, alignment, &memory);
  } else if (type == UR_USM_TYPE_SHARED) {
    URR_ZE(zeMemAllocShared, id(), &on_device, &on_host, size, alignment, owner, &memory);
  } else {
    URR_ZE(zeMemAllocDevice, id(), &on_device, size, alignment, owner, &memory);
    // The driver grants more than the device has, and would only fail at some later command.
    if (const ze_result_t status = ze().zeContextMakeMemoryResident(id(), owner, memory, size)) {
      free(memory, type);
      throw_status(status, "zeContextMakeMemoryResident");
    }
  }
  return memory;
}

void Context::free(void* memory, ur_usm_type_t /*type*/) {
  URR_ZE(zeMemFree, id(), memory);
}

std::unique_ptr<backend::Stream> Context::create_stream(backend::Device& device, bool timed) {
  return std::make_unique<Stream>(*this, own(&device), timed ? timed_events_ : plain_events_);
}

void Context::adopt(std::shared_ptr<CommandList> list) {
  const std::lock_guard lock(adopted_mutex_);
  adopted_.push_back(std::move(list));
  // A lost device throws, and so keeps its lists.
  for (auto each = adopted_.begin(); each != adopted_.end();) {
    each = (*each)->collect() ? each + 1 : adopted_.erase(each);
  }
}

}  // namespace urr::adapters::level_zero
