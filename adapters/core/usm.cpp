// Unified shared memory and its pools.
#include <algorithm>

#include "adapters/core/context.hpp"
#include "adapters/core/queue.hpp"

namespace urr::adapters {
namespace {

thread_local std::uint64_t wanted_address = 0;

Pool* optional_pool(ur_usm_pool_handle_t pool) {
  return pool ? &Pool::from(pool) : nullptr;
}

void charge(Pool& pool, std::size_t size) {
  const std::lock_guard lock(pool.mutex);
  require(pool.max_size == 0 || pool.used + size <= pool.max_size, UR_RESULT_ERROR_OUT_OF_RESOURCES,
          "the allocation exceeds the pool's maximum size");
  pool.used += size;
  pool.used_high = std::max(pool.used_high, pool.used);
  pool.reserved_high = std::max(pool.reserved_high, pool.used);
}

void allocate_usm(Context& context, ur_usm_type_t type, Device* device,
                  const ur_usm_desc_t* description, Pool* pool, std::size_t size, void** result) {
  const std::uint64_t address = std::exchange(wanted_address, 0);
  not_null(result);
  require(!description || !(description->hints & UR_USM_ADVICE_FLAGS_MASK),
          UR_RESULT_ERROR_INVALID_ENUMERATION, "a memory hint is unknown");

  Allocation allocation =
      context.allocate(type, device, size, description ? description->align : 0, address);
  if (pool) {
    const std::byte zero{};
    if (pool->zeroes) context.run_now(backend::Fill{allocation.start, {&zero, 1}, size}, device);
    charge(*pool, size);
    allocation.pool = pool;
  }
  context.add_usm(allocation);
  *result = allocation.start;
}

/// The memory goes back to the driver with the result.
std::shared_ptr<void> forget_usm(Context& context, void* start) {
  const Allocation allocation = context.remove_usm(not_null(start));
  if (allocation.pool) {
    const std::lock_guard lock(allocation.pool->mutex);
    allocation.pool->used -= allocation.size;
  }
  return allocation.memory;
}

// The memory exists at once, which is earlier than promised. The command only keeps the order.
ur_result_t enqueue_allocation(ur_usm_type_t type, ur_queue_handle_t handle,
                               ur_usm_pool_handle_t pool, std::size_t size, void** result,
                               const Order& order) {
  return guarded([&] {
    Queue& queue = Queue::from(handle);
    Ref<Pool> source = optional_pool(pool);
    Device& device = queue.context->member(queue.device->handle());
    if (!source && type == UR_USM_TYPE_DEVICE) source = queue.context->current_pool(device);
    queue.check(order);
    allocate_usm(*queue.context, type, type == UR_USM_TYPE_HOST ? nullptr : &device, nullptr,
                 source.get(), size, result);
    queue.submit(order, backend::Marker{});
  });
}

Ref<Pool> create_pool(Context& context, const ur_usm_pool_desc_t& description) {
  require(!(description.flags & UR_USM_POOL_FLAGS_MASK), UR_RESULT_ERROR_INVALID_ENUMERATION,
          "a pool flag is unknown");
  for (auto* next = static_cast<const ur_base_desc_t*>(description.pNext); next;
       next = static_cast<const ur_base_desc_t*>(next->pNext)) {
    require(next->stype != UR_STRUCTURE_TYPE_USM_POOL_BUFFER_DESC,
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "a pool cannot use the caller's memory");
  }
  auto pool = Ref<Pool>::make(context);
  pool->zeroes = description.flags & UR_USM_POOL_FLAG_ZERO_INITIALIZE_BLOCK;
  return pool;
}

}  // namespace

void place_next_allocation(std::uint64_t address) {
  wanted_address = address;
}

}  // namespace urr::adapters

using namespace urr::adapters;

ur_result_t urUSMHostAlloc(ur_context_handle_t context, const ur_usm_desc_t* description,
                           ur_usm_pool_handle_t pool, size_t size, void** result) {
  return guarded([&] {
    allocate_usm(Context::from(context), UR_USM_TYPE_HOST, nullptr, description,
                 optional_pool(pool), size, result);
  });
}

ur_result_t urUSMDeviceAlloc(ur_context_handle_t handle, ur_device_handle_t device,
                             const ur_usm_desc_t* description, ur_usm_pool_handle_t pool,
                             size_t size, void** result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    allocate_usm(context, UR_USM_TYPE_DEVICE, &context.member(device), description,
                 optional_pool(pool), size, result);
  });
}

ur_result_t urUSMSharedAlloc(ur_context_handle_t handle, ur_device_handle_t device,
                             const ur_usm_desc_t* description, ur_usm_pool_handle_t pool,
                             size_t size, void** result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    allocate_usm(context, UR_USM_TYPE_SHARED, &context.member(device), description,
                 optional_pool(pool), size, result);
  });
}

ur_result_t urUSMFree(ur_context_handle_t handle, void* start) {
  return guarded([&] {
    Context& context = Context::from(handle);
    const std::shared_ptr<void> memory = forget_usm(context, start);
    if (!context.driver->abilities.free_waits) context.drain();
  });
}

ur_result_t urUSMGetMemAllocInfo(ur_context_handle_t handle, const void* pointer,
                                 ur_usm_alloc_info_t property, size_t capacity, void* value,
                                 size_t* size) {
  return guarded([&] {
    Context& context = Context::from(handle);
    const Allocation found = context.find_usm(not_null(pointer)).value_or(Allocation{});
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_USM_ALLOC_INFO_TYPE: return answer.set<ur_usm_type_t>(found.type);
      case UR_USM_ALLOC_INFO_BASE_PTR: return answer.set<void*>(found.start);
      case UR_USM_ALLOC_INFO_SIZE: return answer.set<size_t>(found.size);
      case UR_USM_ALLOC_INFO_DEVICE:
        return answer.set<ur_device_handle_t>(found.device ? found.device->handle() : nullptr);
      case UR_USM_ALLOC_INFO_POOL:
        return answer.set<ur_usm_pool_handle_t>(found.pool ? found.pool->handle() : nullptr);
      default: unknown_property();
    }
  });
}

ur_result_t urUSMContextMemcpyExp(ur_context_handle_t handle, void* to, const void* from,
                                  size_t size) {
  return guarded([&] {
    Context& context = Context::from(handle);
    context.run_now(backend::Copy{static_cast<std::byte*>(not_null(to)),
                                  static_cast<const std::byte*>(not_null(from)), size});
  });
}

// Importing host memory only speeds copies up, so doing nothing keeps the promise.
ur_result_t urUSMImportExp(ur_context_handle_t context, void* memory, size_t) {
  return urUSMReleaseExp(context, memory);
}

ur_result_t urUSMReleaseExp(ur_context_handle_t context, void* memory) {
  return guarded([&] {
    Context::from(context);
    not_null(memory);
  });
}

ur_result_t urEnqueueUSMDeviceAllocExp(ur_queue_handle_t queue, ur_usm_pool_handle_t pool,
                                       size_t size, const ur_exp_async_usm_alloc_properties_t*,
                                       uint32_t wait_count, const ur_event_handle_t* waits,
                                       void** result, ur_event_handle_t* event) {
  return enqueue_allocation(UR_USM_TYPE_DEVICE, queue, pool, size, result,
                            {UR_COMMAND_ENQUEUE_USM_DEVICE_ALLOC_EXP, wait_count, waits, event});
}

ur_result_t urEnqueueUSMSharedAllocExp(ur_queue_handle_t queue, ur_usm_pool_handle_t pool,
                                       size_t size, const ur_exp_async_usm_alloc_properties_t*,
                                       uint32_t wait_count, const ur_event_handle_t* waits,
                                       void** result, ur_event_handle_t* event) {
  return enqueue_allocation(UR_USM_TYPE_SHARED, queue, pool, size, result,
                            {UR_COMMAND_ENQUEUE_USM_SHARED_ALLOC_EXP, wait_count, waits, event});
}

ur_result_t urEnqueueUSMHostAllocExp(ur_queue_handle_t queue, ur_usm_pool_handle_t pool,
                                     size_t size, const ur_exp_async_usm_alloc_properties_t*,
                                     uint32_t wait_count, const ur_event_handle_t* waits,
                                     void** result, ur_event_handle_t* event) {
  return enqueue_allocation(UR_USM_TYPE_HOST, queue, pool, size, result,
                            {UR_COMMAND_ENQUEUE_USM_HOST_ALLOC_EXP, wait_count, waits, event});
}

ur_result_t urEnqueueUSMFreeExp(ur_queue_handle_t handle, ur_usm_pool_handle_t, void* start,
                                uint32_t wait_count, const ur_event_handle_t* waits,
                                ur_event_handle_t* event) {
  return guarded([&] {
    Queue& queue = Queue::from(handle);
    const Order order{UR_COMMAND_ENQUEUE_USM_FREE_EXP, wait_count, waits, event};
    queue.check(order);
    queue.context->retire(forget_usm(*queue.context, start));
    queue.submit(order, backend::Marker{});
  });
}

ur_result_t urUSMPoolCreate(ur_context_handle_t handle, ur_usm_pool_desc_t* description,
                            ur_usm_pool_handle_t* pool) {
  return guarded([&] {
    Context& context = Context::from(handle);
    not_null(pool);
    *pool = create_pool(context, *not_null(description)).hand_over();
  });
}

ur_result_t urUSMPoolRetain(ur_usm_pool_handle_t pool) {
  return Pool::retain_handle(pool);
}

ur_result_t urUSMPoolRelease(ur_usm_pool_handle_t pool) {
  return Pool::release_handle(pool);
}

ur_result_t urUSMPoolGetInfo(ur_usm_pool_handle_t handle, ur_usm_pool_info_t property,
                             size_t capacity, void* value, size_t* size) {
  return guarded([&] {
    Pool& pool = Pool::from(handle);
    const Answer answer(capacity, value, size);
    const std::lock_guard lock(pool.mutex);
    switch (property) {
      case UR_USM_POOL_INFO_REFERENCE_COUNT: return answer.set<uint32_t>(pool.references());
      case UR_USM_POOL_INFO_CONTEXT: return answer.set<ur_context_handle_t>(pool.context.handle());
      case UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP:
        return answer.set<size_t>(pool.release_threshold);
      case UR_USM_POOL_INFO_MAXIMUM_SIZE_EXP: return answer.set<size_t>(pool.max_size);
      case UR_USM_POOL_INFO_RESERVED_CURRENT_EXP:
      case UR_USM_POOL_INFO_USED_CURRENT_EXP: return answer.set<size_t>(pool.used);
      case UR_USM_POOL_INFO_RESERVED_HIGH_EXP: return answer.set<size_t>(pool.reserved_high);
      case UR_USM_POOL_INFO_USED_HIGH_EXP: return answer.set<size_t>(pool.used_high);
      default: unknown_property();
    }
  });
}

ur_result_t urUSMPoolCreateExp(ur_context_handle_t handle, ur_device_handle_t device,
                               ur_usm_pool_desc_t* description, ur_usm_pool_handle_t* result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    context.member(device);
    not_null(result);
    Ref<Pool> pool = create_pool(context, *not_null(description));
    // SYCL passes a pool's maximum size and its release threshold in these two fields.
    auto* limits = static_cast<const ur_usm_pool_limits_desc_t*>(description->pNext);
    if (limits && limits->stype == UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC) {
      pool->max_size = limits->maxPoolableSize;
      pool->release_threshold = limits->minDriverAllocSize;
    }
    *result = pool.hand_over();
  });
}

ur_result_t urUSMPoolDestroyExp(ur_context_handle_t handle, ur_device_handle_t device,
                                ur_usm_pool_handle_t pool) {
  return guarded([&] {
    Context& context = Context::from(handle);
    // The default pool belongs to the context.
    if (context.default_pool(context.member(device))->handle() != pool) Pool::from(pool).release();
  });
}

ur_result_t urUSMPoolGetDefaultDevicePoolExp(ur_context_handle_t handle, ur_device_handle_t device,
                                             ur_usm_pool_handle_t* pool) {
  return guarded([&] {
    Context& context = Context::from(handle);
    *not_null(pool) = context.default_pool(context.member(device))->handle();
  });
}

ur_result_t urUSMPoolGetDevicePoolExp(ur_context_handle_t handle, ur_device_handle_t device,
                                      ur_usm_pool_handle_t* pool) {
  return guarded([&] {
    Context& context = Context::from(handle);
    *not_null(pool) = context.current_pool(context.member(device))->handle();
  });
}

ur_result_t urUSMPoolSetDevicePoolExp(ur_context_handle_t handle, ur_device_handle_t device,
                                      ur_usm_pool_handle_t pool) {
  return guarded([&] {
    Context& context = Context::from(handle);
    context.set_current_pool(context.member(device), Pool::from(pool));
  });
}

ur_result_t urUSMPoolGetInfoExp(ur_usm_pool_handle_t pool, ur_usm_pool_info_t property, void* value,
                                size_t* size) {
  return urUSMPoolGetInfo(pool, property, value ? sizeof(size_t) : 0, value, size);
}

ur_result_t urUSMPoolSetInfoExp(ur_usm_pool_handle_t handle, ur_usm_pool_info_t property,
                                void* value, size_t size) {
  return guarded([&] {
    Pool& pool = Pool::from(handle);
    not_null(value);
    require(size == sizeof(size_t), UR_RESULT_ERROR_INVALID_SIZE, "the value must be a size_t");
    const size_t amount = *static_cast<size_t*>(value);
    const std::lock_guard lock(pool.mutex);
    switch (property) {
      case UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP: pool.release_threshold = amount; break;
      case UR_USM_POOL_INFO_RESERVED_HIGH_EXP: pool.reserved_high = amount; break;
      case UR_USM_POOL_INFO_USED_HIGH_EXP: pool.used_high = amount; break;
      default: fail(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, "that pool property cannot be set");
    }
  });
}

ur_result_t urUSMPoolTrimToExp(ur_context_handle_t handle, ur_device_handle_t device,
                               ur_usm_pool_handle_t pool, size_t) {
  return guarded([&] {
    Context& context = Context::from(handle);
    context.member(device);
    Pool::from(pool);
    context.reap();
  });
}
