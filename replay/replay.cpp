#include "replay/replay.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "replay/device_choice.hpp"
#include "replay/executor.hpp"
#include "support/text.hpp"

namespace urr::replay {
namespace {

constexpr double default_timeout = 60;
/// A device may be far slower than the recording one, and compiling far slower than any step.
constexpr double slowdown_allowed = 50;
constexpr double compiling_timeout = 600;

[[noreturn]] void run_child(trace::Reader& reader, const Options& options, Board& board,
                            pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  // What kernels and drivers print must not mix with the results.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  execute(reader, options, board);
  std::fflush(nullptr);
  _exit(0);
}

double allowed_seconds(const Board& board, const Options& options) {
  const double usual = options.timeout > 0
                           ? options.timeout
                           : default_timeout + slowdown_allowed *
                                                   static_cast<double>(board.recorded_nanoseconds) /
                                                   1e9;
  return board.is_compiling ? std::max(usual, compiling_timeout) : usual;
}

void stop_with(Board& board, Verdict verdict, const std::string& what) {
  board.stop = verdict;
  board.stop_reason.call = board.issuing.call;
  board.stop_reason.text.set(what);
}

/// Runs the trace in a child, and notes on the board if that crashed or hung.
void supervise(trace::Reader& reader, const Options& options, Board& board) {
  std::fflush(nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw Error("cannot start a process: {}", last_error());
  if (child == 0) run_child(reader, options, board, parent);

  const Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  constexpr int tick_milliseconds = 20;
  std::uint64_t steps = 0;
  int status = 0;
  // Ticks are counted, not time, so that a suspended run is not taken for a hung one.
  for (int idle_ticks = 0; waitpid(child, &status, WNOHANG) != child; ++idle_ticks) {
    if (const std::uint64_t seen = board.steps; std::exchange(steps, seen) != seen) idle_ticks = 0;
    if (const double limit = allowed_seconds(board, options);
        idle_ticks * tick_milliseconds > limit * 1000) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
      return stop_with(board, Verdict::hung,
                       format("the backend made no progress for {:g} s; if it is only slow, raise "
                              "--timeout",
                              limit));
    }
    pollfd ended{handle.get(), POLLIN, 0};
    poll(&ended, 1, tick_milliseconds);
  }
  if (!board.has_ended) {
    stop_with(board, Verdict::crashed, format("the backend {}", describe_end(status)));
  }
}

/// The command being waited for, or else the call being issued.
Suspect last_activity(const SharedBoard& board) {
  return board.suspect(board->awaited.call != CallId::none ? board->awaited : board->issuing);
}

/// With several commands in flight a crash could be any one's, so they are run one at a time.
std::optional<Suspect> find_crash(trace::Reader& reader, Options options,
                                  const SharedBoard& first) {
  if (options.serial) return last_activity(first);
  options.serial = true;
  options.list_relocations = false;
  const SharedBoard second(reader.summary());
  supervise(reader, options, *second);
  if (second->stop == Verdict::crashed) return last_activity(second);
  first->add_caveat(CallId::none, "the crash did not recur with one command at a time");
  return std::nullopt;
}

Verdict judge(const Report& report, const Board& board, const Options& options) {
  if (report.differing_bytes != 0) return Verdict::diverged;
  if (report.stop) return *report.stop;
  const bool falls_short =
      board.has_unexplained_difference || (options.strict && !report.unchecked.empty());
  return report.checked_bytes == 0 || falls_short ? Verdict::unchecked : Verdict::match;
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array names = {"match",   "diverged", "unsupported", "unchecked",
                                "partial", "crashed",  "hung"};
  return names.at(static_cast<int>(verdict));
}

int exit_status(Verdict verdict) {
  switch (verdict) {
    case Verdict::match: return 0;
    case Verdict::diverged: return 1;
    case Verdict::crashed:
    case Verdict::hung: return 4;
    default: return 3;
  }
}

Report replay(trace::Reader& reader, const Options& options) {
  check_selectors(reader.summary(), options);
  const SharedBoard board(reader.summary());
  supervise(reader, options, *board);

  std::optional<Suspect> culprit;
  if (board->stop == Verdict::crashed && !board->has_ended) {
    culprit = find_crash(reader, options, board);
  } else if (board->stop == Verdict::crashed || board->stop == Verdict::hung) {
    culprit = last_activity(board);
  }
  Report report = board.report();
  if (culprit && culprit->call != CallId::none) {
    report.stop_reason.call = culprit->call;
    report.culprit = culprit;
  }
  if (!report.differences.empty()) {
    const Difference& first = report.differences.front();
    report.culprit = first.made_them ? std::optional(first.command) : std::nullopt;
  }
  report.verdict = judge(report, *board, options);
  return report;
}

}  // namespace urr::replay
