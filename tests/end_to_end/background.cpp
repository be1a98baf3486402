#include "tests/end_to_end/background.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

namespace urr::tests {

Background::Background(const Sandbox& box, const Words& command, const Environment& environment,
                       const std::function<void()>& prepare)
    : box_(&box), terminal_(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) {
  if (terminal_ < 0 || unlockpt(terminal_) != 0) SKIP("this machine has no pseudo-terminals");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  pid_ = fork();
  REQUIRE(pid_ >= 0);
  if (pid_ != 0) return;

  // The end of a session's leader would hang up on the others, which no user's shell does.
  std::signal(SIGHUP, SIG_IGN);
  std::signal(SIGINT, SIG_DFL);
  if (setsid() < 0 || chdir(box.path("").c_str()) != 0) _exit(99);
  dup2(open(ptsname(terminal_), O_RDWR | O_CLOEXEC), STDIN_FILENO);
  dup2(open(".background.out", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDOUT_FILENO);
  dup2(open(".background.err", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDERR_FILENO);
  if (prepare) prepare();
  become(command, environment);
}

Background::~Background() {
  kill(-pid_, SIGKILL);
  while (waitpid(-pid_, nullptr, 0) > 0) {
  }
  close(terminal_);
}

void Background::type(const std::string& keys) const {
  REQUIRE(write(terminal_, keys.data(), keys.size()) == static_cast<ssize_t>(keys.size()));
}

Outcome Background::wait_for(pid_t process) const {
  int status = 0;
  wait_until([&] { return waitpid(process, &status, WNOHANG) == process; });
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_file(box_->path(".background.out")), read_file(box_->path(".background.err"))};
}

bool Background::has_processes() const {
  return kill(-pid_, 0) == 0;
}

void wait_until(const std::function<bool()>& condition) {
  using namespace std::chrono;
  const auto deadline = steady_clock::now() + 3min;
  for (auto pause = 1ms; !condition(); pause = std::min(2 * pause, 50ms)) {
    if (steady_clock::now() > deadline) FAIL("what the test waited for did not happen");
    std::this_thread::sleep_for(pause);
  }
}

Words recording(const Words& program, const Words& options) {
  const bool has_name = std::ranges::count(options, "-o") != 0;
  return Words{built("bin/urr"), "record"} + (has_name ? Words() : Words{"-o", "run.urr"}) +
         options + Words{"--"} + program;
}

Words traces_in(const Sandbox& box) {
  Words names;
  for (const auto& entry : std::filesystem::directory_iterator(box.path(""))) {
    if (entry.path().extension() == ".urr") names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

Json info_of(const Sandbox& box, const std::string& trace) {
  const Outcome outcome = box.urr({"info", trace, "--json"});
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome.json();
}

pid_t child_of(pid_t parent) {
  const std::string line = "\nPPid:\t" + std::to_string(parent) + "\n";
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (pid > 0 && read_file(entry.path() / "status").find(line) != std::string::npos) return pid;
  }
  FAIL("process " << parent << " has no child");
  return 0;
}

}  // namespace urr::tests
