// What a program did, without what changes from one run to the next: addresses, handles, times,
// queries, reference counts, and the calls by which a runtime fills its caches.
#pragma once

#include <set>

#include "analysis/launches.hpp"

namespace urr::analysis {

/// An object is known by the place of the item that made it.
using ItemId = std::uint32_t;
inline constexpr ItemId no_item = ~ItemId{0};

struct Value {
  enum class Sort : std::uint8_t {
    number,
    /// `object`, or with no_item one that no item made. `number` is its N in "queue#N".
    handle,
    /// `number` bytes into the allocation `object`, or with no_item into other memory.
    pointer,
    /// `size` bytes from Outline::bytes[number].
    text,
    bytes,
    /// The size of a kernel's local memory.
    local,
  };

  /// Field::none for a kernel's argument.
  schema::Field field{};
  /// The struct that the field is a member of.
  schema::Field parent{};
  schema::Type type;
  Sort sort{};
  /// In an array, or among a kernel's arguments; else -1.
  std::int32_t index = -1;
  ItemId object = no_item;
  std::uint32_t size = 0;
  std::uint64_t number = 0;
};

/// Recorded memory.
struct Block {
  enum class Role : std::uint8_t { input, download, output, host_write, result };

  Role role{};
  /// The writer may be another than the role says.
  bool is_unsure = false;
  /// A kernel was still running.
  bool is_midway = false;
  /// The command or call, and for all but an input or a download, the memory.
  ItemId item = no_item;
  ItemId object = no_item;
  /// Offsets from the start of the memory, or from the call's pointer.
  std::vector<Range> runs;
  std::vector<schema::Extent> extents;
};

struct Item {
  CallId call{};
  std::uint32_t thread = 0;
  schema::Function function{};
  std::optional<schema::Result> result;
  /// For a launch: its kernel, and a hash of its module, build options and constants.
  const KernelCode* code = nullptr;
  std::uint64_t build = 0;
  /// Its places in Outline::values and Outline::events.
  Range values;
  Range events;
  /// The first call that asked whether this command had finished, or this queue was empty, and was
  /// told so.
  CallId polled{};

  bool is_wait() const {
    return function == schema::Function::urEventWait || function == schema::Function::urQueueFinish;
  }
  /// Around a host task, SYCL adds these or not as the timing falls.
  bool only_orders() const {
    using enum schema::Function;
    return is_wait() || function == urEnqueueEventsWait ||
           function == urEnqueueEventsWaitWithBarrier ||
           function == urEnqueueEventsWaitWithBarrierExt;
  }
};

/// Releases launch kernels through different functions, which all do the same.
inline schema::Function work_of(const Item& item) {
  using schema::Function;
  if (item.code == nullptr) return item.function;
  return info(item.function).role == schema::Role::launch
             ? Function::urEnqueueKernelLaunch
             : Function::urCommandBufferAppendKernelLaunchExp;
}

struct Allocation {
  Range addresses;
  ItemId item = no_item;
  /// The N of "usm#N", or zero for a device global.
  std::uint64_t number = 0;
  CallId freed{};
  /// What the host and commands changed in it, if the host can see it.
  std::vector<Block> changes;
};

/// Holds about 100 bytes for each item and 32 for each argument, but no recorded memory.
class Outline {
 public:
  explicit Outline(trace::Reader& source);

  std::span<const Value> values_of(const Item& item) const {
    return std::span(values).subspan(item.values.begin, item.values.size());
  }
  /// The commands that it waits for, sorted.
  std::span<const ItemId> events_of(const Item& item) const {
    return std::span(events).subspan(item.events.begin, item.events.size());
  }
  Bytes bytes_of(const Value& value) const {
    return Bytes(bytes).subspan(value.number, value.size);
  }
  /// The latest allocation up to that item that an address points into or just past, or null.
  const Allocation* allocation_at(Address address, ItemId time) const;
  /// Whether it lies near an address or a handle that the trace names.
  bool is_near_known_address(Address address) const;
  /// As in "urr dump".
  std::string name_of_memory(ItemId object) const;

  trace::Reader& reader;
  std::vector<Item> items;
  std::vector<Value> values;
  std::vector<ItemId> events;
  std::vector<std::byte> bytes;
  std::map<ItemId, Allocation> allocations;
  /// The inputs, downloads and outputs of items.
  std::map<ItemId, std::vector<Block>> blocks;
  /// Whether more than one thread has items.
  bool has_threads = false;
  /// Why the trace ends early, or empty.
  std::string incompleteness;

 private:
  class Builder;

  Launches launches_;
  std::map<Address, std::vector<const Allocation*>> by_address_;
  std::set<std::uint64_t> known_zones_;
  std::map<ItemId, std::uint64_t> mem_numbers_;
};

inline std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  hash = (hash + word + 1) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

}  // namespace urr::analysis
