#include "capture/collector/recorder.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <list>

#include "capture/collector/program.hpp"
#include "capture/collector/recording.hpp"
#include "support/terminal.hpp"
#include "support/text.hpp"

namespace urr::capture {
namespace {

/// "a, b and 3 more".
std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t most = 3;
  std::string text;
  for (std::size_t index = 0; index < std::min(names.size(), most); ++index) {
    text += (index == 0 ? "" : index + 1 == names.size() ? " and " : ", ") + names[index];
  }
  return names.size() > most ? format("{} and {} more", text, names.size() - most) : text;
}

class Recorder {
 public:
  explicit Recorder(const RecordRequest& request)
      : request_(&request),
        files_(request, own_rank_),
        program_(request.command, listener_.name()) {}

  int run() {
    while (serve()) {
    }
    return report();
  }

 private:
  /// Handles one round of events. Returns whether there is more to wait for.
  bool serve() {
    const bool is_finishing = std::ranges::any_of(recordings_, &Recording::is_closed);
    std::vector<pollfd> sources = listener_.sources();
    sources.push_back({program_.signals().get(), POLLIN, 0});
    poll(sources.data(), sources.size(), is_finishing ? 1 : 50);
    // In this order, whatever the program said before it ended is heard.
    is_interrupted_ = program_.handle_signals() || is_interrupted_;
    admit_guests();
    close_ended();
    show_finishing();
    take_reports();
    if (!recordings_.empty() || !program_.wait_status()) {
      last_busy_ = now();
      return true;
    }
    // A daemon may be yet to call UR. But it may be anything, and never end.
    if (WIFSIGNALED(*program_.wait_status())) return false;
    orphans_ = program_.orphans();
    return !orphans_.empty() && !is_interrupted_ &&
           now() - last_busy_ < request_->linger_nanoseconds;
  }

  void close_ended() {
    for (Recording& recording : recordings_) {
      if (recording.is_closed()) continue;
      const auto child = program_.just_ended().find(recording.pid());
      if (child != program_.just_ended().end()) {
        recording.close({child->second});
      } else if (recording.pid() == program_.pid()) {
        if (program_.wait_status()) recording.close({*program_.wait_status()});
      } else if (const auto status = recording.process().wait_status()) {
        recording.close({*status});
      } else if (is_interrupted_) {
        recording.close({.stopped = "\"urr record\" was interrupted"});
      }
    }
  }

  /// Not while a recorded process may still write to the terminal.
  void show_finishing() {
    if (!program_.wait_status() || recordings_.size() == shown_as_finishing_ ||
        recordings_.empty() || !std::ranges::all_of(recordings_, &Recording::is_closed)) {
      return;
    }
    shown_as_finishing_ = recordings_.size();
    show_status(format("finishing {}", counted(recordings_.size(), "trace")));
  }

  void take_reports() {
    recordings_.remove_if([&](const Recording& recording) {
      if (!recording.is_over()) return false;
      reports_.push_back(recording.report());
      return true;
    });
  }

  void admit_guests() {
    for (Guest& guest : listener_.take_guests()) {
      if (const std::string& name = guest.escaping_program; !name.empty()) {
        if (std::ranges::count(escaped_, name) == 0) escaped_.push_back(name);
      } else if (!request_->ranks.has(guest.rank.or_zero())) {
        if (guest.rank.number != own_rank_.number) has_declined_another_ = true;
        has_declined_ = true;
        send_ring(guest, {});
      } else {
        admit(guest);
      }
    }
  }

  void admit(Guest& guest) try {
    // The same process comes again after an exec.
    for (Recording& recording : recordings_) {
      if (recording.pid() == guest.pid) recording.close({});
    }
    TraceFile file = files_.create(guest.pid, guest.rank);
    recordings_.emplace_back(std::move(guest), std::move(file), *request_);
  } catch (const std::exception& error) {
    reports_.push_back({format("process {} was not recorded: {}", guest.pid, error.what())});
    tell(format("process {} goes on unrecorded: {}", guest.pid, error.what()));
    send_ring(guest, {});
  }

  /// Whether this "urr record" stands for one rank of a job, and --ranks has chosen others.
  bool is_left_out() const {
    const RankChoice& chosen = request_->ranks;
    return own_rank_.is_one_of_several() && !chosen.has(own_rank_.number) &&
           !has_declined_another_ && (own_rank_.count == 0 || chosen.lowest() < own_rank_.count);
  }

  std::string why_nothing_was_recorded() const {
    if (has_declined_) {
      return format("no process that called UR had a rank in --ranks {}", request_->ranks.text());
    }
    const bool has_hint = !escaped_.empty() || !orphans_.empty();
    return format("{} {} without a call to the UR loader{}", request_->command.front(),
                  describe_end(*program_.wait_status()),
                  has_hint || WIFSIGNALED(*program_.wait_status())
                      ? " that urr could see"
                      : "; it must use SYCL or UR from a supported oneAPI release, linked "
                        "dynamically, on this machine");
  }

  void tell_what_got_away() const {
    if (!escaped_.empty()) {
      tell(
          format("any UR calls of {} went unrecorded: the environment that it was started with had "
                 "been cleared of urr's LD_PRELOAD or {}; keep both, or put \"urr record\" inside "
                 "the wrapper",
                 some_of(escaped_), collector_variable));
    }
    std::vector<std::string> names;
    names.reserve(orphans_.size());
    for (const auto& [pid, name] : orphans_) names.push_back(format("{} ({})", name, pid));
    if (names.empty()) return;
    tell(format("the program left {} running, unrecorded from now on; --linger waits longer",
                some_of(names)));
  }

  int report() const {
    const int status = *program_.wait_status();
    const int passed = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (reports_.empty() && is_left_out()) return passed;
    if (reports_.empty()) tell("nothing was recorded: " + why_nothing_was_recorded());
    tell_what_got_away();
    for (const Recording::Report& report : reports_) tell(report.message);
    const bool succeeded = std::ranges::any_of(reports_, &Recording::Report::has_trace) &&
                           std::ranges::all_of(reports_, &Recording::Report::succeeded);
    return succeeded ? passed : recording_failed;
  }

  const RecordRequest* request_;
  Rank own_rank_ = own_rank();
  TraceFiles files_;
  Listener listener_;
  Program program_;
  std::list<Recording> recordings_;
  std::vector<Recording::Report> reports_;
  /// The programs that were started out of urr's reach, and the processes that outlive it.
  std::vector<std::string> escaped_;
  std::map<pid_t, std::string> orphans_;
  std::uint64_t last_busy_ = now();
  bool is_interrupted_ = false;
  std::size_t shown_as_finishing_ = 0;
  /// --ranks has left out a process, and one of a rank that is not urr's own.
  bool has_declined_ = false;
  bool has_declined_another_ = false;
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
