#pragma once

#include <fcntl.h>

namespace urr {

/// If the caller has closed a standard stream, the next file would get its descriptor, and with it
/// what is printed. This puts something there that fails as a closed one does, until an exec.
inline void reserve_standard_streams() {
  for (const int stream : {0, 1, 2}) {
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", (stream == 0 ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
  }
}

}  // namespace urr
