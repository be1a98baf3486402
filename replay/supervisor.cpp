#include "replay/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "replay/backlog.hpp"
#include "replay/executor.hpp"
#include "support/text.hpp"

namespace urr::replay {
namespace {

constexpr double default_timeout = 60;
/// A device may be far slower than the recording one, and compiling far slower than any step.
constexpr double slowdown_allowed = 50;
constexpr double compiling_timeout = 600;
constexpr int tick_milliseconds = 20;

/// A process that replays. It is killed if it outlives this.
class Child {
 public:
  /// It takes its ends of the pipe, and closes `unused`.
  Child(trace::Reader& reader, const Options& options, Board& board, Peers peers, int unused = -1)
      : reader_(&reader), options_(&options), board_(&board) {
    std::fflush(nullptr);
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t parent = getpid();
    process_ = fork();
    if (process_ < 0) throw Error("cannot start a process: {}", last_error());
    if (process_ != 0) {
      handle_ = Descriptor(static_cast<int>(syscall(SYS_pidfd_open, process_, 0)));
      return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    close(unused);
    // What kernels and drivers print must not mix with the results.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    const auto memory = execute(reader, options, board, std::move(peers));
    std::fflush(nullptr);
    _exit(0);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { end(); }

  /// Looks at it once a tick, and returns whether it still runs. Ticks are counted, not time, so
  /// that a suspended run is not taken for a hung one.
  bool watch() {
    if (process_ == 0) return false;
    if (int status = 0; waitpid(process_, &status, WNOHANG) == process_) {
      process_ = 0;
      if (!board_->has_ended)
        stop(Verdict::crashed, format("the backend {}", describe_end(status)));
      return false;
    }
    const std::uint64_t steps = board_->steps;
    const bool has_moved = std::exchange(steps_, steps) != steps || board_->waits_for_peer;
    idle_ticks_ = has_moved ? 0 : idle_ticks_ + 1;
    if (has_moved) backlog_.reset();
    if (!backlog_ && idle_ticks_ * tick_milliseconds > allowed_seconds() * 1000) {
      backlog_ = options_->timeout > 0 ? 0 : find_backlog();
      // The backend may have moved on while the trace was read.
      return true;
    }
    const double limit = allowed_seconds();
    if (idle_ticks_ * tick_milliseconds <= limit * 1000) return true;
    end();
    stop(Verdict::hung,
         format("the backend made no progress for {:g} s; if it is only slow, raise --timeout",
                limit));
    return false;
  }

  void wait_a_tick() const {
    pollfd ended{handle_.get(), POLLIN, 0};
    poll(&ended, 1, tick_milliseconds);
  }

 private:
  /// Where the program did not wait, replay has yet to come to the times of the commands in flight.
  /// A wait for one of them follows those for the earlier ones, but any other step may be behind
  /// all.
  double find_backlog() const {
    const CallId reached = board_->issuing.call;
    const CallId awaited = board_->awaited.call;
    return awaited != CallId::none && !board_->waits_for_queues
               ? backlog_seconds(*reader_, reached, awaited, awaited)
               : backlog_seconds(*reader_, reached, CallId::none, reached);
  }

  double allowed_seconds() const {
    const double recorded =
        std::max(static_cast<double>(board_->recorded_nanoseconds) / 1e9, backlog_.value_or(0));
    const double usual =
        options_->timeout > 0 ? options_->timeout : default_timeout + slowdown_allowed * recorded;
    return board_->is_compiling ? std::max(usual, compiling_timeout) : usual;
  }

  void stop(Verdict verdict, const std::string& what) {
    board_->stop.reset();
    board_->stop_at(board_->issuing.call, verdict, what);
  }

  void end() {
    if (process_ == 0) return;
    kill(process_, SIGKILL);
    waitpid(std::exchange(process_, 0), nullptr, 0);
  }

  trace::Reader* reader_;
  const Options* options_;
  Board* board_;
  pid_t process_ = 0;
  Descriptor handle_;
  std::uint64_t steps_ = 0;
  double idle_ticks_ = 0;
  /// In recorded seconds, once this step has used up its own allowance.
  std::optional<double> backlog_;
};

void run_to_end(Child& child, const Options& options, const Board& board, Child* reference) {
  while (child.watch()) {
    if (reference != nullptr) reference->watch();
    if (options.on_progress) options.on_progress(board.issuing.call);
    child.wait_a_tick();
  }
}

void supervise_pair(trace::Reader& reader, const Options& options, Board& board) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", last_error());
  Descriptor from(ends[0]);
  Descriptor to(ends[1]);
  fcntl(to.get(), F_SETPIPE_SZ, 1 << 20);
  const Options theirs{.devices = options.against,
                       .adapter = options.against_adapter,
                       .timeout = options.timeout,
                       .timing = false,
                       .fill = options.fill,
                       .tolerance = options.tolerance,
                       .types = options.types};
  const SharedBoard other(reader.summary(), theirs);
  Child reference(reader, theirs, *other, {.follower = std::move(to)}, from.get());
  Child child(reader, options, board, {.reference = std::move(from)});
  run_to_end(child, options, board, &reference);

  if (board.lost_reference || !board.stop) {
    while (reference.watch()) reference.wait_a_tick();
  }
  board.reference.set(other->device.str());
  if (other->differing_bytes != 0 && board.differing_bytes == 0) {
    board.both_differ = true;
    board.differing_bytes = other->differing_bytes;
    for (const Board::Mismatch& found : other->mismatches.all()) board.mismatches.add(found);
    board.add_caveat(CallId::none,
                     "both devices agree with each other, but not with the recording");
  }
  if (board.lost_reference && other->stop) {
    board.stop_reason.call = other->stop_reason.call;
    board.stop_reason.text.set(
        format("on the reference device: {}", other->stop_reason.text.str()));
  }
}

}  // namespace

void supervise(trace::Reader& reader, const Options& options, Board& board) {
  if (!options.against.empty()) return supervise_pair(reader, options, board);
  Child child(reader, options, board, {});
  run_to_end(child, options, board, nullptr);
}

}  // namespace urr::replay
