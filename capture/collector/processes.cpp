#include "capture/collector/processes.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "support/format.hpp"

namespace urr::capture {
namespace {

// PIDFD_GET_INFO, from Linux 6.15, which the headers of the oldest supported systems lack.
struct ProcessInfo {
  std::uint64_t mask;
  std::array<std::uint32_t, 13> unused;
  std::int32_t wait_status;
};
constexpr unsigned long get_info = _IOWR(0xFF, 11, ProcessInfo);
constexpr std::uint64_t info_of_exit = 1U << 3;

struct Stat {
  std::string name;
  bool is_zombie;
  pid_t parent;
  /// Of a zombie.
  int wait_status;
};

std::optional<Stat> stat_of(pid_t pid) {
  constexpr std::size_t status_field = 49;
  std::string line;
  std::getline(std::ifstream(format("/proc/{}/stat", pid)), line, '\0');
  const std::size_t name_begin = line.find('(') + 1;
  const std::size_t name_end = line.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  std::istringstream rest(line.substr(name_end + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});
  if (fields.size() <= status_field) return std::nullopt;
  return Stat{line.substr(name_begin, name_end - name_begin), fields[0] == "Z",
              std::stoi(fields[1]), std::stoi(fields[status_field])};
}

}  // namespace

WatchedProcess::WatchedProcess(pid_t pid)
    : pid_(pid), handle_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))) {}

std::optional<int> WatchedProcess::wait_status() const {
  pollfd ended{handle_.get(), POLLIN, 0};
  if (handle_ ? poll(&ended, 1, 0) <= 0 : kill(pid_, 0) == 0 || errno != ESRCH) return std::nullopt;
  // The first works until the process's parent has waited for it, and the second from then on.
  // A status that this process may not see reads as zero in /proc.
  if (const auto stat = stat_of(pid_); stat && stat->is_zombie && stat->wait_status != 0) {
    return stat->wait_status;
  }
  ProcessInfo info{.mask = info_of_exit};
  const bool is_known =
      ioctl(handle_.get(), get_info, &info) == 0 && (info.mask & info_of_exit) != 0;
  return is_known ? info.wait_status : -1;
}

std::map<pid_t, std::string> running_children() {
  std::map<pid_t, std::string> children;
  // Nearly always there is none, which takes one call to learn.
  if (siginfo_t any{}; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0) return children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    const auto stat = pid > 0 ? stat_of(pid) : std::nullopt;
    if (stat && stat->parent == getpid()) children[pid] = stat->name;
  }
  return children;
}

}  // namespace urr::capture
