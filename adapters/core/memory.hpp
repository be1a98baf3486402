// Buffers, images and samplers. A buffer is USM that the program cannot see.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "adapters/core/context.hpp"

namespace urr::adapters {

class Queue;
struct Order;

/// A buffer, a sub-buffer or an image.
class Memory : public Handle<Memory, ur_mem_handle_t> {
 public:
  Memory(Context& owner, ur_mem_flags_t memory_flags) : context(&owner), flags(memory_flags) {}
  ~Memory() override;

  static Memory& buffer_from(ur_mem_handle_t handle);
  static Memory& image_from(ur_mem_handle_t handle);

  /// The device address of a range of a buffer. Throws if the range does not fit.
  std::byte* at(std::size_t offset, std::size_t length) const;

  void* map(Queue& queue, const Order& order, ur_map_flags_t access, std::size_t offset,
            std::size_t length);
  void unmap(Queue& queue, const Order& order, void* pointer);

  const Ref<Context> context;
  const ur_mem_flags_t flags;
  std::size_t size = 0;
  /// The driver's memory or image. A sub-buffer has a parent in its place.
  std::shared_ptr<void> storage;
  Ref<Memory> parent;

  std::byte* start = nullptr;
  /// For USE_HOST_POINTER: where maps must lie.
  std::byte* host = nullptr;

  backend::Resource* image = nullptr;
  ur_image_format_t format{};
  ur_image_desc_t shape{};

 private:
  struct Mapping {
    std::byte* host;
    std::byte* device;
    std::size_t size;
    bool writes;
    std::shared_ptr<void> staging;
  };

  std::mutex mutex_;
  std::vector<Mapping> mappings_;
};

class Sampler : public Handle<Sampler, ur_sampler_handle_t> {
 public:
  Sampler(Context& owner, const ur_sampler_desc_t& settings)
      : context(&owner), description(settings), driver(owner.driver->create_sampler(settings)) {}
  ~Sampler() override;

  const Ref<Context> context;
  const ur_sampler_desc_t description;
  std::shared_ptr<backend::Resource> driver;
};

}  // namespace urr::adapters
