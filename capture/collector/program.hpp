#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/error.hpp"
#include "support/system.hpp"

namespace urr::capture {

class CannotStart : public Error {
 public:
  CannotStart(const std::string& program, int error_number);
  /// As a shell's: 127 if it was not found, else 126.
  int exit_status;
};

/// The recorded program. While this object lives, signals that would end urr are held back or
/// passed on to the program, so that the trace is always finished.
class Program {
 public:
  /// Starts it with the layer preloaded. Must precede the start of any thread.
  Program(const std::vector<std::string>& command, const std::string& listener_name);

  pid_t pid() const { return pid_; }
  /// Readable when there is something for handle_signals() to do.
  const Descriptor& signals() const { return signals_; }
  /// Returns true if the user asks to stop although the program has already ended.
  bool handle_signals();
  /// Set once the program has ended.
  std::optional<int> wait_status() const { return wait_status_; }
  /// The wait statuses of the processes that the last handle_signals() found ended: the program,
  /// and those that it left behind, which urr adopts.
  const std::map<pid_t, int>& just_ended() const { return just_ended_; }
  /// The names of the adopted processes that still run.
  std::map<pid_t, std::string> orphans() const;

 private:
  Descriptor signals_;
  pid_t pid_ = 0;
  std::optional<int> wait_status_;
  std::map<pid_t, int> just_ended_;
  /// Children that a shell had started before it became urr, as it does for "2> >(tee log)".
  std::map<pid_t, std::string> inherited_;
};

}  // namespace urr::capture
