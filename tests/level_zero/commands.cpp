// Events, and immediate command lists.
#include <bit>
#include <chrono>
#include <thread>

#include "tests/level_zero/driver.hpp"

namespace urr::level_zero_driver {

struct Pool : _ze_event_pool_handle_t {
  Context* context;
  ze_event_pool_desc_t description;
  std::vector<Device*> devices;
  std::set<std::uint32_t> taken;
};

struct Event : _ze_event_handle_t {
  Pool* pool;
  ze_event_desc_t description;
  /// Null until a command is to signal it.
  Completion command;
  /// The first of the OpenCL commands that make up that one.
  Completion first_step;
  Uses uses;
};

struct List : _ze_command_list_handle_t {
  Context* context;
  Device* device;
  std::uint32_t group;
  cl_command_queue queue;
  Uses uses;
};

namespace {

bool is_device_lost = false;

void create_pool(Context* context, const ze_event_pool_desc_t* description, std::uint32_t count,
                 ze_device_handle_t* devices, ze_event_pool_handle_t* result) {
  rule(description->stype == ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, "a pool needs its stype");
  auto* pool = new Pool{{}, context, *description};
  for (auto* device : std::span(devices, count)) pool->devices.push_back(own(device));
  ++context->children;
  *result = pool;
}

void destroy_pool(Pool* pool) {
  rule(pool->taken.empty(), "a pool must outlive its events");
  --pool->context->children;
  delete pool;
}

void create_event(Pool* pool, const ze_event_desc_t* description, ze_event_handle_t* result) {
  rule(description->stype == ZE_STRUCTURE_TYPE_EVENT_DESC, "an event needs its stype");
  require(description->index < pool->description.count, ZE_RESULT_ERROR_INVALID_ARGUMENT);
  rule(pool->taken.insert(description->index).second, "a pool's index holds one event at a time");
  *result = new Event{{}, pool, *description};
}

void reset_event(Event* event) {
  rule(!event->uses.any(), "an event must stay as it is while a command signals or awaits it");
  event->command = event->first_step = nullptr;
}

void destroy_event(Event* event) {
  reset_event(event);
  event->pool->taken.erase(event->description.index);
  delete event;
}

void synchronize(Event* event, std::uint64_t timeout) {
  rule((event->pool->description.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) &&
           (event->description.signal & ZE_EVENT_SCOPE_FLAG_HOST),
       "the host may wait only for an event that is visible to it, and flushes to it");
  require(!is_device_lost, ZE_RESULT_ERROR_DEVICE_LOST);
  const Completion command = event->command;
  rule(command || timeout == 0, "the host must not wait for an event that nothing will signal");
  if (timeout != 0) {
    const auto start = std::chrono::steady_clock::now();
    driver_mutex().unlock();
    for (std::chrono::nanoseconds waited{};
         !has_ended(command) && static_cast<std::uint64_t>(waited.count()) < timeout;
         waited = std::chrono::steady_clock::now() - start) {
      std::this_thread::sleep_for(
          std::min<decltype(waited)>(waited / 4, std::chrono::milliseconds(2)));
    }
    driver_mutex().lock();
  }
  require(command && has_ended(command), ZE_RESULT_NOT_READY);
}

void query_timestamp(Event* event, ze_kernel_timestamp_result_t* result) {
  rule(event->pool->description.flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
       "only an event from a pool with timestamps has them");
  require(event->command && has_ended(event->command), ZE_RESULT_NOT_READY);
  const auto time = [](const Completion& step, cl_profiling_info which) {
    cl_ulong nanoseconds = 0;
    check(clGetEventProfilingInfo(step.get(), which, sizeof nanoseconds, &nanoseconds, nullptr));
    return timer_at(nanoseconds, kernel_timestamp_bits);
  };
  result->global = {time(event->first_step, CL_PROFILING_COMMAND_START),
                    time(event->command, CL_PROFILING_COMMAND_END)};
  // These count on another clock, which stops while the context is off the device.
  result->context = {1, 2};
}

void create_list(Context* context, Device* device, const ze_command_queue_desc_t* description,
                 ze_command_list_handle_t* result) {
  rule(description->stype == ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, "a list needs its stype");
  require(description->ordinal <= compute_group && description->index == 0,
          ZE_RESULT_ERROR_INVALID_ARGUMENT);
  const std::array<cl_queue_properties, 3> properties{
      CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE, 0};
  cl_int status = CL_SUCCESS;
  cl_command_queue queue =
      clCreateCommandQueueWithProperties(context->id, opencl().device, properties.data(), &status);
  check(status);
  ++context->children;
  *result = new List{{}, context, device, description->ordinal, queue};
}

void reset_list(List* list) {
  rule(!list->uses.any(), "a list must outlive its commands");
}

void destroy_list(List* list) {
  reset_list(list);
  // The queue is never released. Intel's runtime deadlocks if its worker is the last to let go of
  // an out-of-order queue, as it can be just after a command has ended.
  --list->context->children;
  delete list;
}

/// Checks a command's events, runs it, and notes what it uses.
class Command {
 public:
  Command(List* list, Event* signal, std::uint32_t count, ze_event_handle_t* waits)
      : list_(list), signal_(signal), used_{&list->uses} {
    require(!is_device_lost, ZE_RESULT_ERROR_DEVICE_LOST);
    for (auto* handle : std::span(waits, count)) {
      Event& wait = use(*own(handle));
      rule(wait.command != nullptr, "a command must not await an event that nothing will signal");
      waits_.push_back(wait.command.get());
    }
    if (signal) rule(!use(*signal).command, "an event must be reset before it is signalled again");
  }

  Allocation* use(const void* memory, std::size_t size) {
    Allocation* allocation = list_->context->find(memory, size);
    if (allocation) used_.push_back(&allocation->uses);
    return allocation;
  }
  void use(Uses& uses) { used_.push_back(&uses); }

  /// Calls an OpenCL function with all but its queue and its events. Steps run one after another.
  template <class Enqueue, class... Arguments>
  void step(Enqueue enqueue, Arguments... arguments) {
    cl_event event = nullptr;
    check(enqueue(list_->queue, arguments..., waits_.size(),
                  waits_.empty() ? nullptr : waits_.data(), &event));
    check(clFlush(list_->queue));
    last_ = {event, clReleaseEvent};
    waits_ = {event};
    for (Uses* uses : used_) uses->add(last_);
    if (!signal_) return;
    if (!signal_->command) signal_->first_step = last_;
    signal_->command = last_;
  }

  void copy(void* to, const void* from, std::size_t size) {
    static const auto enqueue = URR_EXTENSION(clEnqueueMemcpyINTEL);
    const auto distance = std::abs(static_cast<char*>(to) - static_cast<const char*>(from));
    require(static_cast<std::size_t>(distance) >= size, ZE_RESULT_ERROR_OVERLAPPING_REGIONS);
    step(enqueue, CL_FALSE, to, from, size);
  }

 private:
  Event& use(Event& event) {
    const auto& devices = event.pool->devices;
    const auto sees = [&](const Device* device) { return device->covers(list_->device); };
    rule(event.pool->context == list_->context &&
             (devices.empty() || std::ranges::any_of(devices, sees)),
         "an event must be of its list's context, and visible to its device");
    use(event.uses);
    return event;
  }

  List* list_;
  Event* signal_;
  std::vector<Uses*> used_;
  std::vector<cl_event> waits_;
  Completion last_;
};

void append_barrier(List* list, Event* signal, std::uint32_t count, ze_event_handle_t* waits) {
  Command(list, signal, count, waits).step(clEnqueueBarrierWithWaitList);
}

void append_copy(List* list, void* to, const void* from, std::size_t size, Event* signal,
                 std::uint32_t count, ze_event_handle_t* waits) {
  Command command(list, signal, count, waits);
  command.use(to, size);
  command.use(from, size);
  command.copy(to, from, size);
}

void append_region(List* list, void* to, const ze_copy_region_t* to_region, std::uint32_t to_pitch,
                   std::uint32_t, const void* from, const ze_copy_region_t* from_region,
                   std::uint32_t from_pitch, std::uint32_t, Event* signal, std::uint32_t count,
                   ze_event_handle_t* waits) {
  const std::size_t width = to_region->width;
  const std::size_t rows = to_region->height;
  rule(width == from_region->width && rows == from_region->height && width * rows != 0 &&
           width <= std::min(to_pitch, from_pitch),
       "a copy's regions must be alike, not empty, and no wider than their pitches");
  require(to_region->depth + from_region->depth == 0, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
  char* target = static_cast<char*>(to) + to_region->originY * to_pitch + to_region->originX;
  const char* source =
      static_cast<const char*>(from) + from_region->originY * from_pitch + from_region->originX;

  Command command(list, signal, count, waits);
  command.use(target, (rows - 1) * to_pitch + width);
  command.use(source, (rows - 1) * from_pitch + width);
  for (std::size_t row = 0; row < rows; ++row) {
    command.copy(target + row * to_pitch, source + row * from_pitch, width);
  }
}

void append_fill(List* list, void* to, const void* pattern, std::size_t period, std::size_t size,
                 Event* signal, std::uint32_t count, ze_event_handle_t* waits) {
  require(std::has_single_bit(period) && period <= (list->group == compute_group ? max_pattern : 1),
          ZE_RESULT_ERROR_INVALID_SIZE);
  rule((reinterpret_cast<std::uintptr_t>(to) | size) % period == 0,
       "a fill's address and size must be multiples of its pattern's size");
  Command command(list, signal, count, waits);
  command.use(to, size);
  static const auto enqueue = URR_EXTENSION(clEnqueueMemFillINTEL);
  command.step(enqueue, to, pattern, period, size);
}

void append_prefetch(List* list, const void* memory, std::size_t size) {
  const Allocation* allocation = list->context->find(memory, size);
  require(allocation && allocation->type == ZE_MEMORY_TYPE_SHARED,
          ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

void append_advice(List* list, Device*, const void* memory, std::size_t size, ze_memory_advice_t) {
  append_prefetch(list, memory, size);
}

/// A real kernel faults only if it does reach such memory, which cannot be seen from here.
void check_reach(const Kernel& kernel) {
  const std::string& options = kernel.module->options;
  for (const auto& [start, allocation] : kernel.module->context->allocations) {
    const auto needed = allocation.type == ZE_MEMORY_TYPE_HOST ? ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
                        : allocation.type == ZE_MEMORY_TYPE_DEVICE
                            ? ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
                            : ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
    rule(kernel.indirect & needed, "a kernel needs indirect access to each kind of memory in use");
    rule(allocation.size <= usual_allocation_limit ||
             options.find("-ze-opt-greater-than-4GB-buffer-required") != std::string::npos,
         "a kernel must be built for large allocations while there is one");
  }
}

void append_launch(List* list, Kernel* kernel, const ze_group_count_t* groups, Event* signal,
                   std::uint32_t count, ze_event_handle_t* waits) {
  rule(list->group == compute_group, "only a compute queue runs kernels");
  rule(kernel->module->context == list->context && kernel->module->device->covers(list->device),
       "a kernel must be built for its list's context and device");
  check_reach(*kernel);
  std::array<std::size_t, 3> global{groups->groupCountX, groups->groupCountY, groups->groupCountZ};
  for (std::size_t i = 0; i < 3; ++i) {
    rule(global[i] <= max_group_count, "a launch must keep to the largest count of groups");
    global[i] *= kernel->group[i];
    rule(global[i] != 0, "a launch needs a group size, and a group");
  }

  Command command(list, signal, count, waits);
  command.use(kernel->uses);
  std::size_t local_size = 0;
  for (const Kernel::Argument& argument : kernel->arguments) {
    rule(argument.is_set, "every argument must be set before a launch");
    command.use(argument.pointer, 0);
    local_size += argument.local_size;
  }
  rule(local_size <= local_memory_size, "a launch must fit in local memory");
  command.step(clEnqueueNDRangeKernel, kernel->id, 3, kernel->offset.data(), global.data(),
               kernel->group.data());
  if (plays("lost")) is_device_lost = clFinish(list->queue) == CL_SUCCESS;
}

}  // namespace

bool has_ended(const Completion& command) {
  cl_int status = CL_QUEUED;
  check(clGetEventInfo(command.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                       nullptr));
  if (status < 0) check(status);
  return status == CL_COMPLETE;
}

}  // namespace urr::level_zero_driver

using namespace urr::level_zero_driver;

URR_TABLE(EventPool, event_pool) {
  install<create_pool>(table->pfnCreate);
  install<destroy_pool>(table->pfnDestroy);
  return ZE_RESULT_SUCCESS;
}

URR_TABLE(Event, event) {
  install<create_event>(table->pfnCreate);
  install<destroy_event>(table->pfnDestroy);
  install<reset_event>(table->pfnHostReset);
  install<synchronize>(table->pfnHostSynchronize);
  install<query_timestamp>(table->pfnQueryKernelTimestamp);
  return ZE_RESULT_SUCCESS;
}

URR_TABLE(CommandList, command_list) {
  install<create_list>(table->pfnCreateImmediate);
  install<reset_list>(table->pfnReset);
  install<destroy_list>(table->pfnDestroy);
  install<append_barrier>(table->pfnAppendBarrier);
  install<append_copy>(table->pfnAppendMemoryCopy);
  install<append_region>(table->pfnAppendMemoryCopyRegion);
  install<append_fill>(table->pfnAppendMemoryFill);
  install<append_prefetch>(table->pfnAppendMemoryPrefetch);
  install<append_advice>(table->pfnAppendMemAdvise);
  install<append_launch>(table->pfnAppendLaunchKernel);
  return ZE_RESULT_SUCCESS;
}
