// While "urr record" writes a trace, it holds a lock on the file. The kernel drops that when the
// writer dies, so it tells a trace that is growing from one that was cut.
#pragma once

#include <fcntl.h>

#include <cerrno>
#include <filesystem>

#include "support/system.hpp"

namespace urr::trace {

/// False if another process holds the lock. A file system without locks gives true.
inline bool lock_for_writing(const Descriptor& file) {
  struct flock whole{.l_type = F_WRLCK};
  return fcntl(file.get(), F_OFD_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES);
}

inline bool is_being_written(const Descriptor& file) {
  struct flock whole{.l_type = F_RDLCK};
  return fcntl(file.get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

inline bool is_being_written(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         is_being_written(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
}

}  // namespace urr::trace
