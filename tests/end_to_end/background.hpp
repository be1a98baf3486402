// A command that runs while a test acts on it.
#pragma once

#include <sys/types.h>

#include <functional>

#include "tests/end_to_end/harness.hpp"

namespace urr::tests {

/// The command has a session and a terminal of its own, and the test adopts whatever it leaves.
class Background {
 public:
  /// `prepare` runs in the new process, before the command.
  Background(const Sandbox& box, const Words& command, const Environment& environment = {},
             const std::function<void()>& prepare = {});
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  /// Kills what is left of the command's process group.
  ~Background();

  pid_t pid() const { return pid_; }
  void type(const std::string& keys) const;
  /// For the command itself, or for a process that it has left.
  Outcome wait() const { return wait_for(pid_); }
  Outcome wait_for(pid_t process) const;
  /// Whether any process is left in the command's group.
  bool has_processes() const;

 private:
  const Sandbox* box_;
  int terminal_;
  pid_t pid_;
};

/// Fails the test if the condition does not come to hold within minutes.
void wait_until(const std::function<bool()>& condition);

/// "urr record -o run.urr OPTIONS -- PROGRAM", without --force.
Words recording(const Words& program, const Words& options = {});
/// The names of the traces in the folder, sorted.
Words traces_in(const Sandbox& box);
Json info_of(const Sandbox& box, const std::string& trace);
/// The first child of a process.
pid_t child_of(pid_t parent);

}  // namespace urr::tests
