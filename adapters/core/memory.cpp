#include "adapters/core/memory.hpp"

#include <algorithm>

#include "adapters/core/queue.hpp"

namespace urr::adapters {
namespace {

constexpr ur_mem_flags_t starts_from_host =
    UR_MEM_FLAG_USE_HOST_POINTER | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER;

void check_flags(ur_mem_flags_t flags, const void* host) {
  require(!(flags & UR_MEM_FLAGS_MASK), UR_RESULT_ERROR_INVALID_ENUMERATION,
          "a memory flag is unknown");
  require(((flags & starts_from_host) != 0) == (host != nullptr), UR_RESULT_ERROR_INVALID_HOST_PTR,
          "the host pointer and the memory flags disagree");
}

Allocation allocate_buffer(Context& context, std::size_t size) {
  if (context.devices.size() == 1) {
    return context.allocate(UR_USM_TYPE_DEVICE, context.devices.front().get(), size);
  }
  // Memory that every device reaches needs no copy when a buffer changes hands.
  const bool shareable = std::ranges::all_of(context.devices, [](const Ref<Device>& device) {
    return device->number(UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT) != 0;
  });
  return context.allocate(shareable ? UR_USM_TYPE_SHARED : UR_USM_TYPE_HOST, nullptr, size);
}

std::size_t element_size(const ur_image_format_t& format) {
  std::size_t channel = 4;
  switch (format.channelType) {
    case UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_565:
    case UR_IMAGE_CHANNEL_TYPE_UNORM_SHORT_555: return 2;
    case UR_IMAGE_CHANNEL_TYPE_INT_101010: return 4;
    case UR_IMAGE_CHANNEL_TYPE_SNORM_INT8:
    case UR_IMAGE_CHANNEL_TYPE_UNORM_INT8:
    case UR_IMAGE_CHANNEL_TYPE_SIGNED_INT8:
    case UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8: channel = 1; break;
    case UR_IMAGE_CHANNEL_TYPE_SNORM_INT16:
    case UR_IMAGE_CHANNEL_TYPE_UNORM_INT16:
    case UR_IMAGE_CHANNEL_TYPE_SIGNED_INT16:
    case UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT16:
    case UR_IMAGE_CHANNEL_TYPE_HALF_FLOAT: channel = 2; break;
    default: break;
  }
  switch (format.channelOrder) {
    case UR_IMAGE_CHANNEL_ORDER_A:
    case UR_IMAGE_CHANNEL_ORDER_R:
    case UR_IMAGE_CHANNEL_ORDER_INTENSITY:
    case UR_IMAGE_CHANNEL_ORDER_LUMINANCE: return channel;
    case UR_IMAGE_CHANNEL_ORDER_RG:
    case UR_IMAGE_CHANNEL_ORDER_RA:
    case UR_IMAGE_CHANNEL_ORDER_RX: return 2 * channel;
    case UR_IMAGE_CHANNEL_ORDER_RGB:
    case UR_IMAGE_CHANNEL_ORDER_RGX: return 3 * channel;
    default: return 4 * channel;
  }
}

/// Zeroes the sizes that the image's type lacks, and works out the pitches that were left out.
ur_image_desc_t complete_shape(ur_image_desc_t shape, std::size_t element) {
  const bool is_array =
      shape.type == UR_MEM_TYPE_IMAGE1D_ARRAY || shape.type == UR_MEM_TYPE_IMAGE2D_ARRAY;
  if (shape.type == UR_MEM_TYPE_IMAGE1D || shape.type == UR_MEM_TYPE_IMAGE1D_ARRAY)
    shape.height = 0;
  if (shape.type != UR_MEM_TYPE_IMAGE3D) shape.depth = 0;
  if (!is_array) shape.arraySize = 0;
  if (shape.rowPitch == 0) shape.rowPitch = shape.width * element;
  if (!is_array && shape.type != UR_MEM_TYPE_IMAGE3D) {
    shape.slicePitch = 0;
  } else if (shape.slicePitch == 0) {
    shape.slicePitch = shape.rowPitch * std::max<std::size_t>(shape.height, 1);
  }
  return shape;
}

}  // namespace

Memory::~Memory() {
  best_effort([&] {
    for (Mapping& mapping : mappings_) context->retire(std::move(mapping.staging));
    if (storage) context->retire(std::move(storage));
  });
}

Sampler::~Sampler() {
  best_effort([&] { context->retire(std::move(driver)); });
}

Memory& Memory::buffer_from(ur_mem_handle_t handle) {
  Memory& memory = from(handle);
  require(!memory.image, UR_RESULT_ERROR_INVALID_MEM_OBJECT,
          "the memory is an image, not a buffer");
  return memory;
}

Memory& Memory::image_from(ur_mem_handle_t handle) {
  Memory& memory = from(handle);
  require(memory.image, UR_RESULT_ERROR_INVALID_MEM_OBJECT, "the memory is a buffer, not an image");
  return memory;
}

std::byte* Memory::at(std::size_t offset, std::size_t length) const {
  require(offset <= size && length <= size - offset, UR_RESULT_ERROR_INVALID_SIZE,
          "the range does not fit in the buffer");
  return start + offset;
}

void* Memory::map(Queue& queue, const Order& order, ur_map_flags_t access, std::size_t offset,
                  std::size_t length) {
  require(!(access & UR_MAP_FLAGS_MASK), UR_RESULT_ERROR_INVALID_ENUMERATION,
          "a map flag is unknown");
  Mapping mapping{nullptr, at(offset, length), length, access != UR_MAP_FLAG_READ};
  if (host) {
    mapping.host = host + offset;
  } else {
    Allocation staging =
        context->allocate(UR_USM_TYPE_HOST, nullptr, std::max<std::size_t>(length, 1));
    mapping.host = staging.start;
    mapping.staging = std::move(staging.memory);
  }
  const bool discards = access & UR_MAP_FLAG_WRITE_INVALIDATE_REGION;
  queue.submit(order, backend::Copy{mapping.host, mapping.device, discards ? 0 : length});

  const std::lock_guard lock(mutex_);
  return mappings_.emplace_back(std::move(mapping)).host;
}

void Memory::unmap(Queue& queue, const Order& order, void* pointer) {
  queue.check(order);
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(mappings_, pointer, &Mapping::host);
  require(found != mappings_.end(), UR_RESULT_ERROR_INVALID_VALUE,
          "the pointer is not a map of this buffer");
  // Maps of a host pointer that start at one place cannot be told apart. So that no write is
  // lost, the longest writable one goes last.
  auto chosen = found;
  for (auto other = found; other != mappings_.end(); ++other) {
    if (other->host == pointer &&
        std::pair(other->writes, other->size) < std::pair(chosen->writes, chosen->size)) {
      chosen = other;
    }
  }
  Mapping mapping = std::move(*chosen);
  mappings_.erase(chosen);
  lock.unlock();

  queue.submit(order,
               backend::Copy{mapping.device, mapping.host, mapping.writes ? mapping.size : 0});
  if (mapping.staging) context->retire(std::move(mapping.staging));
}

}  // namespace urr::adapters

using namespace urr::adapters;

ur_result_t urMemBufferCreate(ur_context_handle_t handle, ur_mem_flags_t flags, size_t size,
                              const ur_buffer_properties_t* properties, ur_mem_handle_t* result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    not_null(result);
    auto* host = static_cast<std::byte*>(properties ? properties->pHost : nullptr);
    check_flags(flags, host);
    require(size != 0, UR_RESULT_ERROR_INVALID_BUFFER_SIZE, "the buffer's size is zero");

    Allocation allocation = allocate_buffer(context, size);
    if (host) context.run_now(backend::Copy{allocation.start, host, size});
    auto buffer = Ref<Memory>::make(context, flags);
    buffer->size = size;
    buffer->start = allocation.start;
    buffer->storage = std::move(allocation.memory);
    if (flags & UR_MEM_FLAG_USE_HOST_POINTER) buffer->host = host;
    *result = buffer.hand_over();
  });
}

ur_result_t urMemBufferPartition(ur_mem_handle_t handle, ur_mem_flags_t flags,
                                 ur_buffer_create_type_t type, const ur_buffer_region_t* region,
                                 ur_mem_handle_t* result) {
  return guarded([&] {
    Memory& whole = Memory::buffer_from(handle);
    not_null(region);
    not_null(result);
    require(!(flags & UR_MEM_FLAGS_MASK) && type == UR_BUFFER_CREATE_TYPE_REGION,
            UR_RESULT_ERROR_INVALID_ENUMERATION, "a flag or the kind of partition is unknown");
    require(region->size != 0 && region->origin <= whole.size &&
                region->size <= whole.size - region->origin,
            UR_RESULT_ERROR_INVALID_BUFFER_SIZE, "the region does not fit in the buffer");
    const ur_mem_flags_t limited = whole.flags & (UR_MEM_FLAG_READ_ONLY | UR_MEM_FLAG_WRITE_ONLY);
    require(!limited || !(flags & ~limited), UR_RESULT_ERROR_INVALID_VALUE,
            "a sub-buffer cannot allow more access than its buffer");

    auto part = Ref<Memory>::make(*whole.context, flags ? flags : whole.flags);
    part->parent = &whole;
    part->size = region->size;
    part->start = whole.start + region->origin;
    if (whole.host) part->host = whole.host + region->origin;
    *result = part.hand_over();
  });
}

ur_result_t urMemImageCreate(ur_context_handle_t handle, ur_mem_flags_t flags,
                             const ur_image_format_t* format, const ur_image_desc_t* shape,
                             void* host, ur_mem_handle_t* result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    not_null(format);
    not_null(shape);
    not_null(result);
    check_flags(flags, host);
    require(shape->type <= UR_MEM_TYPE_IMAGE1D_ARRAY && shape->numMipLevel == 0 &&
                shape->numSamples == 0 && format->channelOrder <= UR_IMAGE_CHANNEL_ORDER_SRGBA &&
                format->channelType <= UR_IMAGE_CHANNEL_TYPE_FLOAT,
            UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the image's description is invalid");

    auto image = Ref<Memory>::make(context, flags);
    std::shared_ptr made = context.driver->create_image(flags, *format, *shape, host);
    image->image = made.get();
    image->storage = std::move(made);
    image->format = *format;
    const auto& full = image->shape = complete_shape(*shape, element_size(*format));
    image->size = full.slicePitch ? full.slicePitch * std::max(full.depth, full.arraySize)
                                  : full.rowPitch * std::max<size_t>(full.height, 1);
    *result = image.hand_over();
  });
}

ur_result_t urMemRetain(ur_mem_handle_t memory) {
  return Memory::retain_handle(memory);
}

ur_result_t urMemRelease(ur_mem_handle_t memory) {
  return Memory::release_handle(memory);
}

ur_result_t urMemGetInfo(ur_mem_handle_t handle, ur_mem_info_t property, size_t capacity,
                         void* value, size_t* size) {
  return guarded([&] {
    const Memory& memory = Memory::from(handle);
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_MEM_INFO_SIZE: return answer.set<size_t>(memory.size);
      case UR_MEM_INFO_CONTEXT: return answer.set<ur_context_handle_t>(memory.context->handle());
      case UR_MEM_INFO_REFERENCE_COUNT: return answer.set<uint32_t>(memory.references());
      default: unknown_property();
    }
  });
}

ur_result_t urMemImageGetInfo(ur_mem_handle_t handle, ur_image_info_t property, size_t capacity,
                              void* value, size_t* size) {
  return guarded([&] {
    const Memory& image = Memory::image_from(handle);
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_IMAGE_INFO_FORMAT: return answer.set<ur_image_format_t>(image.format);
      case UR_IMAGE_INFO_ELEMENT_SIZE: return answer.set<size_t>(element_size(image.format));
      case UR_IMAGE_INFO_ROW_PITCH: return answer.set<size_t>(image.shape.rowPitch);
      case UR_IMAGE_INFO_SLICE_PITCH: return answer.set<size_t>(image.shape.slicePitch);
      case UR_IMAGE_INFO_WIDTH: return answer.set<size_t>(image.shape.width);
      case UR_IMAGE_INFO_HEIGHT: return answer.set<size_t>(image.shape.height);
      case UR_IMAGE_INFO_DEPTH: return answer.set<size_t>(image.shape.depth);
      case UR_IMAGE_INFO_ARRAY_SIZE: return answer.set<size_t>(image.shape.arraySize);
      case UR_IMAGE_INFO_NUM_MIP_LEVELS:
      case UR_IMAGE_INFO_NUM_SAMPLES: return answer.set<uint32_t>(0);
      default: unknown_property();
    }
  });
}

ur_result_t urSamplerCreate(ur_context_handle_t handle, const ur_sampler_desc_t* description,
                            ur_sampler_handle_t* result) {
  return guarded([&] {
    Context& context = Context::from(handle);
    not_null(description);
    not_null(result);
    require(description->addressingMode <= UR_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT &&
                description->filterMode <= UR_SAMPLER_FILTER_MODE_LINEAR,
            UR_RESULT_ERROR_INVALID_ENUMERATION, "a sampler mode is unknown");
    *result = Ref<Sampler>::make(context, *description).hand_over();
  });
}

ur_result_t urSamplerRetain(ur_sampler_handle_t sampler) {
  return Sampler::retain_handle(sampler);
}

ur_result_t urSamplerRelease(ur_sampler_handle_t sampler) {
  return Sampler::release_handle(sampler);
}

ur_result_t urSamplerGetInfo(ur_sampler_handle_t handle, ur_sampler_info_t property,
                             size_t capacity, void* value, size_t* size) {
  return guarded([&] {
    const Sampler& sampler = Sampler::from(handle);
    const ur_sampler_desc_t& settings = sampler.description;
    const Answer answer(capacity, value, size);
    switch (property) {
      case UR_SAMPLER_INFO_REFERENCE_COUNT: return answer.set<uint32_t>(sampler.references());
      case UR_SAMPLER_INFO_CONTEXT:
        return answer.set<ur_context_handle_t>(sampler.context->handle());
      case UR_SAMPLER_INFO_NORMALIZED_COORDS:
        return answer.set<ur_bool_t>(settings.normalizedCoords);
      case UR_SAMPLER_INFO_ADDRESSING_MODE:
        return answer.set<ur_sampler_addressing_mode_t>(settings.addressingMode);
      case UR_SAMPLER_INFO_FILTER_MODE:
        return answer.set<ur_sampler_filter_mode_t>(settings.filterMode);
      default: unknown_property();
    }
  });
}
