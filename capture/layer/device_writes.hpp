#pragma once

#include "capture/layer/memory.hpp"

namespace urr::capture {

struct Session;

/// While one lives, changes to its allocations are taken for a command's.
struct Hold {
  std::vector<AllocationPointer> allocations;
  /// For a kernel that the layer waited for: its call, and whether no other thread ran meanwhile.
  CallId kernel{};
  bool ran_alone = false;
};

/// A CPU device's "device" USM is plain memory, and oneMKL and oneDNN compute there from host code,
/// which UR does not see. Once such code may run, this keeps a copy of each allocation from the end
/// of the last command that wrote it, and records what has changed before the next one starts.
/// The caller holds the session's lock, also when it drops a Hold.
class DeviceWrites {
 public:
  explicit DeviceWrites(Session& session) : session_(&session) {}

  /// For device USM, on any kind of device.
  void add(const AllocationPointer& allocation);
  void forget(const Allocation& allocation) { watched_.erase(&allocation); }
  /// Host code may run from now on.
  void begin();
  /// Takes the copies, if it may. A window does so at its start.
  void watch_all();
  /// The allocation as replay has it now, without what host code has written since. Null if
  /// there is no copy, or a command is using it.
  const std::byte* copy_of(const Allocation& allocation) const;

  /// Before a command. Adds the number of bytes that host code had changed.
  std::shared_ptr<Hold> prepare(Access& access, std::uint64_t& changed) {
    return is_on_ ? record_and_hold(access, changed) : nullptr;
  }
  /// Host code reads what kernels write, and no download shows that. So where it is known to be at
  /// work, commands take turns, and a kernel is waited for and its changes are recorded.
  bool takes_turns(const Access& access) const {
    return has_host_code_ && std::ranges::any_of(access.touches, [](const auto& item) {
             return item.second.allocation->is_watched;
           });
  }
  void report(CallId command, std::uint64_t changed);

 private:
  struct Watched {
    AllocationPointer allocation;
    std::unique_ptr<Shadow> shadow;
    int users = 0;
  };

  void watch(Watched& entry);
  std::shared_ptr<Hold> record_and_hold(Access& access, std::uint64_t& changed);
  std::shared_ptr<Hold> hold(std::vector<AllocationPointer> allocations);
  void release(const Hold& hold);
  /// As a kernel's output, or else as contents for replay to write.
  void store(const Watched& entry, const Ranges& changed, std::optional<CallId> kernel);
  /// Brings the copy up to date, and returns the addresses that had changed.
  static Ranges catch_up(Watched& entry);

  Session* session_;
  bool is_on_ = false;
  bool has_host_code_ = false;
  bool has_warned_ = false;
  std::uint64_t library_loads_ = 0;
  std::unordered_map<const Allocation*, Watched> watched_;
};

/// Whether a new thread is one on which SYCL runs host tasks.
bool runs_host_tasks(void* (*start)(void*), void* argument);

}  // namespace urr::capture
