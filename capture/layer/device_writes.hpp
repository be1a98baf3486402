#pragma once

#include "capture/layer/memory.hpp"

namespace urr::capture {

struct Session;

/// A CPU device's "device" USM is plain memory, and oneMKL and oneDNN compute there from host code,
/// which UR does not see. Once such code may run, this keeps a copy of each allocation from the end
/// of the last command that used it, and records what has changed before the next one starts.
/// The caller holds the session's lock, also when it drops a Use.
class DeviceWrites {
 public:
  /// While one lives, changes to its allocations are taken for a command's.
  using Use = std::shared_ptr<void>;

  explicit DeviceWrites(Session& session);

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
  Use use(Access& access, std::uint64_t& changed) {
    return is_on_ ? record_and_use(access, changed) : nullptr;
  }
  void report(CallId command, std::uint64_t changed);

 private:
  struct Watched {
    AllocationPointer allocation;
    std::unique_ptr<Shadow> shadow;
    int users = 0;
  };

  void watch(Watched& entry);
  Use record_and_use(Access& access, std::uint64_t& changed);
  Use hold(std::vector<AllocationPointer> allocations);
  /// Brings the copy up to date, and returns the addresses that had changed.
  static Ranges catch_up(Watched& entry);

  Session* session_;
  bool is_on_;
  bool has_warned_ = false;
  std::unordered_map<Handle, bool> is_cpu_;
  std::unordered_map<const Allocation*, Watched> watched_;
};

/// Whether a new thread is one on which SYCL runs host tasks.
bool runs_host_tasks(void* (*start)(void*), void* argument);

}  // namespace urr::capture
