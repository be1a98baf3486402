// A context: its devices, its memory, and the things that wait for its commands to end.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "adapters/core/platform.hpp"

namespace urr::adapters {

class Context;
class Queue;

/// A pool limits, zeroes and counts its allocations. It keeps no freed memory.
class Pool : public Handle<Pool, ur_usm_pool_handle_t> {
 public:
  explicit Pool(Context& owner) : context(owner) {}

  Context& context;
  bool zeroes = false;

  std::mutex mutex;
  /// Zero for no limit.
  std::size_t max_size = 0;
  std::size_t release_threshold = 0;
  std::size_t used = 0;
  std::size_t used_high = 0;
  std::size_t reserved_high = 0;
};

struct Allocation {
  std::byte* start = nullptr;
  std::size_t size = 0;
  ur_usm_type_t type = UR_USM_TYPE_UNKNOWN;
  Device* device = nullptr;
  Ref<Pool> pool;
  /// Gives the memory back to the driver when the last copy goes.
  std::shared_ptr<void> memory;
};

class Context : public Handle<Context, ur_context_handle_t> {
 public:
  explicit Context(std::vector<Ref<Device>> members);
  ~Context() override;

  /// The context's device that the handle names, or names a part of. Throws if there is none.
  Device& member(ur_device_handle_t device) const;

  std::unique_ptr<backend::Stream> create_stream(Device& device, bool timed) const;

  /// Memory that USM queries do not see. A non-zero `address` is a wish.
  Allocation allocate(ur_usm_type_t type, Device* device, std::size_t size,
                      std::size_t alignment = 0, std::uint64_t address = 0);

  void add_usm(const Allocation& allocation);
  Allocation remove_usm(void* start);
  std::optional<Allocation> find_usm(const void* inside);

  /// Keeps `thing` until all the commands submitted so far have ended. It must not refer to the
  /// context, and is destroyed during some later call.
  void retire(std::shared_ptr<void> thing);
  void retire_after(std::vector<backend::SignalPtr> signals, std::shared_ptr<void> thing);
  /// Destroys the retired things whose time has come.
  void reap();
  /// Waits for all the commands submitted so far.
  void drain();

  /// Runs a command to its end, apart from all queues.
  void run_now(const backend::Command& command, Device* device = nullptr);

  void add_queue(Queue& queue);
  void remove_queue(Queue& queue);
  void add_deleter(ur_context_extended_deleter_t deleter, void* data);

  Ref<Pool> default_pool(Device& device);
  Ref<Pool> current_pool(Device& device);
  void set_current_pool(Device& device, Pool& pool);

  const std::vector<Ref<Device>> devices;
  const std::unique_ptr<backend::Context> driver;

 private:
  struct Retired {
    std::vector<backend::SignalPtr> signals;
    std::shared_ptr<void> thing;
  };

  std::vector<backend::SignalPtr> unfinished();
  bool overlaps_usm(std::uint64_t address, std::size_t size);

  // Taken before a queue's mutex, never after.
  std::mutex queues_mutex_;
  std::vector<Queue*> queues_;
  /// The last commands of queues that are gone.
  std::vector<backend::SignalPtr> orphans_;

  std::mutex mutex_;
  std::map<std::uint64_t, Allocation> usm_;
  std::deque<Retired> retired_;
  std::map<Device*, Ref<Pool>> default_pools_;
  std::map<Device*, Ref<Pool>> current_pools_;
  std::vector<std::pair<ur_context_extended_deleter_t, void*>> deleters_;

  std::mutex own_streams_mutex_;
  std::map<Device*, std::unique_ptr<backend::Stream>> own_streams_;
};

/// See PlaceNextAllocation.
void place_next_allocation(std::uint64_t address);

}  // namespace urr::adapters
