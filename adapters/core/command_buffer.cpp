// Command buffers. A command may only wait for earlier ones, so the order of appending is a valid
// order to run them in, and sync points need no more than a check.
#include <algorithm>
#include <map>

#include "adapters/core/kernel.hpp"
#include "adapters/core/queue.hpp"
#include "adapters/core/transfers.hpp"

using namespace urr::adapters;
using backend::Copy;
using SyncPoint = ur_exp_command_buffer_sync_point_t;
using CommandHandle = ur_exp_command_buffer_command_handle_t;
using BufferHandle = ur_exp_command_buffer_handle_t;

namespace {

/// A launch, apart from the kernel object's own arguments.
struct SavedLaunch {
  Ref<Kernel> kernel;
  backend::Range range;
  Arguments arguments;
  std::vector<Ref<Object>> objects;

  void retain_objects() {
    objects = std::vector<Ref<Object>>(arguments.objects().begin(), arguments.objects().end());
  }
};

/// Owns everything that one command refers to.
class Node : public Handle<Node, CommandHandle> {
 public:
  std::size_t index = 0;
  std::vector<Ref<Object>> buffers;
  backend::Bytes pattern;
  SavedLaunch launch;
  /// The kernels that an update may choose from.
  std::vector<Ref<Kernel>> kernels;

  ur_mem_handle_t keep(ur_mem_handle_t buffer) {
    buffers.emplace_back(&Memory::buffer_from(buffer));
    return buffer;
  }
  backend::Fill keep(backend::Fill fill) {
    pattern.assign(fill.pattern.begin(), fill.pattern.end());
    fill.pattern = pattern;
    return fill;
  }
};

class CommandBuffer : public Handle<CommandBuffer, BufferHandle> {
 public:
  CommandBuffer(Context& owner, Device& target, const ur_exp_command_buffer_desc_t& settings)
      : context(&owner), device(&target), description(settings) {
    description.pNext = nullptr;
  }

  backend::Launch prepare(const SavedLaunch& saved) const {
    return saved.kernel->launch(*context, *device, saved.range, saved.arguments);
  }

  const Ref<Context> context;
  const Ref<Device> device;
  ur_exp_command_buffer_desc_t description;

  std::mutex mutex;
  bool finalized = false;
  std::vector<Ref<Node>> nodes;
  std::vector<backend::Command> commands;
  Ref<Event> last_run;
};

/// The parameters that every append function ends with.
struct Place {
  std::uint32_t sync_count;
  const SyncPoint* syncs;
  std::uint32_t wait_count;
  const ur_event_handle_t* waits;
  SyncPoint* sync;
  ur_event_handle_t* event;
  CommandHandle* command;
};

void check_place(const CommandBuffer& buffer, const Place& place) {
  require(!buffer.finalized, UR_RESULT_ERROR_INVALID_OPERATION,
          "the command buffer has been finalized");
  require((place.sync_count == 0) == (place.syncs == nullptr),
          UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP,
          "the list of sync points and its length disagree");
  for (const SyncPoint sync : std::span(place.syncs, place.sync_count)) {
    require(buffer.description.isInOrder || sync < buffer.nodes.size(),
            UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_SYNC_POINT_EXP,
            "a sync point is not of this command buffer");
  }
  require((place.wait_count == 0) == (place.waits == nullptr),
          UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST, "the wait list and its length disagree");
  require(!place.waits && !place.event, UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
          "commands in a command buffer cannot wait for or signal events");
  require(!place.command || buffer.description.isUpdatable, UR_RESULT_ERROR_INVALID_OPERATION,
          "only an updatable command buffer gives handles to its commands");
}

/// `make` takes the command buffer and the new node, and returns the command.
template <class Make>
ur_result_t append(BufferHandle handle, const Place& place, const Make& make) {
  return guarded([&] {
    CommandBuffer& buffer = CommandBuffer::from(handle);
    const std::lock_guard lock(buffer.mutex);
    check_place(buffer, place);
    auto node = Ref<Node>::make();
    node->index = buffer.nodes.size();
    buffer.commands.emplace_back(make(buffer, *node));
    buffer.nodes.push_back(node);
    if (place.sync) *place.sync = node->index;
    if (place.command) *place.command = node->handle();
  });
}

template <class T>
std::span<const T> list(const T* items, std::uint32_t count) {
  return {count ? not_null(items) : nullptr, count};
}

void apply(const ur_exp_command_buffer_update_kernel_launch_desc_t& update, const Node& node,
           SavedLaunch& launch) {
  if (update.hNewKernel && update.hNewKernel != launch.kernel->handle()) {
    Kernel& kernel = Kernel::from(update.hNewKernel);
    require(std::ranges::count(node.kernels, &kernel, &Ref<Kernel>::get) != 0,
            UR_RESULT_ERROR_INVALID_VALUE,
            "the new kernel is not among the command's alternatives");
    launch.kernel = &kernel;
    launch.arguments.reset(kernel.any_info().argument_count, kernel.declared.parameters);
  }

  const backend::Range old = launch.range;
  const bool resized = update.pNewGlobalWorkSize != nullptr;
  if (resized || update.pNewGlobalWorkOffset || update.pNewLocalWorkSize ||
      (update.newWorkDim != 0 && update.newWorkDim != old.dimensions)) {
    require(update.newWorkDim == old.dimensions || (resized && update.pNewGlobalWorkOffset),
            UR_RESULT_ERROR_INVALID_VALUE, "new dimensions need a new size and a new offset");
    // A new global size without a local one leaves the work-group size to the device.
    const std::size_t* kept_local = resized ? nullptr : old.local.data();
    launch.range =
        make_range(update.newWorkDim,
                   update.pNewGlobalWorkOffset ? update.pNewGlobalWorkOffset : old.offset.data(),
                   resized ? update.pNewGlobalWorkSize : old.global.data(),
                   update.pNewLocalWorkSize ? update.pNewLocalWorkSize : kept_local);
  }

  for (const auto& each : list(update.pNewMemObjArgList, update.numNewMemObjArgs)) {
    launch.arguments.set_memory(each.argIndex, each.hNewMemObjArg);
  }
  // Unlike urKernelSetArgPointer, an update passes the address of the pointer.
  for (const auto& each : list(update.pNewPointerArgList, update.numNewPointerArgs)) {
    const auto* pointer = static_cast<const void* const*>(each.pNewPointerArg);
    launch.arguments.set_pointer(each.argIndex, pointer ? *pointer : nullptr);
  }
  for (const auto& each : list(update.pNewValueArgList, update.numNewValueArgs)) {
    if (each.pNewValueArg) {
      launch.arguments.set_value(each.argIndex, each.pNewValueArg, each.argSize);
    } else {
      launch.arguments.set_local(each.argIndex, each.argSize);
    }
  }
  launch.retain_objects();
}

}  // namespace

ur_result_t urCommandBufferCreateExp(ur_context_handle_t handle, ur_device_handle_t device,
                                     const ur_exp_command_buffer_desc_t* description,
                                     BufferHandle* result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    context.member(device);
    not_null(result);
    *result =
        Ref<CommandBuffer>::make(context, Device::from(device), *not_null(description)).hand_over();
  });
}

ur_result_t urCommandBufferRetainExp(BufferHandle buffer) {
  return CommandBuffer::retain_handle(buffer);
}

ur_result_t urCommandBufferReleaseExp(BufferHandle buffer) {
  return CommandBuffer::release_handle(buffer);
}

ur_result_t urCommandBufferFinalizeExp(BufferHandle handle) {
  return guarded([&] {
    CommandBuffer& buffer = CommandBuffer::from(handle);
    const std::lock_guard lock(buffer.mutex);
    require(!std::exchange(buffer.finalized, true), UR_RESULT_ERROR_INVALID_OPERATION,
            "the command buffer has been finalized already");
  });
}

ur_result_t urCommandBufferGetInfoExp(BufferHandle handle, ur_exp_command_buffer_info_t property,
                                      size_t capacity, void* value, size_t* size) {
  return guarded([&] {
    const CommandBuffer& buffer = CommandBuffer::from(handle);
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_EXP_COMMAND_BUFFER_INFO_REFERENCE_COUNT:
        return answer.set<uint32_t>(buffer.references());
      case UR_EXP_COMMAND_BUFFER_INFO_DESCRIPTOR:
        return answer.set<ur_exp_command_buffer_desc_t>(buffer.description);
      default: unknown_property();
    }
  });
}

ur_result_t urEnqueueCommandBufferExp(ur_queue_handle_t queue_handle, BufferHandle handle,
                                      uint32_t wait_count, const ur_event_handle_t* waits,
                                      ur_event_handle_t* event) {
  return guarded([&] {
    Queue& queue = Queue::from(queue_handle);
    CommandBuffer& buffer = CommandBuffer::from(handle);
    const std::lock_guard lock(buffer.mutex);
    require(buffer.finalized, UR_RESULT_ERROR_INVALID_OPERATION,
            "the command buffer has not been finalized");
    require(
        queue.context.get() == buffer.context.get() && queue.device.get() == buffer.device.get(),
        UR_RESULT_ERROR_INVALID_QUEUE, "the command buffer is for another context or device");
    const Order order{UR_COMMAND_ENQUEUE_COMMAND_BUFFER_EXP, wait_count, waits, event};
    queue.check(order);

    // Runs of one command buffer never overlap, whatever queues they are on.
    std::vector<ur_event_handle_t> all_waits(waits, waits + wait_count);
    if (buffer.last_run) all_waits.push_back(buffer.last_run->handle());
    ur_event_handle_t run = nullptr;
    queue.submit({order.type, static_cast<uint32_t>(all_waits.size()),
                  all_waits.empty() ? nullptr : all_waits.data(), &run},
                 buffer.commands);
    buffer.last_run = &Event::from(run);
    if (event) {
      *event = run;
    } else {
      Event::from(run).release();
    }
  });
}

ur_result_t urCommandBufferUpdateKernelLaunchExp(
    BufferHandle handle, uint32_t count,
    const ur_exp_command_buffer_update_kernel_launch_desc_t* updates) {
  return guarded([&] {
    CommandBuffer& buffer = CommandBuffer::from(handle);
    not_null(updates);
    require(count != 0, UR_RESULT_ERROR_INVALID_SIZE, "the list of updates is empty");
    const std::lock_guard lock(buffer.mutex);
    require(buffer.finalized && buffer.description.isUpdatable, UR_RESULT_ERROR_INVALID_OPERATION,
            "only a finalized, updatable command buffer can be updated");

    // Nothing changes unless every update is valid.
    std::map<Node*, SavedLaunch> changed;
    for (const auto& update : std::span(updates, count)) {
      Node& node = Node::from(update.hCommand);
      require(node.index < buffer.nodes.size() && buffer.nodes[node.index].get() == &node &&
                  node.launch.kernel,
              UR_RESULT_ERROR_INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP,
              "the command is not a launch of this command buffer");
      apply(update, node, changed.try_emplace(&node, node.launch).first->second);
    }
    for (const auto& [node, launch] : changed) buffer.prepare(launch);
    for (auto& [node, launch] : changed) {
      node->launch = std::move(launch);
      buffer.commands[node->index] = buffer.prepare(node->launch);
    }
  });
}

ur_result_t urCommandBufferAppendKernelLaunchExp(
    BufferHandle handle, ur_kernel_handle_t kernel_handle, uint32_t dimensions,
    const size_t* offset, const size_t* global, const size_t* local, uint32_t alternative_count,
    ur_kernel_handle_t* alternatives, uint32_t sync_count, const SyncPoint* syncs,
    uint32_t wait_count, const ur_event_handle_t* waits, SyncPoint* sync, ur_event_handle_t* event,
    CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer& buffer, Node& node) {
    Kernel& kernel = Kernel::from(kernel_handle);
    node.kernels.emplace_back(&kernel);
    for (auto* other : list(alternatives, alternative_count)) {
      require(other != kernel_handle, UR_RESULT_ERROR_INVALID_VALUE,
              "a kernel cannot be its own alternative");
      node.kernels.emplace_back(&Kernel::from(other));
    }
    const std::lock_guard lock(kernel.mutex);
    node.launch = {&kernel, make_range(dimensions, offset, global, local), kernel.arguments};
    node.launch.retain_objects();
    return buffer.prepare(node.launch);
  });
}

ur_result_t urCommandBufferAppendUSMMemcpyExp(BufferHandle handle, void* to, const void* from,
                                              size_t size, uint32_t sync_count,
                                              const SyncPoint* syncs, uint32_t wait_count,
                                              const ur_event_handle_t* waits, SyncPoint* sync,
                                              ur_event_handle_t* event, CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer& buffer, Node&) {
    return Copy{usm_range(*buffer.context, to, size), usm_range(*buffer.context, from, size), size};
  });
}

ur_result_t urCommandBufferAppendUSMFillExp(BufferHandle handle, void* to, const void* pattern,
                                            size_t pattern_size, size_t size, uint32_t sync_count,
                                            const SyncPoint* syncs, uint32_t wait_count,
                                            const ur_event_handle_t* waits, SyncPoint* sync,
                                            ur_event_handle_t* event, CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer& buffer, Node& node) {
    return node.keep(make_fill(usm_range(*buffer.context, to, size), pattern, pattern_size, size));
  });
}

ur_result_t urCommandBufferAppendUSMPrefetchExp(BufferHandle handle, const void* memory,
                                                size_t size, ur_usm_migration_flags_t flags,
                                                uint32_t sync_count, const SyncPoint* syncs,
                                                uint32_t wait_count, const ur_event_handle_t* waits,
                                                SyncPoint* sync, ur_event_handle_t* event,
                                                CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer& buffer, Node&) {
    return make_prefetch(*buffer.context, memory, size, flags);
  });
}

ur_result_t urCommandBufferAppendUSMAdviseExp(BufferHandle handle, const void* memory, size_t size,
                                              ur_usm_advice_flags_t advice, uint32_t sync_count,
                                              const SyncPoint* syncs, uint32_t wait_count,
                                              const ur_event_handle_t* waits, SyncPoint* sync,
                                              ur_event_handle_t* event, CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer& buffer, Node&) {
    return make_advice(*buffer.context, memory, size, advice);
  });
}

ur_result_t urCommandBufferAppendMemBufferCopyExp(
    BufferHandle handle, ur_mem_handle_t from, ur_mem_handle_t to, size_t from_offset,
    size_t to_offset, size_t size, uint32_t sync_count, const SyncPoint* syncs, uint32_t wait_count,
    const ur_event_handle_t* waits, SyncPoint* sync, ur_event_handle_t* event,
    CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer&, Node& node) {
    return Copy{buffer_range(node.keep(to), to_offset, size),
                buffer_range(node.keep(from), from_offset, size), size};
  });
}

ur_result_t urCommandBufferAppendMemBufferWriteExp(BufferHandle handle, ur_mem_handle_t to,
                                                   size_t offset, size_t size, const void* from,
                                                   uint32_t sync_count, const SyncPoint* syncs,
                                                   uint32_t wait_count,
                                                   const ur_event_handle_t* waits, SyncPoint* sync,
                                                   ur_event_handle_t* event,
                                                   CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer&, Node& node) {
    return Copy{buffer_range(node.keep(to), offset, size), bytes_at(from), size};
  });
}

ur_result_t urCommandBufferAppendMemBufferReadExp(BufferHandle handle, ur_mem_handle_t from,
                                                  size_t offset, size_t size, void* to,
                                                  uint32_t sync_count, const SyncPoint* syncs,
                                                  uint32_t wait_count,
                                                  const ur_event_handle_t* waits, SyncPoint* sync,
                                                  ur_event_handle_t* event,
                                                  CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer&, Node& node) {
    return Copy{bytes_at(to), buffer_range(node.keep(from), offset, size), size};
  });
}

ur_result_t urCommandBufferAppendMemBufferCopyRectExp(
    BufferHandle handle, ur_mem_handle_t from, ur_mem_handle_t to, ur_rect_offset_t from_origin,
    ur_rect_offset_t to_origin, ur_rect_region_t region, size_t from_row_pitch,
    size_t from_slice_pitch, size_t to_row_pitch, size_t to_slice_pitch, uint32_t sync_count,
    const SyncPoint* syncs, uint32_t wait_count, const ur_event_handle_t* waits, SyncPoint* sync,
    ur_event_handle_t* event, CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer&, Node& node) {
    return Box(to_origin, region, to_row_pitch, to_slice_pitch)
        .in_buffer(node.keep(to))
        .copy_from(
            Box(from_origin, region, from_row_pitch, from_slice_pitch).in_buffer(node.keep(from)));
  });
}

ur_result_t urCommandBufferAppendMemBufferWriteRectExp(
    BufferHandle handle, ur_mem_handle_t to, ur_rect_offset_t origin, ur_rect_offset_t host_origin,
    ur_rect_region_t region, size_t row_pitch, size_t slice_pitch, size_t host_row_pitch,
    size_t host_slice_pitch, void* from, uint32_t sync_count, const SyncPoint* syncs,
    uint32_t wait_count, const ur_event_handle_t* waits, SyncPoint* sync, ur_event_handle_t* event,
    CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer&, Node& node) {
    return Box(origin, region, row_pitch, slice_pitch)
        .in_buffer(node.keep(to))
        .copy_from(Box(host_origin, region, host_row_pitch, host_slice_pitch).in_memory(from));
  });
}

ur_result_t urCommandBufferAppendMemBufferReadRectExp(
    BufferHandle handle, ur_mem_handle_t from, ur_rect_offset_t origin,
    ur_rect_offset_t host_origin, ur_rect_region_t region, size_t row_pitch, size_t slice_pitch,
    size_t host_row_pitch, size_t host_slice_pitch, void* to, uint32_t sync_count,
    const SyncPoint* syncs, uint32_t wait_count, const ur_event_handle_t* waits, SyncPoint* sync,
    ur_event_handle_t* event, CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer&, Node& node) {
    return Box(host_origin, region, host_row_pitch, host_slice_pitch)
        .in_memory(to)
        .copy_from(Box(origin, region, row_pitch, slice_pitch).in_buffer(node.keep(from)));
  });
}

ur_result_t urCommandBufferAppendMemBufferFillExp(BufferHandle handle, ur_mem_handle_t to,
                                                  const void* pattern, size_t pattern_size,
                                                  size_t offset, size_t size, uint32_t sync_count,
                                                  const SyncPoint* syncs, uint32_t wait_count,
                                                  const ur_event_handle_t* waits, SyncPoint* sync,
                                                  ur_event_handle_t* event,
                                                  CommandHandle* command) {
  const Place place{sync_count, syncs, wait_count, waits, sync, event, command};
  return append(handle, place, [&](CommandBuffer&, Node& node) {
    return node.keep(
        make_fill(buffer_range(node.keep(to), offset, size), pattern, pattern_size, size));
  });
}
