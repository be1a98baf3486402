#include "capture/collector/recorder.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <list>
#include <thread>

#include "capture/collector/collector.hpp"
#include "capture/collector/program.hpp"
#include "capture/connection.hpp"
#include "support/text.hpp"

namespace urr::capture {
namespace {

using namespace std::chrono_literals;

/// The longest that a call stays unwritten, and so unreadable, while the program runs.
constexpr std::uint64_t flush_interval = 500'000'000;
constexpr int still_running = -2;
constexpr int unknown_status = -1;

/// An existing file is left as it is until a process has something to write.
Descriptor open_output(const std::string& path, bool overwrite, bool& created) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  created = static_cast<bool>(file);
  if (!file && errno == EEXIST) {
    if (!overwrite) throw Error("{} exists; choose another name with -o, or pass --force", path);
    file = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  }
  if (!file) throw Error("cannot write {}: {}", path, last_error());
  return file;
}

void make_empty_and_private(const Descriptor& file) {
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  if (ftruncate(file.get(), 0) != 0) throw Error("{}", last_error());
  fchmod(file.get(), 0600);
}

std::string closing_line(const std::string& path, const trace::Writer& writer) {
  const trace::Summary& summary = writer.summary();
  const fb::Problem* obstacle = summary.obstacle();
  const std::string state =
      obstacle != nullptr      ? format("not replayable from call {} on: {}", obstacle->call(),
                                        obstacle->reason()->str())
      : summary.end()->clean() ? "replayable"
                               : "replayable up to where the program was stopped";
  return format("recorded {} and {} in {} ({}); {}", counted(summary.calls(), "call"),
                counted(summary.launches(), "launch", "launches"), path, byte_count(writer.size()),
                state);
}

/// One process's trace, which a thread of its own collects.
class Recording {
 public:
  Recording(Listener::Guest guest, std::string path, Descriptor file, const Settings& settings)
      : pid_(guest.pid),
        path_(std::move(path)),
        process_(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0))),
        thread_(&Recording::collect, this, std::move(guest.socket), std::move(file), settings) {}

  pid_t pid() const { return pid_; }
  bool is_open() const { return wait_status_ == still_running; }
  bool process_has_ended() const {
    pollfd ended{process_.get(), POLLIN, 0};
    return process_ ? poll(&ended, 1, 0) > 0 : kill(pid_, 0) != 0;
  }
  void close(int wait_status) {
    int expected = still_running;
    wait_status_.compare_exchange_strong(expected, wait_status);
  }
  /// Waits for the file to be finished, says how it went, and returns whether it went well.
  bool report() {
    thread_.join();
    tell(message_);
    return succeeded_;
  }

 private:
  void collect(const Descriptor& socket, Descriptor file, const Settings& settings) try {
    make_empty_and_private(file);
    trace::Writer writer(std::move(file));
    RingReader ring(settings);
    Collector collector(ring, writer);
    send_ring(socket, ring.descriptor());
    for (std::uint64_t flushed = now(); is_open();) {
      if (!collector.drain()) ring.wait(10ms);
      if (now() - flushed < flush_interval) continue;
      writer.flush();
      flushed = now();
    }
    collector.finish(wait_status_);
    message_ = closing_line(path_, writer);
    succeeded_ = true;
  } catch (const std::exception& error) {
    message_ =
        format("cannot write all of {}: {}; what was written can be read", path_, error.what());
    tell(format("recording stopped, and the program goes on: {}", error.what()));
  }

  pid_t pid_;
  std::string path_;
  Descriptor process_;
  std::atomic<int> wait_status_ = still_running;
  std::string message_;
  bool succeeded_ = false;
  std::jthread thread_;
};

class Recorder {
 public:
  explicit Recorder(const RecordRequest& request)
      : request_(&request), first_file_(open_output(request.output, request.overwrite, created_)) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() {
    if (first_file_ && created_) unlink(request_->output.c_str());
    for (Recording& recording : recordings_) recording.close(unknown_status);
  }

  int run() {
    Program program(request_->command, listener_.name());
    while (serve(program)) {
    }
    for (Recording& recording : recordings_) failed_ = !recording.report() || failed_;

    const int status = *program.wait_status();
    if (recordings_.empty()) {
      tell(
          format("nothing was recorded: {} {} without a call to the UR loader; it must use "
                 "SYCL or UR from a supported oneAPI release, linked dynamically",
                 request_->command.front(), describe_end(status)));
    }
    if (recordings_.empty() || failed_) return recording_failed;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

 private:
  /// Handles one round of events. Returns whether any process is left.
  bool serve(Program& program) {
    pollfd sources[] = {{listener_.descriptor().get(), POLLIN, 0},
                        {program.signals().get(), POLLIN, 0}};
    poll(sources, 2, 50);
    if (sources[0].revents != 0) admit();
    const bool gives_up = program.handle_signals();
    bool any_open = false;
    for (Recording& recording : recordings_) {
      if (!recording.is_open()) continue;
      if (recording.pid() == program.pid()) {
        if (program.wait_status()) recording.close(*program.wait_status());
      } else if (gives_up || recording.process_has_ended()) {
        recording.close(unknown_status);
      }
      any_open = any_open || recording.is_open();
    }
    return any_open || !program.wait_status();
  }

  void admit() try {
    auto guest = listener_.accept();
    if (!guest) return;
    // The same process comes again after an exec.
    int visits = 0;
    for (Recording& recording : recordings_) {
      if (recording.pid() != guest->pid) continue;
      recording.close(unknown_status);
      ++visits;
    }
    std::string path = request_->output;
    Descriptor file = std::exchange(first_file_, {});
    if (!file) {
      if (path.ends_with(".urr")) path.resize(path.size() - 4);
      path += format(".{}{}.urr", guest->pid, visits > 1 ? format("-{}", visits) : "");
      bool created = false;
      file = open_output(path, request_->overwrite, created);
    }
    recordings_.emplace_back(std::move(*guest), path, std::move(file), request_->settings);
  } catch (const Error& error) {
    tell(format("a process goes unrecorded: {}", error.what()));
    failed_ = true;
  }

  const RecordRequest* request_;
  bool created_ = false;
  Descriptor first_file_;
  Listener listener_;
  std::list<Recording> recordings_;
  bool failed_ = false;
};

}  // namespace

int record(const RecordRequest& request) try {
  return Recorder(request).run();
} catch (const CannotStart& error) {
  tell(error.what());
  return error.exit_status;
} catch (const std::exception& error) {
  tell(error.what());
  return recording_failed;
}

}  // namespace urr::capture
