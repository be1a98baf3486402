#include "viewer/workspace.hpp"

#include <QCoreApplication>
#include <QFile>

#include "analysis/timeline/statistics.hpp"
#include "support/format.hpp"

namespace urr::viewer {
namespace {

using timeline::Command;
using timeline::Finding;
using timeline::Lane;
using timeline::Span;

Overlay overlay_of(const Run& run, const std::function<bool(const Span&)>& wanted) {
  Overlay overlay;
  if (!run.schedule) return overlay;
  for (const Lane& lane : run.schedule->lanes) {
    Lane& part = overlay.emplace_back();
    for (const timeline::Row& row : lane.rows) part.rows.push_back(row.only(wanted));
  }
  return overlay;
}

void set_replay(Document& document, std::shared_ptr<const timeline::Schedule> times) {
  document.replayed = {std::move(times)};
  document.replay_shift = 0;
  document.replay_extent = {0, 0};
  document.replay_ratios.clear();
  if (!document.replayed.schedule || document.replayed.schedule->commands.empty()) return;
  const auto& commands = document.recorded.schedule->commands;
  const Time busy = document.timeline->busy_part().begin;
  const auto first = std::ranges::find_if(commands, [&](const Command& command) {
    return command.submitted >= busy && command.kind == timeline::Kind::kernel;
  });
  document.line_up_replay(CallId{(first != commands.end() ? *first : commands.front()).call});
  document.replay_extent = document.replayed.schedule->commands.front().time;
  for (const Command& command : document.replayed.schedule->commands) {
    document.replay_extent = document.replay_extent.joined(command.time);
  }
  std::map<std::uint32_t, double> medians;
  for (const auto& recorded : measure(*document.recorded.schedule))
    medians[recorded.name] = recorded.median;
  for (const auto& replayed : measure(*document.replayed.schedule)) {
    const double before = medians[replayed.name];
    if (before > 0)
      document.replay_ratios[replayed.name] = format("×{:.2f}", replayed.median / before);
  }
}

void mark_commands(Document& document) {
  document.marks.clear();
  std::vector<bool> is_slower(document.timeline->names.size());
  for (const auto& report : document.reports) {
    for (std::size_t index = 0; report && index < report->findings.size(); ++index) {
      const Finding& finding = report->findings[index];
      if (finding.severity == Severity::note) continue;
      if (finding.kernel) is_slower[*finding.kernel] = true;
      for (const CallId call : finding.calls) {
        const Finding*& mark = document.marks[call];
        if (mark == nullptr || mark->severity < finding.severity) mark = &finding;
      }
    }
  }
  std::vector<Severity> severities(document.timeline->calls.size() + 1);
  for (const auto& [call, finding] : document.marks) severities[number(call)] = finding->severity;
  if (document.replayed.schedule) {
    for (const Command& command : document.replayed.schedule->commands) {
      if (command.is_flagged) severities[command.call] = Severity::error;
    }
  }
  for (Run* run : {&document.recorded, &document.replayed}) {
    run->wrong = overlay_of(*run, [&](const Span& span) {
      return is_slower[span.name] || severities[number(span.call)] == Severity::error;
    });
    run->doubtful = overlay_of(
        *run, [&](const Span& span) { return severities[number(span.call)] == Severity::warning; });
  }
}

}  // namespace

void Job::start(std::function<Result(const std::stop_token&)> work) {
  cancel();
  ++workspace_->running_jobs_;
  thread_ =
      std::jthread([this, task = std::move(work), round = round_](const std::stop_token& stop) {
        Result result;
        try {
          result = task(stop);
        } catch (const std::exception& error) {
          result = [this, message = plain(error.what())] { workspace_->failed(message); };
        }
        const auto deliver = [this, done = std::move(result), round] {
          if (round != round_) return;
          cancel();
          done();
        };
        QMetaObject::invokeMethod(this, deliver, Qt::QueuedConnection);
      });
}

void Job::cancel() {
  if (!is_running()) return;
  ++round_;
  thread_ = {};
  --workspace_->running_jobs_;
}

Document::Document(QString file, const std::shared_ptr<const timeline::Timeline>& loaded)
    : path(std::move(file)),
      timeline(loaded),
      lookup(loaded),
      recorded{{loaded, &loaded->schedule}} {}

std::vector<const Finding*> Document::findings_at(CallId call) const {
  const Command* command = timeline->schedule.find(call);
  std::vector<const Finding*> found;
  for (const auto& report : reports) {
    for (std::size_t index = 0; report && index < report->findings.size(); ++index) {
      const Finding& finding = report->findings[index];
      if (std::ranges::count(finding.calls, call) != 0 ||
          (command != nullptr && finding.kernel == command->name)) {
        found.push_back(&finding);
      }
    }
  }
  std::ranges::stable_sort(found, std::greater(), &Finding::severity);
  return found;
}

Interval Document::extent() const {
  return timeline->extent.joined(replay_extent.shifted(replay_shift)).shifted(offset);
}

void Document::line_up_replay(CallId call) {
  const Command* again = replayed.schedule ? replayed.schedule->find(call) : nullptr;
  if (again != nullptr)
    replay_shift = recorded.schedule->find(call)->time.begin - again->time.begin;
}

const Command* Selection::command() const {
  if (!*this) return nullptr;
  const Run& run = place == Place::replay ? document->replayed : document->recorded;
  return run.schedule ? run.schedule->find(call) : nullptr;
}

std::optional<Span> Selection::span() const {
  if (*this && place == Place::thread) return document->timeline->calls.span(call);
  const Command* found = command();
  return found != nullptr ? std::optional(timeline::Schedule::span(*found)) : std::nullopt;
}

Selection selection_of(Document& document, CallId call) {
  const bool is_command = document.timeline->schedule.find(call) != nullptr;
  return {&document, document.timeline->calls.has(call) ? call : CallId::none,
          is_command ? Place::queue : Place::thread};
}

void Workspace::open(const QStringList& paths) {
  waiting_ += paths;
  if (!loading_.is_running()) load_next();
}

void Workspace::load_next() {
  if (waiting_.isEmpty()) return progressed({}, 1);
  const QString path = waiting_.takeFirst();
  progressed(path, 0);
  loading_.start([this, path](const std::stop_token& stop) -> Job::Result {
    int shown = 0;
    const auto report = [&](double share) {
      if (std::exchange(shown, static_cast<int>(share * 20)) == static_cast<int>(share * 20))
        return;
      const auto show = [this, path, share] {
        if (loading_.is_running()) progressed(path, share);
      };
      QMetaObject::invokeMethod(&loading_, show, Qt::QueuedConnection);
    };
    try {
      return
          [this, path,
           loaded = timeline::load_timeline(QFile::encodeName(path).toStdString(), stop, report)] {
            Document& document = *documents_.emplace_back(std::make_unique<Document>(path, loaded));
            align();
            if (current() == nullptr) select({&document}, false);
            opened(document);
            load_next();
          };
    } catch (const std::exception& error) {
      return [this, message = plain(error.what())] {
        load_next();
        failed(message);
      };
    }
  });
}

void Workspace::cancel_loading() {
  waiting_.clear();
  loading_.cancel();
  progressed({}, 1);
}

void Workspace::close(Document& document) {
  closing(document);
  const auto place = std::ranges::find(documents_, &document, &std::unique_ptr<Document>::get);
  const std::unique_ptr<Document> closed = std::move(*place);
  documents_.erase(place);
  if (current() == &document)
    select({documents_.empty() ? nullptr : documents_.front().get()}, false);
  if (documents_.empty()) set_range(std::nullopt);
  align();
}

Interval Workspace::extent() const {
  Interval all{0, 1};
  for (const auto& document : documents_) all = all.joined(document->extent());
  return all;
}

void Workspace::set_aligns_starts(bool aligns) {
  aligns_starts_ = aligns;
  align();
}

void Workspace::align() {
  std::vector<const timeline::Timeline*> timelines;
  timelines.reserve(documents_.size());
  for (const auto& document : documents_) timelines.push_back(document->timeline.get());
  const std::vector<Time> offsets = timeline::align(timelines);
  for (std::size_t index = 0; index < offsets.size(); ++index) {
    documents_[index]->offset = aligns_starts_ ? 0 : offsets[index];
  }
  documents_changed();
  if (range_) measure_range();
}

void Workspace::select(Selection selection, bool reveals) {
  const bool changes_document = selection.document != current();
  if (changes_document) highlight(std::nullopt);
  selection_ = selection;
  if (selection && selection.place == Place::queue && current()->replayed.schedule) {
    current()->line_up_replay(selection.call);
    if (range_) measure_range();
  }
  dependencies_.clear();
  if (changes_document) linking_.cancel();
  if (selection && current()->dependencies)
    dependencies_ = dependencies_of(*current()->dependencies, selection.call);
  if (selection) find_dependencies();
  if (changes_document) current_changed();
  selection_changed(reveals);
}

void Workspace::find_dependencies() {
  if (current() == nullptr || current()->dependencies || linking_.is_running()) return;
  linking_.start([this, loaded = current()->timeline](const std::stop_token& stop) {
    const auto found = std::make_shared<const std::vector<timeline::Dependency>>(
        timeline::find_dependencies(*loaded, stop));
    return [this, found] {
      current()->dependencies = found;
      if (!selection_) return;
      dependencies_ = dependencies_of(*found, selection_.call);
      dependencies_found();
    };
  });
}

void Workspace::set_range(std::optional<Interval> range) {
  if (range && range->length() <= 0) range.reset();
  if (std::exchange(range_, range) != range) measure_range();
}

void Workspace::measure_range() {
  utilisation_.clear();
  measuring_.cancel();
  range_changed();
  if (!range_) return;
  // Each keeps its owner alive.
  using Lanes = std::shared_ptr<const std::vector<Lane>>;
  std::vector<std::pair<Lanes, Interval>> groups;
  for (const auto& document : documents_) {
    const Interval own = range_->shifted(-document->offset);
    groups.emplace_back(Lanes(document->timeline, &document->timeline->threads), own);
    for (const Run* run : {&document->recorded, &document->replayed}) {
      const Time shift = run == &document->replayed ? document->replay_shift : 0;
      if (run->schedule)
        groups.emplace_back(Lanes(run->schedule, &run->schedule->lanes), own.shifted(-shift));
    }
  }
  measuring_.start([this, groups](const std::stop_token& stop) {
    std::map<const Lane*, double> shares;
    for (const auto& [lanes, interval] : groups) {
      for (const Lane& lane : *lanes) {
        if (stop.stop_requested() || lane.timed_rows() == 0) continue;
        shares[&lane] = static_cast<double>(busy_time(lane, interval)) / interval.length();
      }
    }
    return [this, shares] {
      utilisation_ = shares;
      utilisation_changed();
    };
  });
}

std::optional<double> Workspace::utilisation(const Lane& lane) const {
  const auto found = utilisation_.find(&lane);
  return found != utilisation_.end() ? std::optional(found->second) : std::nullopt;
}

void Workspace::highlight(std::optional<std::uint32_t> name) {
  if (current() == nullptr) return;
  for (Run* run : {&current()->recorded, &current()->replayed}) {
    run->highlighted = name >= schema::function_count
                           ? overlay_of(*run, [&](const Span& span) { return span.name == name; })
                           : Overlay();
  }
  highlight_changed(name);
}

void Workspace::set_report(Document& document, timeline::Report report,
                           std::shared_ptr<const timeline::Schedule> times) {
  if (report.source == timeline::Report::Source::replay) {
    set_replay(document, std::move(times));
    if (current() == &document) document.line_up_replay(selection_.call);
    if (current() == &document && selection_.place == Place::replay)
      selection_.place = Place::queue;
  }
  document.reports[static_cast<int>(report.source)] = std::move(report);
  mark_commands(document);
  reports_changed();
  if (range_) measure_range();
}

void Workspace::settle() const {
  QCoreApplication::processEvents();
  while (running_jobs_ != 0) QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
  QCoreApplication::processEvents();
}

}  // namespace urr::viewer
