#include "capture/collector/program.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "capture/collector/processes.hpp"
#include "capture/protocol.hpp"

namespace urr::capture {
namespace {

/// The dynamic linker splits LD_PRELOAD at spaces and colons, so such a path is given as one of
/// this process's descriptors.
std::string preloadable_layer() {
  std::string path = installed_file("lib/urr/liburr_layer.so");
  if (access(path.c_str(), R_OK) != 0) {
    throw Error("cannot read the recording layer {}: {}; build or install urr again", path,
                last_error());
  }
  if (path.find_first_of(" :") == std::string::npos) return path;
  return format("/proc/{}/fd/{}", getpid(), open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

/// A sanitizer's runtime insists on being first. Other libraries go beneath the layer.
std::string preload_list() {
  const char* existing = std::getenv("LD_PRELOAD");
  const std::string_view others = existing != nullptr ? existing : "";
  if (others.empty()) return preloadable_layer();
  return others.find("san.so") != std::string_view::npos
             ? format("{}:{}", others, preloadable_layer())
             : format("{}:{}", preloadable_layer(), others);
}

}  // namespace

CannotStart::CannotStart(const std::string& program, int error_number)
    : Error("cannot run {}: {}", program, strerrordesc_np(error_number)),
      exit_status(error_number == ENOENT ? 127 : 126) {}

Program::Program(const std::vector<std::string>& command, const std::string& listener_name) {
  const std::string preload = preload_list();
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  sigset_t held;
  sigset_t original;
  sigemptyset(&held);
  for (const int number :
       {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ}) {
    sigaddset(&held, number);
  }
  sigprocmask(SIG_BLOCK, &held, &original);
  const auto child_action = signal(SIGCHLD, SIG_DFL);
  signals_ = Descriptor(signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK));
  inherited_ = running_children();
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  int ends[2];
  if (!signals_ || pipe2(ends, O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", last_error());
  const Descriptor failure_reader(ends[0]);
  {
    const Descriptor failure_writer(ends[1]);
    pid_ = fork();
    if (pid_ < 0) throw Error("cannot start a process: {}", last_error());
    if (pid_ == 0) {
      setenv("LD_PRELOAD", preload.c_str(), 1);
      setenv(collector_variable, listener_name.c_str(), 1);
      signal(SIGCHLD, child_action);
      sigprocmask(SIG_SETMASK, &original, nullptr);
      execvp(arguments[0], arguments.data());
      const int error_number = errno;
      write_all(failure_writer.get(), std::as_bytes(std::span(&error_number, 1)));
      _exit(recording_failed);
    }
  }
  int error_number = 0;
  if (read(failure_reader.get(), &error_number, sizeof error_number) > 0) {
    waitpid(pid_, nullptr, 0);
    throw CannotStart(command.front(), error_number);
  }
  // Each rank on this machine takes a few descriptors. The program keeps its own limit.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

bool Program::handle_signals() {
  bool asked_to_stop = false;
  signalfd_siginfo signal{};
  while (read(signals_.get(), &signal, sizeof signal) == sizeof signal) {
    const int number = static_cast<int>(signal.ssi_signo);
    if (number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ) continue;
    asked_to_stop = wait_status_.has_value();
    // The terminal sends its signals to the program too; one from kill() reached urr alone.
    // So did a hang-up, which goes to the session's leader.
    const bool is_hang_up = number == SIGHUP && getsid(0) == getpid();
    if (!wait_status_ && (signal.ssi_code != SI_KERNEL || is_hang_up)) kill(pid_, number);
  }
  just_ended_.clear();
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    just_ended_[child] = status;
    if (child == pid_ && !wait_status_) wait_status_ = status;
  }
  return asked_to_stop;
}

std::map<pid_t, std::string> Program::orphans() const {
  std::map<pid_t, std::string> children = running_children();
  std::erase_if(children, [&](const auto& child) { return inherited_.contains(child.first); });
  return children;
}

}  // namespace urr::capture
