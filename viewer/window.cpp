#include "viewer/window.hpp"

#include <QActionGroup>
#include <QApplication>
#include <QBoxLayout>
#include <QComboBox>
#include <QDockWidget>
#include <QDragEnterEvent>
#include <QFileDialog>
#include <QLabel>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QPainter>
#include <QProgressBar>
#include <QPushButton>
#include <QSettings>
#include <QStatusBar>
#include <QStyleHints>
#include <QTabWidget>

#include "viewer/call_table.hpp"
#include "viewer/details.hpp"
#include "viewer/findings_panel.hpp"
#include "viewer/memory_inspector.hpp"
#include "viewer/statistics_table.hpp"
#include "viewer/timeline_view.hpp"

namespace urr::viewer {
namespace {

constexpr int most_recent_files = 10;
constexpr const char* report_files = "Reports (*.json);;All files (*)";

constexpr const char* help_text = R"(<table cellspacing=4>
<tr><td>Wheel, W, S</td><td>zoom at the pointer</td></tr>
<tr><td>Drag, A, D, Shift+wheel</td><td>pan</td></tr>
<tr><td>Home</td><td>show the whole run</td></tr>
<tr><td>Click, ←, →</td><td>select a span, or its neighbour</td></tr>
<tr><td>F, double-click</td><td>zoom to the range or the selection</td></tr>
<tr><td>Drag on the ruler, or with Shift</td><td>measure a range</td></tr>
<tr><td>Click on a heading</td><td>fold its lanes</td></tr>
<tr><td>Esc</td><td>clear the range and the selection</td></tr></table>)";

class Legend : public QWidget {
 public:
  QSize sizeHint() const override {
    int total = 0;
    for (const auto& [name, colour] : entries()) total += width_of(name);
    return {total, fontMetrics().height()};
  }

 protected:
  void paintEvent(QPaintEvent*) override {
    QPainter painter(this);
    for (int x = 0; const auto& [name, colour] : entries()) {
      const int thickness = colour == theme().queued ? 2 : 10;
      painter.fillRect(x, (height() - thickness) / 2, 10, thickness, colour);
      painter.drawText(rect().adjusted(x + 14, 0, 0, 0), Qt::AlignVCenter, name);
      x += width_of(name);
    }
  }

 private:
  static std::vector<std::pair<QString, QColor>> entries() {
    std::vector<std::pair<QString, QColor>> list;
    list.reserve(timeline::kind_count + 2);
    for (int kind = 0; kind < timeline::kind_count; ++kind) {
      list.emplace_back(plain(name_of(static_cast<timeline::Kind>(kind))), theme().kinds[kind]);
    }
    list.emplace_back("wrong", theme().error);
    list.emplace_back("waiting to start", theme().queued);
    return list;
  }
  int width_of(const QString& name) const { return fontMetrics().horizontalAdvance(name) + 26; }
};

QStringList files_in(const QMimeData& data) {
  QStringList files;
  for (const QUrl& url : data.urls()) {
    if (url.isLocalFile()) files += url.toLocalFile();
  }
  return files;
}

}  // namespace

Window::Window(Workspace& workspace, QSettings* settings)
    : workspace_(&workspace),
      settings_(settings),
      timeline_(new TimelineView(workspace)),
      details_(new Details(workspace)),
      calls_(new CallTable(workspace)),
      findings_(new FindingsPanel(workspace)) {
  setWindowTitle("urr");
  setAcceptDrops(true);
  resize(1360, 760);
  setCentralWidget(timeline_);
  add_panels();
  add_file_menu();
  add_view_menu();
  add_other_menus();
  add_status_bar();
  first_layout_ = saveState();
  if (settings_ != nullptr) {
    restoreGeometry(settings_->value("geometry").toByteArray());
    is_laid_out_ = restoreState(settings_->value("layout").toByteArray());
    scheme_ = static_cast<Scheme>(std::clamp(settings_->value("scheme").toInt(), 0, 2));
  }
  set_scheme(scheme_);
  timeline_->setFocus();

  connect(QGuiApplication::styleHints(), &QStyleHints::colorSchemeChanged, this,
          [this] { set_scheme(scheme_); });
  workspace.history_wanted.connect([this](timeline::Object) { show_panel("Calls"); });
  workspace.memory_wanted.connect([this] { show_panel("Memory"); });
  workspace.opened.connect([this](const Document& document) { remember(document.path); });
  workspace.documents_changed.connect([this] {
    QStringList titles;
    for (const auto& document : workspace_->documents()) titles += plain(document->timeline->title);
    setWindowTitle(titles.isEmpty() ? "urr" : titles.join(", ") + " – urr");
  });
  workspace.progressed.connect([this](const QString& file, double) {
    if (!file.isEmpty()) return;
    const QStringList reports = std::exchange(waiting_reports_, {});
    if (workspace_->current() == nullptr) return;
    for (const QString& report : reports) findings_->load_report(report);
  });
}

void Window::add_panels() {
  setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
  setTabPosition(Qt::AllDockWidgetAreas, QTabWidget::North);
  const auto add = [this](const QString& title, QWidget* content, Qt::DockWidgetArea area) {
    auto* dock = new QDockWidget(title, this);
    dock->setObjectName(title);
    // Qt only moves a dock out of sight behind another tab, and its content should rest meanwhile.
    // Hiding the dock's own widget would stop the tabs from growing.
    dock->setWidget(new QWidget);
    auto* holder = new QVBoxLayout(dock->widget());
    holder->setContentsMargins({});
    holder->addWidget(content);
    connect(dock, &QDockWidget::visibilityChanged, content, &QWidget::setVisible);
    addDockWidget(area, dock);
    return dock;
  };
  add("Details", details_, Qt::RightDockWidgetArea);
  const std::array below{
      add("Calls", calls_, Qt::BottomDockWidgetArea),
      add("Statistics", new StatisticsTable(*workspace_), Qt::BottomDockWidgetArea),
      add("Memory", new MemoryInspector(*workspace_), Qt::BottomDockWidgetArea),
      add("Findings", findings_, Qt::BottomDockWidgetArea)};
  for (QDockWidget* dock : below) {
    if (dock != below.front()) tabifyDockWidget(below.front(), dock);
    // In a tab, a title bar would only repeat it. The tab can be dragged instead.
    const auto fit_title = [this, dock] {
      const bool is_tabbed = !dock->isFloating() && !tabifiedDockWidgets(dock).isEmpty();
      if (is_tabbed == (dock->titleBarWidget() != nullptr)) return;
      delete dock->titleBarWidget();
      QWidget* blank = is_tabbed ? new QWidget : nullptr;
      if (is_tabbed) (new QVBoxLayout(blank))->setContentsMargins({});
      dock->setTitleBarWidget(blank);
    };
    connect(dock, &QDockWidget::visibilityChanged, this, fit_title, Qt::QueuedConnection);
    connect(dock, &QDockWidget::topLevelChanged, this, fit_title, Qt::QueuedConnection);
  }
  setDockOptions(dockOptions() | GroupedDragging);
  below.front()->raise();
}

void Window::reset_layout() {
  restoreState(first_layout_);
  resizeDocks({findChild<QDockWidget*>("Calls")}, {height() * 2 / 5}, Qt::Vertical);
  resizeDocks({findChild<QDockWidget*>("Details")}, {details_->sizeHint().width()}, Qt::Horizontal);
}

void Window::showEvent(QShowEvent*) {
  if (!std::exchange(is_laid_out_, true)) reset_layout();
}

void Window::add_file_menu() {
  QMenu* menu = menuBar()->addMenu("&File");
  menu->addAction("&Open…", QKeySequence::Open, this, [this] {
    open(QFileDialog::getOpenFileNames(this, "Open traces", folder(),
                                       "Traces (*.urr);;All files (*)"));
  });
  QMenu* recent = menu->addMenu("Open &recent");
  recent->setObjectName("recent");
  connect(recent, &QMenu::aboutToShow, this, [this, recent] {
    recent->clear();
    for (const QString& path :
         settings_ != nullptr ? settings_->value("recent").toStringList() : QStringList()) {
      recent->addAction(QString(path).replace("&", "&&"), this, [this, path] { open({path}); });
    }
    if (recent->isEmpty()) recent->addAction("None yet")->setEnabled(false);
  });
  menu->addAction("Re&load", QKeySequence::Refresh, this, [this] {
    if (workspace_->current() == nullptr) return;
    const QString path = workspace_->current()->path;
    workspace_->close(*workspace_->current());
    open({path});
  });
  menu->addAction("&Close trace", QKeySequence("Ctrl+W"), this, [this] {
    if (workspace_->current() != nullptr) workspace_->close(*workspace_->current());
  });
  menu->addSeparator();
  menu->addAction("Open re&port…", QKeySequence("Ctrl+Shift+O"), this, [this] {
    const QString path = QFileDialog::getOpenFileName(
        this, "Open a report of replay, check or bench", folder(), report_files);
    if (!path.isEmpty()) findings_->load_report(path);
  });
  menu->addAction("&Save last report…", QKeySequence::Save, this, [this] {
    const QString path =
        QFileDialog::getSaveFileName(this, "Save the last report", folder(), report_files);
    if (!path.isEmpty()) findings_->save_report(path);
  });
  menu->addSeparator();
  menu->addAction("&Quit", QKeySequence("Ctrl+Q"), this, [this] { close(); });
}

void Window::add_view_menu() {
  QMenu* menu = menuBar()->addMenu("&View");
  menu->addAction("Zoom &in", QKeySequence::ZoomIn, this, [this] { timeline_->zoom(2); });
  menu->addAction("Zoom &out", QKeySequence::ZoomOut, this, [this] { timeline_->zoom(0.5); });
  menu->addAction("Show &all", QKeySequence("Ctrl+0"), this, [this] { timeline_->show_all(); });
  menu->addAction("Zoom to &selection", QKeySequence("Ctrl+E"), this,
                  [this] { timeline_->show_selection(); });
  QAction* aligns = menu->addAction("&Line up the starts of all traces");
  aligns->setCheckable(true);
  connect(aligns, &QAction::toggled, this,
          [this](bool is_on) { workspace_->set_aligns_starts(is_on); });
  menu->addSeparator();
  for (int key = 1; const char* title : {"Details", "Calls", "Statistics", "Memory", "Findings"}) {
    menu->addAction(title, QKeySequence(QString("Ctrl+%1").arg(key++)), this,
                    [this, title] { show_panel(title); });
  }
  menu->addAction("&Reset the layout", this, [this] { reset_layout(); });
  menu->addSeparator();
  QMenu* themes = menu->addMenu("&Theme");
  auto* group = new QActionGroup(this);
  for (int index = 0; const char* name : {"Like the system", "Light", "Dark"}) {
    const auto scheme = static_cast<Scheme>(index++);
    QAction* action = group->addAction(themes->addAction(name, this, [this, scheme] {
      set_scheme(scheme);
      if (settings_ != nullptr) settings_->setValue("scheme", static_cast<int>(scheme));
    }));
    action->setObjectName(name);
    action->setCheckable(true);
  }
  connect(themes, &QMenu::aboutToShow, this,
          [this, group] { group->actions()[static_cast<int>(scheme_)]->setChecked(true); });
}

void Window::add_other_menus() {
  QMenu* go = menuBar()->addMenu("&Go");
  go->addAction("&Find a call", QKeySequence::Find, this, [this] {
    show_panel("Calls");
    calls_->focus_search();
  });
  go->addAction("&Next listed call", QKeySequence("F3"), this, [this] { calls_->step(true); });
  go->addAction("&Previous listed call", QKeySequence("Shift+F3"), this,
                [this] { calls_->step(false); });
  go->addAction("Next f&inding", QKeySequence("F8"), this, [this] { findings_->select_next(); });

  QMenu* run = menuBar()->addMenu("&Run");
  const auto add_run = [&](const QString& name, const char* key, FindingsPanel::Source source) {
    run->addAction(name, QKeySequence(key), this, [this, source] {
      show_panel("Findings");
      findings_->run(source);
    });
  };
  add_run("&Replay", "Ctrl+R", FindingsPanel::Source::replay);
  add_run("&Check", "Ctrl+K", FindingsPanel::Source::check);
  add_run("&Bench", "Ctrl+B", FindingsPanel::Source::bench);
  run->addAction("Bench &against a baseline…", this, [this] {
    show_panel("Findings");
    findings_->run_against_baseline();
  });
  run->addAction("Ca&ncel", QKeySequence("Ctrl+."), this, [this] { findings_->cancel(); });

  menuBar()->addMenu("&Help")->addAction(
      "&Mouse and keys", QKeySequence::HelpContents, this,
      [this] { QMessageBox::about(this, "Mouse and keys on the timeline", help_text); });
}

void Window::add_status_bar() {
  auto* traces = new QComboBox;
  traces->setObjectName("trace");
  traces->setToolTip("The trace that the panels show");
  traces->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  auto* progress = new QProgressBar;
  progress->setObjectName("loading");
  progress->setMaximumWidth(160);
  auto* stop = new QPushButton("Stop");
  for (QWidget* widget : std::array<QWidget*, 3>{traces, progress, stop}) {
    statusBar()->addWidget(widget);
    widget->hide();
  }
  auto* loading = new QLabel;
  loading->setTextFormat(Qt::PlainText);
  statusBar()->addWidget(loading);
  statusBar()->addPermanentWidget(new Legend);

  connect(stop, &QPushButton::clicked, this, [this] { workspace_->cancel_loading(); });
  workspace_->progressed.connect([=](const QString& file, double share) {
    progress->setValue(100 * share);
    progress->setVisible(!file.isEmpty());
    stop->setVisible(!file.isEmpty());
    loading->setText(file.isEmpty() ? "" : "Opening " + QFileInfo(file).fileName());
  });
  connect(traces, &QComboBox::activated, this, [this](int index) {
    workspace_->select({workspace_->documents().at(index).get()}, false);
  });
  const auto list_traces = [this, traces] {
    traces->clear();
    for (const auto& document : workspace_->documents()) {
      traces->addItem(plain(document->timeline->title));
      if (document.get() == workspace_->current()) traces->setCurrentIndex(traces->count() - 1);
    }
    traces->setVisible(traces->count() > 1);
  };
  workspace_->documents_changed.connect(list_traces);
  workspace_->current_changed.connect(list_traces);
}

void Window::open(const QStringList& traces, const QStringList& reports) {
  if (traces.isEmpty()) {
    for (const QString& report : reports) findings_->load_report(report);
  } else {
    waiting_reports_ += reports;
    workspace_->open(traces);
  }
}

void Window::set_scheme(Scheme scheme) {
  apply_scheme(scheme_ = scheme);
  // Whatever holds a colour draws itself again for this.
  workspace_->reports_changed();
  update();
}

void Window::show_panel(const QString& title) {
  for (QDockWidget* dock : findChildren<QDockWidget*>()) {
    if (dock->windowTitle().compare(title, Qt::CaseInsensitive) != 0) continue;
    dock->show();
    dock->raise();
  }
}

void Window::complain(const QString& message) {
  auto* box = new QMessageBox(QMessageBox::Warning, "urr", {}, QMessageBox::Ok, this);
  box->setTextFormat(Qt::PlainText);
  box->setText(message.startsWith("cannot ") ? "C" + message.sliced(1) + "." : message + ".");
  box->setAttribute(Qt::WA_DeleteOnClose);
  box->open();
}

void Window::remember(const QString& path) {
  if (settings_ == nullptr) return;
  QStringList recent = settings_->value("recent").toStringList();
  recent.prepend(QFileInfo(path).absoluteFilePath());
  recent.removeDuplicates();
  settings_->setValue("recent", recent.mid(0, most_recent_files));
}

QString Window::folder() const {
  return workspace_->current() != nullptr ? QFileInfo(workspace_->current()->path).absolutePath()
                                          : QString();
}

void Window::closeEvent(QCloseEvent*) {
  findings_->cancel();
  if (settings_ == nullptr) return;
  settings_->setValue("geometry", saveGeometry());
  settings_->setValue("layout", saveState());
}

void Window::dragEnterEvent(QDragEnterEvent* event) {
  if (!files_in(*event->mimeData()).isEmpty()) event->acceptProposedAction();
}

void Window::dropEvent(QDropEvent* event) {
  QStringList traces;
  QStringList reports;
  for (const QString& file : files_in(*event->mimeData()))
    (file.endsWith(".json") ? reports : traces) += file;
  open(traces, reports);
  event->acceptProposedAction();
}

}  // namespace urr::viewer
