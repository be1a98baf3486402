// How a process finds the collector: it connects to a socket in the abstract namespace, says who it
// is, and is handed a ring. The socket is closed then, as programs may close descriptors they don't
// know.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <string_view>
#include <vector>

#include "capture/rank.hpp"
#include "support/system.hpp"

namespace urr::capture {

/// A process that has connected.
struct Guest {
  Descriptor socket;
  pid_t pid = 0;
  Rank rank;
  /// If not empty, the process wants no ring. It is starting this program out of urr's reach.
  std::string escaping_program;
};

class Listener {
 public:
  Listener();
  const std::string& name() const { return name_; }
  /// What to wait on until take_guests() may have something.
  std::vector<pollfd> sources() const;
  /// Those of this user who have said who they are. It never waits.
  std::vector<Guest> take_guests();

 private:
  std::string name_;
  Descriptor socket_;
  std::vector<Guest> silent_;
};

/// Without a descriptor, this tells the guest to run unrecorded.
void send_ring(const Guest& guest, const Descriptor& ring);

/// Returns the ring's file, or no descriptor if the collector declines or, which the user is then
/// told, cannot be reached. The name may be null.
Descriptor request_ring(const char* listener_name);

/// Says that this process starts a program without urr's variables. Safe after vfork.
void report_escape(const char* listener_name, std::string_view program);

}  // namespace urr::capture
