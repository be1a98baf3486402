// The functions that put a command on a queue.
#include "adapters/core/kernel.hpp"
#include "adapters/core/queue.hpp"
#include "adapters/core/transfers.hpp"

using namespace urr::adapters;
using backend::Copy;
using backend::ImageCopy;

namespace {

/// `make` takes the queue and returns the command.
template <class Make>
ur_result_t enqueue(ur_queue_handle_t handle, const Order& order, const Make& make) {
  return guarded([&] {
    Queue& queue = Queue::from(handle);
    queue.submit(order, backend::Command(make(queue)));
  });
}

ur_result_t enqueue_marker(ur_queue_handle_t queue, const Order& order) {
  return enqueue(queue, order, [](Queue&) { return backend::Marker{}; });
}

backend::Size3 to_size(ur_rect_offset_t origin) {
  return {origin.x, origin.y, origin.z};
}

backend::Size3 to_size(ur_rect_region_t region) {
  require(region.width != 0 && region.height != 0 && region.depth != 0,
          UR_RESULT_ERROR_INVALID_SIZE, "the region is empty");
  return {region.width, region.height, region.depth};
}

std::size_t size_of_rows(std::size_t pitch, std::size_t width, std::size_t rows) {
  require(width != 0 && rows != 0 && pitch >= width && rows <= SIZE_MAX / pitch,
          UR_RESULT_ERROR_INVALID_SIZE, "the rows are empty, too many, or wider than their pitch");
  return (rows - 1) * pitch + width;
}

std::byte* global_range(const Queue& queue, ur_program_handle_t handle, const char* name,
                        std::size_t offset, std::size_t size) {
  Program& program = Program::from(handle);
  const std::span<std::byte> global = program.global(*queue.device, not_null(name));
  require(offset <= global.size() && size <= global.size() - offset, UR_RESULT_ERROR_INVALID_VALUE,
          "the range does not fit in the device global");
  return global.data() + offset;
}

void refuse_launch_property(const ur_kernel_launch_property_t& property) {
  const auto refuse_if = [](bool asked, const char* message) {
    require(!asked, UR_RESULT_ERROR_UNSUPPORTED_FEATURE, message);
  };
  switch (property.id) {
    case UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE: return;
    case UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE:
      return refuse_if(property.value.cooperative,
                       "this device has no cooperative launch, so it cannot promise forward "
                       "progress across work-groups");
    case UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION:
      return refuse_if(true, "this device has no clusters of work-groups");
    case UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY:
      return refuse_if(property.value.workgroup_mem_size,
                       "this device takes work-group memory only as a kernel argument");
    case UR_KERNEL_LAUNCH_PROPERTY_ID_OPPORTUNISTIC_QUEUE_SERIALIZE:
      return refuse_if(property.value.opportunistic_queue_serialize,
                       "this device has no opportunistic serialisation of queues");
    default: fail(UR_RESULT_ERROR_INVALID_ENUMERATION, "a launch property is unknown");
  }
}

}  // namespace

ur_result_t urEnqueueKernelLaunch(ur_queue_handle_t queue_handle, ur_kernel_handle_t kernel_handle,
                                  uint32_t dimensions, const size_t* offset, const size_t* global,
                                  const size_t* local, uint32_t property_count,
                                  const ur_kernel_launch_property_t* properties,
                                  uint32_t wait_count, const ur_event_handle_t* waits,
                                  ur_event_handle_t* event) {
  return guarded([&] {
    Queue& queue = Queue::from(queue_handle);
    Kernel& kernel = Kernel::from(kernel_handle);
    const backend::Range range = make_range(dimensions, offset, global, local);
    for (uint32_t i = 0; i < property_count; ++i) refuse_launch_property(not_null(properties)[i]);

    const std::lock_guard lock(kernel.mutex);
    queue.submit({UR_COMMAND_KERNEL_LAUNCH, wait_count, waits, event},
                 kernel.launch(*queue.context, *queue.device, range, kernel.arguments));
  });
}

ur_result_t urEnqueueEventsWait(ur_queue_handle_t queue, uint32_t wait_count,
                                const ur_event_handle_t* waits, ur_event_handle_t* event) {
  return enqueue_marker(queue, {UR_COMMAND_EVENTS_WAIT, wait_count, waits, event});
}

ur_result_t urEnqueueEventsWaitWithBarrier(ur_queue_handle_t queue, uint32_t wait_count,
                                           const ur_event_handle_t* waits,
                                           ur_event_handle_t* event) {
  return enqueue_marker(queue, {UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, wait_count, waits, event});
}

// The only property asks for events that save power, which is a hint.
ur_result_t urEnqueueEventsWaitWithBarrierExt(ur_queue_handle_t queue,
                                              const ur_exp_enqueue_ext_properties_t*,
                                              uint32_t wait_count, const ur_event_handle_t* waits,
                                              ur_event_handle_t* event) {
  return urEnqueueEventsWaitWithBarrier(queue, wait_count, waits, event);
}

ur_result_t urEnqueueTimestampRecordingExp(ur_queue_handle_t queue, bool blocking,
                                           uint32_t wait_count, const ur_event_handle_t* waits,
                                           ur_event_handle_t* event) {
  const Order order{UR_COMMAND_TIMESTAMP_RECORDING_EXP, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue&) {
    not_null(event);
    return backend::Marker{};
  });
}

ur_result_t urEnqueueMemBufferRead(ur_queue_handle_t queue, ur_mem_handle_t buffer, bool blocking,
                                   size_t offset, size_t size, void* to, uint32_t wait_count,
                                   const ur_event_handle_t* waits, ur_event_handle_t* event) {
  const Order order{UR_COMMAND_MEM_BUFFER_READ, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue&) {
    return Copy{bytes_at(to), buffer_range(buffer, offset, size), size};
  });
}

ur_result_t urEnqueueMemBufferWrite(ur_queue_handle_t queue, ur_mem_handle_t buffer, bool blocking,
                                    size_t offset, size_t size, const void* from,
                                    uint32_t wait_count, const ur_event_handle_t* waits,
                                    ur_event_handle_t* event) {
  const Order order{UR_COMMAND_MEM_BUFFER_WRITE, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue&) {
    return Copy{buffer_range(buffer, offset, size), bytes_at(from), size};
  });
}

ur_result_t urEnqueueMemBufferCopy(ur_queue_handle_t queue, ur_mem_handle_t from,
                                   ur_mem_handle_t to, size_t from_offset, size_t to_offset,
                                   size_t size, uint32_t wait_count, const ur_event_handle_t* waits,
                                   ur_event_handle_t* event) {
  return enqueue(queue, {UR_COMMAND_MEM_BUFFER_COPY, wait_count, waits, event}, [&](Queue&) {
    return Copy{buffer_range(to, to_offset, size), buffer_range(from, from_offset, size), size};
  });
}

ur_result_t urEnqueueMemBufferReadRect(ur_queue_handle_t queue, ur_mem_handle_t buffer,
                                       bool blocking, ur_rect_offset_t origin,
                                       ur_rect_offset_t host_origin, ur_rect_region_t region,
                                       size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
                                       size_t host_slice_pitch, void* to, uint32_t wait_count,
                                       const ur_event_handle_t* waits, ur_event_handle_t* event) {
  const Order order{UR_COMMAND_MEM_BUFFER_READ_RECT, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue&) {
    return Box(host_origin, region, host_row_pitch, host_slice_pitch)
        .in_memory(to)
        .copy_from(Box(origin, region, row_pitch, slice_pitch).in_buffer(buffer));
  });
}

ur_result_t urEnqueueMemBufferWriteRect(ur_queue_handle_t queue, ur_mem_handle_t buffer,
                                        bool blocking, ur_rect_offset_t origin,
                                        ur_rect_offset_t host_origin, ur_rect_region_t region,
                                        size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
                                        size_t host_slice_pitch, void* from, uint32_t wait_count,
                                        const ur_event_handle_t* waits, ur_event_handle_t* event) {
  const Order order{UR_COMMAND_MEM_BUFFER_WRITE_RECT, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue&) {
    return Box(origin, region, row_pitch, slice_pitch)
        .in_buffer(buffer)
        .copy_from(Box(host_origin, region, host_row_pitch, host_slice_pitch).in_memory(from));
  });
}

ur_result_t urEnqueueMemBufferCopyRect(ur_queue_handle_t queue, ur_mem_handle_t from,
                                       ur_mem_handle_t to, ur_rect_offset_t from_origin,
                                       ur_rect_offset_t to_origin, ur_rect_region_t region,
                                       size_t from_row_pitch, size_t from_slice_pitch,
                                       size_t to_row_pitch, size_t to_slice_pitch,
                                       uint32_t wait_count, const ur_event_handle_t* waits,
                                       ur_event_handle_t* event) {
  return enqueue(queue, {UR_COMMAND_MEM_BUFFER_COPY_RECT, wait_count, waits, event}, [&](Queue&) {
    return Box(to_origin, region, to_row_pitch, to_slice_pitch)
        .in_buffer(to)
        .copy_from(Box(from_origin, region, from_row_pitch, from_slice_pitch).in_buffer(from));
  });
}

ur_result_t urEnqueueMemBufferFill(ur_queue_handle_t queue, ur_mem_handle_t buffer,
                                   const void* pattern, size_t pattern_size, size_t offset,
                                   size_t size, uint32_t wait_count, const ur_event_handle_t* waits,
                                   ur_event_handle_t* event) {
  return enqueue(queue, {UR_COMMAND_MEM_BUFFER_FILL, wait_count, waits, event}, [&](Queue&) {
    return make_fill(buffer_range(buffer, offset, size), pattern, pattern_size, size);
  });
}

ur_result_t urEnqueueMemBufferMap(ur_queue_handle_t handle, ur_mem_handle_t buffer, bool blocking,
                                  ur_map_flags_t access, size_t offset, size_t size,
                                  uint32_t wait_count, const ur_event_handle_t* waits,
                                  ur_event_handle_t* event, void** result) {
  return guarded([&] {
    Queue& queue = Queue::from(handle);
    Memory& memory = Memory::buffer_from(buffer);
    not_null(result);
    const Order order{UR_COMMAND_MEM_BUFFER_MAP, wait_count, waits, event, blocking};
    *result = memory.map(queue, order, access, offset, size);
  });
}

ur_result_t urEnqueueMemUnmap(ur_queue_handle_t handle, ur_mem_handle_t buffer, void* pointer,
                              uint32_t wait_count, const ur_event_handle_t* waits,
                              ur_event_handle_t* event) {
  return guarded([&] {
    Queue& queue = Queue::from(handle);
    Memory::buffer_from(buffer).unmap(queue, {UR_COMMAND_MEM_UNMAP, wait_count, waits, event},
                                      not_null(pointer));
  });
}

ur_result_t urEnqueueMemImageRead(ur_queue_handle_t queue, ur_mem_handle_t image, bool blocking,
                                  ur_rect_offset_t origin, ur_rect_region_t region,
                                  size_t row_pitch, size_t slice_pitch, void* to,
                                  uint32_t wait_count, const ur_event_handle_t* waits,
                                  ur_event_handle_t* event) {
  const Order order{UR_COMMAND_MEM_IMAGE_READ, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue&) {
    return ImageCopy{.from = Memory::image_from(image).image,
                     .from_origin = to_size(origin),
                     .region = to_size(region),
                     .host = not_null(to),
                     .row_pitch = row_pitch,
                     .slice_pitch = slice_pitch};
  });
}

ur_result_t urEnqueueMemImageWrite(ur_queue_handle_t queue, ur_mem_handle_t image, bool blocking,
                                   ur_rect_offset_t origin, ur_rect_region_t region,
                                   size_t row_pitch, size_t slice_pitch, void* from,
                                   uint32_t wait_count, const ur_event_handle_t* waits,
                                   ur_event_handle_t* event) {
  const Order order{UR_COMMAND_MEM_IMAGE_WRITE, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue&) {
    return ImageCopy{.to = Memory::image_from(image).image,
                     .to_origin = to_size(origin),
                     .region = to_size(region),
                     .host = not_null(from),
                     .row_pitch = row_pitch,
                     .slice_pitch = slice_pitch};
  });
}

ur_result_t urEnqueueMemImageCopy(ur_queue_handle_t queue, ur_mem_handle_t from, ur_mem_handle_t to,
                                  ur_rect_offset_t from_origin, ur_rect_offset_t to_origin,
                                  ur_rect_region_t region, uint32_t wait_count,
                                  const ur_event_handle_t* waits, ur_event_handle_t* event) {
  return enqueue(queue, {UR_COMMAND_MEM_IMAGE_COPY, wait_count, waits, event}, [&](Queue&) {
    return ImageCopy{Memory::image_from(to).image, Memory::image_from(from).image,
                     to_size(to_origin), to_size(from_origin), to_size(region)};
  });
}

ur_result_t urEnqueueUSMMemcpy(ur_queue_handle_t queue, bool blocking, void* to, const void* from,
                               size_t size, uint32_t wait_count, const ur_event_handle_t* waits,
                               ur_event_handle_t* event) {
  const Order order{UR_COMMAND_USM_MEMCPY, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue& on) {
    return Copy{usm_range(*on.context, to, size), usm_range(*on.context, from, size), size};
  });
}

ur_result_t urEnqueueUSMMemcpy2D(ur_queue_handle_t queue, bool blocking, void* to, size_t to_pitch,
                                 const void* from, size_t from_pitch, size_t width, size_t height,
                                 uint32_t wait_count, const ur_event_handle_t* waits,
                                 ur_event_handle_t* event) {
  const Order order{UR_COMMAND_USM_MEMCPY_2D, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue& on) {
    return Copy{usm_range(*on.context, to, size_of_rows(to_pitch, width, height)),
                usm_range(*on.context, from, size_of_rows(from_pitch, width, height)),
                width,
                height,
                to_pitch,
                from_pitch};
  });
}

ur_result_t urEnqueueUSMFill(ur_queue_handle_t queue, void* to, size_t pattern_size,
                             const void* pattern, size_t size, uint32_t wait_count,
                             const ur_event_handle_t* waits, ur_event_handle_t* event) {
  return enqueue(queue, {UR_COMMAND_USM_FILL, wait_count, waits, event}, [&](Queue& on) {
    return make_fill(usm_range(*on.context, to, size), pattern, pattern_size, size);
  });
}

ur_result_t urEnqueueUSMFill2D(ur_queue_handle_t queue, void* to, size_t pitch, size_t pattern_size,
                               const void* pattern, size_t width, size_t height,
                               uint32_t wait_count, const ur_event_handle_t* waits,
                               ur_event_handle_t* event) {
  return enqueue(queue, {UR_COMMAND_USM_FILL_2D, wait_count, waits, event}, [&](Queue& on) {
    return make_fill(usm_range(*on.context, to, size_of_rows(pitch, width, height)), pattern,
                     pattern_size, width, height, pitch);
  });
}

ur_result_t urEnqueueUSMPrefetch(ur_queue_handle_t queue, const void* memory, size_t size,
                                 ur_usm_migration_flags_t flags, uint32_t wait_count,
                                 const ur_event_handle_t* waits, ur_event_handle_t* event) {
  return enqueue(queue, {UR_COMMAND_USM_PREFETCH, wait_count, waits, event},
                 [&](Queue& on) { return make_prefetch(*on.context, memory, size, flags); });
}

ur_result_t urEnqueueUSMAdvise(ur_queue_handle_t queue, const void* memory, size_t size,
                               ur_usm_advice_flags_t advice, ur_event_handle_t* event) {
  return enqueue(queue, {UR_COMMAND_USM_ADVISE, 0, nullptr, event},
                 [&](Queue& on) { return make_advice(*on.context, memory, size, advice); });
}

ur_result_t urEnqueueDeviceGlobalVariableWrite(ur_queue_handle_t queue, ur_program_handle_t program,
                                               const char* name, bool blocking, size_t size,
                                               size_t offset, const void* from, uint32_t wait_count,
                                               const ur_event_handle_t* waits,
                                               ur_event_handle_t* event) {
  const Order order{UR_COMMAND_DEVICE_GLOBAL_VARIABLE_WRITE, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue& on) {
    return Copy{global_range(on, program, name, offset, size), bytes_at(from), size};
  });
}

ur_result_t urEnqueueDeviceGlobalVariableRead(ur_queue_handle_t queue, ur_program_handle_t program,
                                              const char* name, bool blocking, size_t size,
                                              size_t offset, void* to, uint32_t wait_count,
                                              const ur_event_handle_t* waits,
                                              ur_event_handle_t* event) {
  const Order order{UR_COMMAND_DEVICE_GLOBAL_VARIABLE_READ, wait_count, waits, event, blocking};
  return enqueue(queue, order, [&](Queue& on) {
    return Copy{bytes_at(to), global_range(on, program, name, offset, size), size};
  });
}
