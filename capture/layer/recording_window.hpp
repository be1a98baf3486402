// Records only the part of a run between --from and --to.
//
// Before that part the layer sends nothing, and keeps a ledger of what is alive. At its start it
// writes a snapshot, and at its end the results. Then it closes the journal.
#pragma once

#include <unordered_set>

#include "capture/launch_bound.hpp"
#include "capture/layer/gate.hpp"
#include "capture/layer/graph_capture.hpp"
#include "capture/layer/scribe.hpp"

namespace urr::capture {

struct Session;
class WindowPass;

class RecordingWindow final : public Journal::Filter {
 public:
  explicit RecordingWindow(Session& session);

  /// Tells the user of an end that the run did not come to.
  void report_at_exit();

 private:
  friend class WindowPass;

  enum class Phase : std::uint8_t { before, inside, after };

  struct End {
    LaunchBound bound;
    std::string text;
    /// The launches that it has counted, and whether each kernel's name fits.
    std::uint64_t seen = 0;
    std::unordered_map<std::string, bool> names;
  };

  /// What a launch, or a run of a graph, sets going.
  struct Launch {
    /// Null if there is none.
    const std::string* kernel = nullptr;
    bool may_wait_for_host = false;
    bool may_use_variables = false;
    bool fits_from = false;
    bool fits_to = false;
  };

  CallId send(Message message, Bytes body) override;
  bool withholds() const override;
  void withhold(Bytes payload) override;

  Launch examine(Function function, const Native& given);
  /// Opens the window if this launch is its first.
  void count_launch(WindowPass& pass, const Native& given);
  void open(std::uint32_t thread, const std::string& kernel);
  void close(std::uint32_t thread);
  /// Returns why the device cannot be had alone, or else nothing.
  std::string settle(std::chrono::milliseconds limit, bool marks_queues);
  void mark_end_of(Handle queue);
  void stand_in_for_events(std::uint32_t thread, const Native& given);
  /// Notes where a command may write variables. Returns why replay lacks their values, if so.
  std::string use_variables(Function function, const Native& given);

  Session* session_;
  std::atomic<Phase> phase_;
  Gate gate_;
  /// The calls of the whole run, and numbers for the commands that are not recorded.
  std::atomic<std::uint64_t> run_calls_ = 0;
  std::atomic<std::uint64_t> withheld_calls_ = 0;

  /// Held to count a launch, and by the first and the last until the window has opened or closed.
  /// It is taken before the gate is entered.
  std::recursive_mutex counting_;
  std::uint64_t launches_ = 0;
  std::uint64_t first_launch_ = 1;
  std::optional<End> from_;
  std::optional<End> to_;

  /// The session's lock guards these.
  Ledger ledger_;
  Scribe scribe_;
  /// Those that the trace knows.
  std::unordered_set<Handle> events_;
  /// Why no window can be replayed any more, if so.
  std::string obstacle_;

  /// Keeps the scribe's calls together. It is taken after the session's lock.
  std::recursive_mutex writing_;
  bool is_inserting_ = false;
  std::uint64_t placed_ = 0;
  std::uint64_t next_original_ = 1;
};

/// One call's way past the window, if there is one. It must be made before the Call.
class WindowPass {
 public:
  WindowPass(Session& session, std::uint32_t thread, GraphCapture::Form form, Frame& frame);
  WindowPass(const WindowPass&) = delete;
  WindowPass& operator=(const WindowPass&) = delete;
  ~WindowPass();

  /// Otherwise the call goes straight to the runtime.
  bool needs_hooks() const { return needs_hooks_; }
  /// After the hooks, and after the call has finished.
  void finish(const Call& call);

 private:
  friend class RecordingWindow;

  void before_window(const Native& given);

  RecordingWindow* window_;
  std::uint32_t thread_;
  Function function_;
  WindowPass* outer_ = nullptr;
  bool is_through_gate_ = false;
  bool needs_hooks_ = true;
  bool is_withheld_ = false;
  bool may_wait_for_host_ = false;
  bool may_use_variables_ = false;
  CallId original_{};
  Withheld withheld_;
  std::string obstacle_;
  /// Held by the window's last launch.
  std::unique_lock<std::recursive_mutex> closing_;
};

}  // namespace urr::capture
