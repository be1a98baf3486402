#include "viewer/details.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

namespace urr::viewer {
namespace {

using timeline::Command;
using timeline::Timeline;
using timeline::Timing;

constexpr int most_listed = 24;
constexpr int longest_name = 1500;

/// Collects markup. Whatever comes from a trace must pass through escaped() on its way here.
class Page {
 public:
  void title(const QString& markup, const QString& below) {
    html_ += "<p style='margin:0'><b>" + markup + "</b></p><p style='margin:2px 0 4px 0'>" +
             faint(below) + "</p>";
  }
  void heading(const QString& text) {
    end_table();
    html_ += "<p style='margin:8px 0 2px 0'><b>" + text + "</b></p>";
  }
  void alert(const QString& markup, const QColor& colour) {
    end_table();
    html_ += "<p style='margin:2px 0 4px 0;color:" + colour.name() + "'>" + markup + "</p>";
  }
  void row(const QString& name, const QString& markup) {
    if (!std::exchange(is_in_table_, true))
      html_ += "<table cellspacing=0 cellpadding=1 width=100%>";
    html_ += "<tr><td style='white-space:pre;padding-right:8px'>" + faint(name) +
             "</td><td width=100%>" + markup + "</td></tr>";
  }
  void rule() {
    end_table();
    html_ += "<hr>";
  }
  QString finish() {
    end_table();
    return html_;
  }

  static QString faint(const QString& markup) {
    return "<span style='color:" + theme().faint.name() + "'>" + markup + "</span>";
  }

 private:
  void end_table() {
    if (std::exchange(is_in_table_, false)) html_ += "</table>";
  }

  QString html_;
  bool is_in_table_ = false;
};

QString link(const QString& target, const QString& markup) {
  return "<a style='text-decoration:none' href='" + target + "'>" + markup + "</a>";
}

QString link(timeline::Object object, std::string_view text) {
  return link("object:" + plain(object.name()).replace('#', '/'), escaped(text));
}

QString link(const Timeline& timeline, CallId call) {
  const Command* command = timeline.schedule.find(call);
  const std::uint32_t name = command != nullptr ? command->name : timeline.calls.span(call).name;
  return link(
      "call:" + QString::number(number(call)),
      QString::number(number(call)) + " " + escaped(timeline.names[name].brief.substr(0, 80)));
}

QString markup_of(const timeline::Text& text) {
  QString markup;
  for (const auto& piece : text.pieces) {
    markup += piece.object ? link(*piece.object, piece.text) : escaped(piece.text);
  }
  return markup;
}

void describe_range(Page& page, const Workspace& workspace) {
  const Interval range = *workspace.range();
  page.title("Range of " + length_text(range.length()),
             "from " + time_text(range.begin, range.length() / 1000 + 1) + " to " +
                 time_text(range.end, range.length() / 1000 + 1));
  int rows = 0;
  const auto list = [&](const std::vector<timeline::Lane>& lanes, const QString& suffix) {
    for (const timeline::Lane& lane : lanes) {
      const double share = workspace.utilisation(lane).value_or(0);
      if (share <= 0 || ++rows > most_listed) continue;
      page.row(escaped(lane.title) + suffix, QString::number(share * 100, 'f', 1) + "% busy, " +
                                                 length_text(share * range.length()));
    }
  };
  const Document& document = *workspace.current();
  list(document.timeline->threads, {});
  list(document.recorded.schedule->lanes, {});
  if (document.replayed.schedule) list(document.replayed.schedule->lanes, ", replay");
  page.rule();
}

void describe_trace(Page& page, const Document& document) {
  const Timeline& timeline = *document.timeline;
  page.title(escaped(timeline.title), escaped(timeline.program.substr(0, longest_name)));
  if (!timeline.incompleteness.empty()) {
    page.alert("The trace ends early: " + escaped(timeline.incompleteness) + ".", theme().error);
  }
  page.row("length", length_text(timeline.extent.length()));
  page.row("calls", count_text(timeline.calls.size()) + " on " +
                        plain(counted(timeline.threads.size(), "thread")));
  page.row("commands", count_text(timeline.schedule.commands.size()) + " on " +
                           plain(counted(timeline.queue_order().size(), "queue")));
  page.row("peak memory", plain(byte_count(timeline.memory.peak())));
  for (const std::string& device : timeline.devices) page.row("device", escaped(device));
  for (const auto& report : document.reports) {
    if (report) page.row(plain(name_of(report->source)), escaped(report->summary));
  }
  if (!timeline.unfinished.empty())
    page.heading("Never seen to finish: " + count_text(timeline.unfinished.size()));
  for (std::size_t index = 0;
       index < std::min<std::size_t>(timeline.unfinished.size(), most_listed); ++index) {
    page.row("call", link(timeline, timeline.unfinished[index]));
  }
  page.heading("Getting around");
  page.row("zoom", "wheel, W and S; Home shows all");
  page.row("pan", "drag, A and D");
  page.row("select", "click; ← and → step; F zooms to it");
  page.row("measure", "drag on the ruler, or with Shift");
}

void describe_command(Page& page, const Document& document, const Command& command) {
  const timeline::Object queue{schema::HandleType::queue,
                               document.timeline->queues[command.queue].number};
  page.row("queue", link(queue, queue.name()) + (document.timeline->queues[command.queue].in_order
                                                     ? ", in order"
                                                     : ", out of order"));
  if (command.bytes != 0) {
    const Time length = command.is_timed() ? command.time.length() : 0;
    page.row("size",
             plain(byte_count(command.bytes)) +
                 (length > 0 ? ", at " + bandwidth_text(command.bytes * 1e9 / length) : ""));
  }
  if (command.is_timed()) {
    page.row("ran for", "<b>" + length_text(command.time.length()) + "</b>");
    page.row("started", time_text(command.time.begin + document.offset));
    const Time wait = command.time.begin - command.submitted;
    page.row("waited",
             wait >= 0 ? length_text(wait) + " after submission" : "less than the clocks' error");
  } else {
    page.row("ran for",
             command.timing == Timing::unfinished ? "never seen to finish" : "not timed");
  }
  if (command.timing == Timing::estimated)
    page.row("note", "The device's clock is unknown, so the start is a guess.");
  if (command.is_flagged)
    page.row("note", "urr itself waited for it, so the gaps around it may not be the program's.");

  const Command* again =
      document.replayed.schedule ? document.replayed.schedule->find(CallId{command.call}) : nullptr;
  if (again == nullptr || !again->is_timed()) return;
  QString text = length_text(again->time.length());
  if (command.is_timed() && command.time.length() > 0) {
    text += ", ×" + QString::number(
                        static_cast<double>(again->time.length()) / command.time.length(), 'f', 2);
  }
  page.row("in the replay", text + (again->is_flagged ? "; its output differs" : ""));
}

void describe_dependencies(Page& page, const Workspace& workspace) {
  const Timeline& timeline = *workspace.current()->timeline;
  const std::uint64_t call = number(workspace.selection().call);
  const auto& edges = workspace.selected_dependencies();
  if (!workspace.current()->dependencies) page.heading("Finding dependencies…");
  if (!edges.empty()) page.heading("Dependencies");
  for (std::size_t index = 0; index < std::min<std::size_t>(edges.size(), most_listed); ++index) {
    const timeline::Dependency edge = edges[index];
    page.row(edge.after == call ? "after" : "before",
             link(timeline, CallId{edge.after == call ? edge.before : edge.after}) +
                 Page::faint(edge.is_by_event ? ", by event" : ", by queue order"));
  }
  if (edges.size() > most_listed)
    page.row({}, "and " + count_text(edges.size() - most_listed) + " more");
}

void describe_call(Page& page, const Workspace& workspace) {
  Document& document = *workspace.current();
  const Timeline& timeline = *document.timeline;
  const CallId call = workspace.selection().call;
  const timeline::Label& label = timeline.calls.label(call);
  const timeline::Span span = timeline.calls.span(call);
  const Command* command = timeline.schedule.find(call);
  const timeline::Description about = document.lookup.describe(call);

  page.title(escaped(timeline.names[command != nullptr ? command->name : span.name].full.substr(
                 0, longest_name)),
             "call " + QString::number(number(call)) + " on " +
                 escaped(timeline.threads[label.thread].title));
  const auto findings = document.findings_at(call);
  for (std::size_t index = 0; index < std::min<std::size_t>(findings.size(), most_listed);
       ++index) {
    const timeline::Finding& finding = *findings[index];
    QString text = "<b>" + escaped(finding.kind) + "</b> " + escaped(finding.text);
    for (std::size_t other = 0;
         !finding.kernel && other < std::min<std::size_t>(finding.calls.size(), most_listed);
         ++other) {
      if (finding.calls[other] != call) text += " " + link(timeline, finding.calls[other]);
    }
    if (finding.difference) text += " " + link("memory:", "Compare");
    page.alert(text, theme().of(finding.severity));
  }
  if (const timeline::Name* kernel = timeline.kernel_of(label)) {
    if (command == nullptr) page.row("kernel", escaped(kernel->full.substr(0, longest_name)));
    if (!kernel->source.empty())
      page.row("source", escaped(kernel->source.substr(0, longest_name)));
  }
  if (!about.ranges.empty()) page.row("range", escaped(about.ranges));
  if (command != nullptr) describe_command(page, document, *command);
  for (const timeline::Payload& payload : document.lookup.payloads(call)) {
    page.row("contents", link("memory:", escaped(payload.title)));
  }

  const auto kernel_arguments = document.lookup.kernel_arguments(call);
  if (!kernel_arguments.empty()) page.heading("Kernel arguments");
  for (const auto& argument : kernel_arguments)
    page.row(escaped(argument.name), markup_of(argument.value));
  describe_dependencies(page, workspace);

  if (command != nullptr) page.heading(escaped(timeline.names[span.name].full));
  const bool is_fine = label.outcome == timeline::Outcome::succeeded;
  page.row("result", is_fine ? escaped(about.result)
                             : "<b style='color:" + theme().error.name() + "'>" +
                                   escaped(about.result) + "</b>");
  page.row("called", time_text(span.time.begin + document.offset));
  if (label.outcome != timeline::Outcome::never_returned)
    page.row("took", length_text(span.time.length()));
  for (const auto& argument : about.arguments)
    page.row(escaped(argument.name), markup_of(argument.value));
}

}  // namespace

Details::Details(Workspace& workspace) : workspace_(&workspace) {
  setObjectName("details");
  setFrameShape(QFrame::NoFrame);
  setOpenLinks(false);
  setWordWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
  document()->setDocumentMargin(8);
  connect(this, &QTextBrowser::anchorClicked, this, [this](const QUrl& target) { follow(target); });
  workspace.selection_changed.connect([this](bool) { refresh(); });
  for (Signal<>* signal : {&workspace.documents_changed, &workspace.reports_changed,
                           &workspace.dependencies_found, &workspace.utilisation_changed}) {
    signal->connect([this] { refresh(); });
  }
  workspace.range_changed.connect([this] {
    if (!workspace_->range()) refresh();
  });
}

void Details::refresh() {
  if (workspace_->current() == nullptr) return clear();
  Page page;
  try {
    if (workspace_->range()) describe_range(page, *workspace_);
    if (workspace_->selection()) {
      describe_call(page, *workspace_);
    } else {
      describe_trace(page, *workspace_->current());
    }
  } catch (const Error& error) {
    page.alert(escaped(error.what()), theme().error);
  }
  setHtml(page.finish());
}

void Details::follow(const QUrl& link) {
  if (link.scheme() == "memory") workspace_->memory_wanted();
  if (link.scheme() == "call") {
    workspace_->select(selection_of(*workspace_->current(), CallId{link.path().toULongLong()}),
                       true);
  }
  if (const auto object = timeline::Object::parse(link.path().replace('/', '#').toStdString())) {
    workspace_->history_wanted(*object);
  }
}

}  // namespace urr::viewer
