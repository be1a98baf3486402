#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "capture/layer/journal.hpp"
#include "capture/layer/threads.hpp"
#include "runtime/side_queues.hpp"
#include "support/address_index.hpp"
#include "support/claims.hpp"
#include "support/shadow.hpp"

namespace urr::capture {

struct Allocation {
  Range range;
  runtime::Place place;
  bool is_live = true;
  /// Its address has been where a kernel could find it.
  bool has_escaped = false;
  /// Device USM that host code may write; see DeviceWrites.
  bool is_watched = false;
  /// The last kernel that was given it to write to.
  CallId last_writer{};
  /// The last copy or fill that used it.
  CallId last_use{};

  /// For host and shared USM: the contents that replay will have at this point of the trace.
  std::unique_ptr<Shadow> shadow;
  /// The host may not touch it while a command can, as on devices that migrate shared USM.
  bool is_exclusive = false;
  /// Unfinished commands that may write anywhere in it, or that use it at all if it is exclusive.
  int holders = 0;
  CallId last_holder{};
  /// The program ran on while a holder did, so either may have made a change.
  bool has_overlapped = false;
};
using AllocationPointer = std::shared_ptr<Allocation>;

/// What a command does to one allocation.
struct Touch {
  AllocationPointer allocation;
  /// The addresses that a copy or a fill reads or writes, and those that it writes.
  Ranges used;
  Ranges written;
  bool kernel_reads = false;
  bool kernel_writes = false;

  bool holds() const { return allocation->shadow && (kernel_writes || allocation->is_exclusive); }
};

/// All memory that a command reaches.
struct Access {
  std::map<Address, Touch> touches;
  /// Every allocation that a copy or a fill uses, whether the layer follows its contents or not.
  std::vector<AllocationPointer> used;
  /// Every allocation that a kernel is given to write to, likewise.
  std::vector<AllocationPointer> written;
  /// Ordinary host memory, which copies use.
  Ranges host_reads;
  Ranges host_writes;
  /// Set for a map whose contents are undefined.
  bool host_writes_are_undefined = false;
  /// Only for --outputs all.
  std::vector<Handle> written_mems;

  /// What a kernel may do with pointers that it finds in memory.
  bool follows_pointers = false;
  bool follows_unaligned = false;
  bool writes_where_it_follows = false;
  /// A kernel may be waiting for the host to write to memory.
  bool may_wait_for_host = false;
  /// Why the command cannot be replayed, if so.
  std::string obstacle;

  bool touches_host_visible() const;
  bool kernel_touches_host_visible() const;
};

/// Follows the contents of host memory, and writes the notes that let replay rebuild and check
/// them. The caller holds the session's lock.
class Memory {
 public:
  Memory(Journal& journal, bool follows_device_memory)
      : journal_(&journal), follows_device_memory_(follows_device_memory) {}

  void add(const AllocationPointer& allocation);
  /// From now on, commands' accesses list this device USM too.
  void follow(const AllocationPointer& allocation);
  void remove(Allocation& allocation);
  /// The allocation, live or freed, that an address points into or just past. Null if none.
  const AllocationPointer& find(Address address);
  Claims& claims() { return claims_; }

  /// Adds one side of a copy or a fill.
  void add_operand(Access& access, const Ranges& ranges, bool is_written);
  /// Adds an allocation that a kernel is given.
  void add_argument(Access& access, const AllocationPointer& allocation, bool may_write);
  /// Adds every allocation that these bytes point to, at any alignment.
  void add_value(Access& access, Bytes value, bool may_write);
  /// Adds a buffer or an image that the command may write.
  void add_mem(Access& access, Handle mem) const {
    if (follows_device_memory_) access.written_mems.push_back(mem);
  }
  /// Adds all that its kernels can find by following pointers.
  void add_reachable(Access& access);
  void mark_escapes(Bytes bytes);

  /// Records what the host has changed in the USM that a command uses.
  void record_host_writes(const Access& access);
  /// The same, for a command about to start. Pointers among the changes extend its reach.
  void prepare(Access& access);
  /// Records ordinary memory that a thread's next call reads.
  void record_input(std::uint32_t thread, const Ranges& ranges);

  void command_started(const Access& access, CallId command);
  /// From now on the program runs beside the command.
  static void command_overlaps(const Access& access);
  /// Records a command's results. `window` is the one that it ran in, if it is still open.
  void command_finished(const Access& access, CallId command, const Window* window);

 private:
  bool is_followed(const Allocation& allocation) const {
    return allocation.shadow || allocation.is_watched || follows_device_memory_;
  }
  void escape(const AllocationPointer& allocation);
  void add_reached(Access& access, const AllocationPointer& allocation, bool may_write);
  void record_host_writes(Allocation& allocation, const Ranges& within);
  /// Brings the shadow up to date, and returns the addresses that changed.
  Ranges take_changes(Allocation& allocation, const Ranges& examined);
  void record_change(Allocation& allocation, const Ranges& examined, const Ranges& changed,
                     fb::Writer writer, CallId command);
  void record_results(const Touch& touch, CallId command, const Window* window);

  Journal* journal_;
  bool follows_device_memory_;
  /// Freed allocations stay until their addresses are reused: a pointer to one may still lie in
  /// memory, and then be right for the next without changing.
  AddressIndex<AllocationPointer> index_;
  const AllocationPointer none_;
  std::size_t freed_ = 0;
  /// The live allocations that matter to kernels' reach, by whether they have escaped.
  std::map<Address, AllocationPointer> escaped_;
  std::map<Address, AllocationPointer> confined_;
  std::vector<AllocationPointer> newly_escaped_;
  Claims claims_;
};

}  // namespace urr::capture
