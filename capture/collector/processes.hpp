// What the kernel tells of other processes.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "support/system.hpp"

namespace urr::capture {

/// A process that need not be a child of this one.
class WatchedProcess {
 public:
  WatchedProcess() = default;
  explicit WatchedProcess(pid_t pid);

  /// Nothing while it runs. Then its status as from waitpid, or -1 if the kernel no longer tells.
  std::optional<int> wait_status() const;

 private:
  pid_t pid_ = 0;
  Descriptor handle_;
};

/// This process's children, with their names.
std::map<pid_t, std::string> running_children();

}  // namespace urr::capture
