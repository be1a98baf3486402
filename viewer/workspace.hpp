// The open traces and what is selected in them. Widgets know this, and not each other.
#pragma once

#include <QObject>
#include <QStringList>
#include <thread>

#include "analysis/timeline/reports.hpp"
#include "viewer/theme.hpp"

namespace urr::viewer {

template <typename... Arguments>
class Signal {
 public:
  void connect(std::function<void(Arguments...)> slot) { slots_.push_back(std::move(slot)); }
  void operator()(Arguments... arguments) const {
    for (const auto& slot : slots_) slot(arguments...);
  }

 private:
  std::vector<std::function<void(Arguments...)>> slots_;
};

class Workspace;

/// Work on another thread, one piece at a time. What it returns then runs on the UI thread, unless
/// the job was cancelled or started again. What it throws goes to Workspace::failed.
class Job : public QObject {
 public:
  using Result = std::function<void()>;

  explicit Job(Workspace& workspace) : workspace_(&workspace) {}
  ~Job() override { cancel(); }

  void start(std::function<Result(const std::stop_token&)> work);
  void cancel();
  bool is_running() const { return thread_.joinable(); }

 private:
  Workspace* workspace_;
  std::uint64_t round_ = 0;
  std::jthread thread_;
};

/// Some of a schedule's commands, in the same lanes and rows. It is empty if there are none.
using Overlay = std::vector<timeline::Lane>;

/// The commands of the recording or of a replay.
struct Run {
  std::shared_ptr<const timeline::Schedule> schedule;
  Overlay wrong;
  Overlay doubtful;
  Overlay highlighted;
};

/// The three spans that a call may have.
enum class Place : std::uint8_t { thread, queue, replay };

struct Document {
  Document(QString file, const std::shared_ptr<const timeline::Timeline>& loaded);

  /// The gravest first.
  std::vector<const timeline::Finding*> findings_at(CallId call) const;
  /// On the common clock, with the replay.
  Interval extent() const;
  Time offset_of(Place place) const { return offset + (place == Place::replay ? replay_shift : 0); }
  /// Moves the replay so that a command starts in it when it did in the recording. Compiling
  /// takes another time in each run, so no one shift would keep the two together.
  void line_up_replay(CallId call);

  QString path;
  std::shared_ptr<const timeline::Timeline> timeline;
  timeline::Lookup lookup;
  /// Added to its times, this puts them on the common clock.
  Time offset = 0;
  /// Null until they have been worked out.
  std::shared_ptr<const std::vector<timeline::Dependency>> dependencies;
  Run recorded;
  Run replayed;
  Time replay_shift = 0;
  Interval replay_extent{0, 0};
  /// By index into Timeline::names: the replay's median over the recording's, as "×1.25".
  std::map<std::uint32_t, std::string> replay_ratios;
  std::array<std::optional<timeline::Report>, timeline::Report::source_count> reports;
  /// For each call that a warning or an error names, the gravest.
  std::map<CallId, const timeline::Finding*> marks;
};

struct Selection {
  Document* document = nullptr;
  CallId call{};
  Place place{};

  explicit operator bool() const { return call != CallId::none; }
  /// On the document's clock. Nothing if the call has no span in that place.
  std::optional<timeline::Span> span() const;
  /// Of that span, on the common clock.
  Interval time() const { return span()->time.shifted(document->offset_of(place)); }
  const timeline::Command* command() const;
  bool operator==(const Selection&) const = default;
};

/// A call's command if it has one, and otherwise the call itself.
Selection selection_of(Document& document, CallId call);

class Workspace {
 public:
  /// Loads files one after another, on another thread.
  void open(const QStringList& paths);
  void cancel_loading();
  void close(Document& document);
  const std::vector<std::unique_ptr<Document>>& documents() const { return documents_; }
  /// The document that the tables show, or null.
  Document* current() const { return selection_.document; }
  Interval extent() const;
  /// Otherwise, processes that ran at the same time keep their distance.
  void set_aligns_starts(bool aligns);

  const Selection& selection() const { return selection_; }
  /// Starts on the current document's dependencies, as the first selection otherwise does.
  void find_dependencies();
  /// The selection's, once they are known.
  const std::vector<timeline::Dependency>& selected_dependencies() const { return dependencies_; }
  /// With `reveals`, the timeline moves to it.
  void select(Selection selection, bool reveals);

  /// On the common clock.
  const std::optional<Interval>& range() const { return range_; }
  void set_range(std::optional<Interval> range);
  /// The share of the range in which a lane was busy, once that is known.
  std::optional<double> utilisation(const timeline::Lane& lane) const;

  /// Makes the commands of one name stand out in the current document.
  void highlight(std::optional<std::uint32_t> name);
  /// A replay's report comes with its times, if there are any.
  void set_report(Document& document, timeline::Report report,
                  std::shared_ptr<const timeline::Schedule> times = nullptr);

  /// Handles events until no job is running.
  void settle() const;

  Signal<> documents_changed;
  Signal<Document&> opened;
  Signal<Document&> closing;
  Signal<> current_changed;
  Signal<bool> selection_changed;
  Signal<> dependencies_found;
  Signal<> range_changed;
  Signal<> utilisation_changed;
  Signal<> reports_changed;
  Signal<std::optional<std::uint32_t>> highlight_changed;
  Signal<timeline::Object> history_wanted;
  Signal<> memory_wanted;
  /// The file and how much of it is read; an empty name when loading has ended.
  Signal<const QString&, double> progressed;
  Signal<const QString&> failed;

 private:
  friend class Job;

  void load_next();
  void align();
  void measure_range();

  int running_jobs_ = 0;
  std::vector<std::unique_ptr<Document>> documents_;
  QStringList waiting_;
  bool aligns_starts_ = false;
  Selection selection_;
  std::vector<timeline::Dependency> dependencies_;
  std::optional<Interval> range_;
  std::map<const timeline::Lane*, double> utilisation_;
  Job loading_{*this};
  Job measuring_{*this};
  Job linking_{*this};
};

}  // namespace urr::viewer
