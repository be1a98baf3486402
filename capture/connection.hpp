// How a process finds the collector: it connects to a socket in the abstract namespace, and is
// handed a ring. The socket is closed then, as programs may close descriptors they don't know.
#pragma once

#include <sys/types.h>

#include <optional>

#include "support/system.hpp"

namespace urr::capture {

class Listener {
 public:
  struct Guest {
    Descriptor socket;
    pid_t pid;
  };

  Listener();
  const std::string& name() const { return name_; }
  const Descriptor& descriptor() const { return socket_; }
  /// Nothing if the connection came from another user.
  std::optional<Guest> accept() const;

 private:
  std::string name_;
  Descriptor socket_;
};

void send_ring(const Descriptor& socket, const Descriptor& ring);

/// Returns the ring's file, or no descriptor if the collector is gone or declines.
Descriptor request_ring(const std::string& listener_name);

}  // namespace urr::capture
