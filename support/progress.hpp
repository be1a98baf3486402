#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace urr {

/// Shows how far long work has come, in the status line of a terminal, for as long as it lives. It
/// is quiet in a pipe. Only the thread that made it draws, so a forked backend does not.
class Progress {
 public:
  /// For work that goes over traces, once or several times. The activity is such as "checking".
  explicit Progress(std::string activity);
  /// For work that counts its own steps. With `as_lines` it prints "urr: progress DONE/TOTAL"
  /// lines instead, wherever stderr goes.
  Progress(std::string activity, std::uint64_t total, bool as_lines);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(std::uint64_t done);

  /// Code that goes over a trace says here how far it is; a step back begins another pass. This
  /// does nothing unless the thread's newest Progress is of the first kind.
  static void of_pass(std::uint64_t done, std::uint64_t total);
  /// The same, for a step whose length is unknown: "translating the program of call 12".
  static void of_step(const std::string& text);

 private:
  static Progress* follower_of_passes();
  bool is_due();

  std::string activity_;
  std::uint64_t total_ = 0;
  bool as_lines_ = false;
  Progress* outer_;
  pid_t process_;
  std::uint64_t next_ = 0;
  unsigned pass_ = 1;
  double share_ = 0;
};

}  // namespace urr
