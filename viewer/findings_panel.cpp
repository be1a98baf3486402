#include "viewer/findings_panel.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <QBoxLayout>
#include <QComboBox>
#include <QFileDialog>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QLabel>
#include <QLineEdit>
#include <QProcess>
#include <QProgressBar>
#include <QPushButton>
#include <QSaveFile>
#include <QTableWidget>
#include <QTemporaryDir>
#include <csignal>

#include "support/error.hpp"
#include "support/system.hpp"

namespace urr::viewer {
namespace {

constexpr std::size_t most_listed = 5000;
constexpr qint64 largest_report = 256 << 20;
constexpr int kept_messages = 4;
constexpr int patience_ms = 1000;

/// It gets a process group of its own, so that its children can be ended with it.
QProcess* make_child(QObject* parent, const QStringList& arguments) {
  auto* child = new QProcess(parent);
  child->setProgram(QFile::decodeName(installed_file("bin/urr").c_str()));
  child->setArguments(arguments);
  child->setStandardInputFile(QProcess::nullDevice());
  child->setChildProcessModifier([] {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
  });
  return child;
}

void end_child(QProcess& child) {
  child.disconnect();
  child.waitForStarted(patience_ms);
  const auto group = static_cast<pid_t>(child.processId());
  if (group <= 0) return;
  kill(-group, SIGTERM);
  if (child.waitForFinished(patience_ms)) return;
  kill(-group, SIGKILL);
  child.waitForFinished(patience_ms);
}

std::string native(const QString& path) {
  return QFile::encodeName(path).toStdString();
}

}  // namespace

FindingsPanel::FindingsPanel(Workspace& workspace)
    : workspace_(&workspace),
      device_(new QComboBox),
      options_(new QLineEdit),
      cancel_(new QPushButton("Cancel")),
      progress_(new QProgressBar),
      state_(new QLabel),
      table_(new QTableWidget(0, 4)),
      reading_(workspace) {
  device_->setObjectName("device");
  device_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  device_->setMinimumContentsLength(26);
  device_->addItem("The device most like the recorded");
  options_->setObjectName("options");
  options_->setPlaceholderText("Replay options, such as --ulp 4");
  cancel_->setObjectName("cancel");
  progress_->setObjectName("progress");
  progress_->setMaximumWidth(180);
  state_->setObjectName("state");
  state_->setTextFormat(Qt::PlainText);
  state_->setWordWrap(true);
  state_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  table_->setObjectName("findings");
  set_up_table(*table_);
  table_->setHorizontalHeaderLabels({"Finding", "Calls", "Kernel or command", "Description"});
  for (int column = 0; const int digits : {15, 14, 24}) {
    table_->setColumnWidth(column++, digits * fontMetrics().horizontalAdvance('0'));
  }

  auto* bar = new QHBoxLayout;
  bar->setContentsMargins(4, 4, 6, 0);
  bar->addWidget(device_);
  bar->addWidget(options_, 1);
  const auto add_starter = [&](const QString& name, const QString& help,
                               const std::function<void()>& action) {
    QPushButton* button = starters_.emplace_back(new QPushButton(name));
    button->setObjectName(name);
    button->setToolTip(help);
    connect(button, &QPushButton::clicked, this, action);
    bar->addWidget(button);
  };
  add_starter("Replay", "Run the trace's kernels on this machine, and compare the results",
              [this] { run(Source::replay); });
  add_starter("Check", "Look for races and misused memory; this runs nothing",
              [this] { run(Source::check); });
  add_starter("Bench", "Time the kernels; save the report to have a baseline",
              [this] { run(Source::bench); });
  add_starter("Bench against…", "Time the kernels, and compare them with a saved baseline",
              [this] { run_against_baseline(); });
  auto* line = new QHBoxLayout;
  line->setContentsMargins(6, 0, 6, 0);
  line->addWidget(state_, 1);
  line->addWidget(progress_);
  line->addWidget(cancel_);
  auto* rows = new QVBoxLayout(this);
  rows->setContentsMargins({});
  rows->setSpacing(4);
  rows->addLayout(bar);
  rows->addLayout(line);
  rows->addWidget(table_, 1);

  connect(cancel_, &QPushButton::clicked, this, [this] { cancel(); });
  connect(table_, &QTableWidget::itemSelectionChanged, this, [this] {
    if (table_->selectionModel()->hasSelection())
      select_row(table_->selectedItems().front()->row());
  });
  connect(table_, &QTableWidget::cellClicked, this, [this](int row) { select_row(row); });
  connect(table_, &QTableWidget::cellActivated, this, [this](int row) {
    if (listed_.at(row)->difference) workspace_->memory_wanted();
  });
  workspace.current_changed.connect([this] { list_findings(); });
  workspace.reports_changed.connect([this] { list_findings(); });
  workspace.closing.connect([this](const Document& document) {
    if (&document == subject_) cancel();
  });
  list_findings();
}

FindingsPanel::~FindingsPanel() {
  for (QProcess* child : findChildren<QProcess*>()) end_child(*child);
}

void FindingsPanel::showEvent(QShowEvent*) {
  if (!std::exchange(has_asked_for_devices_, true)) list_devices();
}

void FindingsPanel::list_devices() {
  QProcess* lister = make_child(this, {"devices", "--json"});
  connect(lister, &QProcess::finished, this, [this, lister] {
    for (const auto entry :
         QJsonDocument::fromJson(lister->readAllStandardOutput())["devices"].toArray()) {
      const QJsonObject device = entry.toObject();
      const QString selector = device["selector"].toString();
      const QString adapter = device["adapter"].toString();
      device_->addItem(QString("%1  %2 (%3)").arg(selector, device["name"].toString(), adapter),
                       QStringList{"--device", selector, "--adapter", adapter});
    }
    lister->deleteLater();
  });
  lister->start();
}

void FindingsPanel::run_against_baseline() {
  const QString baseline = QFileDialog::getOpenFileName(
      this, "Choose a baseline from urr bench --json", {}, "Reports (*.json);;All files (*)");
  if (!baseline.isEmpty()) run(Source::bench, {"--baseline", baseline});
}

void FindingsPanel::run(Source source, const QStringList& words) {
  if (is_running() || workspace_->current() == nullptr) return;
  reading_.cancel();
  folder_ = std::make_shared<QTemporaryDir>();
  if (!folder_->isValid())
    return show_state("Cannot make a temporary folder: " + folder_->errorString(), true);
  subject_ = workspace_->current();
  source_ = source;
  messages_.clear();

  QStringList arguments{plain(name_of(source)), QFileInfo(subject_->path).absoluteFilePath(),
                        "--json"};
  if (source != Source::check) arguments += device_->currentData().toStringList() << "--progress";
  if (source == Source::replay) {
    arguments += {"--times", folder_->filePath("times.csv"), "--differences",
                  folder_->filePath("differences")};
    arguments += QProcess::splitCommand(options_->text());
  }
  child_ = make_child(this, arguments + words);
  child_->setReadChannel(QProcess::StandardError);
  connect(child_, &QProcess::readyReadStandardError, this, [this] { read_messages(); });
  connect(child_, &QProcess::finished, this, [this] { finish(); });
  connect(child_, &QProcess::errorOccurred, this, [this](QProcess::ProcessError error) {
    if (error != QProcess::FailedToStart) return;
    messages_ += "cannot start " + child_->program() + ": " + child_->errorString();
    finish();
  });
  progress_->setRange(0, 0);
  show_state("Running urr " + arguments.front() + "…");
  child_->start();
}

void FindingsPanel::read_messages() {
  constexpr QByteArrayView prefix = "urr: progress ";
  while (child_->canReadLine()) {
    const QByteArray line = child_->readLine().trimmed();
    if (line.startsWith(prefix)) {
      const QByteArrayList numbers = line.sliced(prefix.size()).split('/');
      progress_->setRange(0, 100);
      progress_->setValue(100 * numbers.front().toDouble() /
                          std::max(numbers.back().toDouble(), 1.0));
    } else if (!line.isEmpty()) {
      messages_ += plain(line.left(400).toStdString());
      if (messages_.size() > kept_messages) messages_.removeFirst();
    }
  }
}

void FindingsPanel::finish() {
  read_messages();
  QProcess* child = std::exchange(child_, nullptr);
  child->disconnect(this);
  child->deleteLater();
  // A kernel's printf may come before the report.
  const QByteArray output = child->readAllStandardOutput();
  const QByteArray json = output.sliced(output.lastIndexOf("\n{\n") + 1);
  const QString command = "urr " + plain(name_of(source_));
  if (json.trimmed().startsWith('{')) {
    show_state("Reading the report…");
    accept(*subject_, json, "the output of " + command, folder_);
  } else {
    show_state(command + " gave no report: " +
                   (messages_.isEmpty() ? child->errorString() : messages_.join('\n')),
               true);
  }
  folder_.reset();
}

void FindingsPanel::cancel() {
  reading_.cancel();
  subject_ = nullptr;
  if (!is_running()) return;
  end_child(*child_);
  std::exchange(child_, nullptr)->deleteLater();
  folder_.reset();
  show_state("Cancelled.");
}

/// The folder may go once the job is done, as a report holds its files open.
void FindingsPanel::accept(Document& document, const QByteArray& json, const QString& path,
                           const std::shared_ptr<QTemporaryDir>& folder) {
  const auto work = [this, &document, json, path, folder,
                     timeline = document.timeline](const std::stop_token&) -> Job::Result {
    try {
      const QString place =
          folder ? folder->filePath("differences") : QFileInfo(path).absolutePath();
      const timeline::Report report = parse_report(json.toStdString(), *timeline, native(place));
      const bool has_times = folder && QFileInfo(folder->filePath("times.csv")).size() != 0;
      return [this, &document, json, report,
              times = has_times
                          ? read_replay_times(native(folder->filePath("times.csv")), *timeline)
                          : nullptr] {
        last_report_ = json;
        workspace_->set_report(document, report, times);
        const auto& findings = report.findings;
        if (findings.empty() || findings[0].severity == Severity::note || findings[0].calls.empty())
          return;
        workspace_->select(selection_of(document, findings[0].calls[0]), true);
      };
    } catch (const Error& error) {
      return [this, message = "cannot use " + path + " as a report: " + plain(error.what())] {
        list_findings();
        workspace_->failed(message);
      };
    }
  };
  subject_ = &document;
  reading_.start(work);
}

void FindingsPanel::load_report(const QString& path) {
  QFile file(path);
  QString problem;
  if (workspace_->current() == nullptr) {
    problem = "open its trace first";
  } else if (is_running()) {
    problem = "wait for the run to end, or cancel it";
  } else if (QFileInfo::exists(path) && !QFileInfo(path).isFile()) {
    problem = "it is not a regular file";
  } else if (!file.open(QIODevice::ReadOnly)) {
    problem = file.errorString();
  }
  if (!problem.isEmpty())
    return workspace_->failed("cannot use " + path + " as a report: " + problem);
  // One that was given just before must not be dropped.
  if (reading_.is_running()) workspace_->settle();
  if (workspace_->current() != nullptr)
    accept(*workspace_->current(), file.read(largest_report), path, nullptr);
}

void FindingsPanel::save_report(const QString& path) {
  if (last_report_.isEmpty())
    return workspace_->failed("there is no report to save; run Replay, Check or Bench first");
  QSaveFile file(path);
  if (!file.open(QIODevice::WriteOnly) || file.write(last_report_) < 0 || !file.commit()) {
    workspace_->failed("cannot write " + path + ": " + file.errorString());
  }
}

void FindingsPanel::show_state(const QString& text, bool is_failure) {
  QPalette colours;
  if (is_failure) colours.setColor(QPalette::WindowText, theme().error);
  state_->setPalette(colours);
  state_->setText(text);
  for (QPushButton* button : starters_)
    button->setEnabled(!is_running() && workspace_->current() != nullptr);
  progress_->setVisible(is_running());
  cancel_->setVisible(is_running());
}

void FindingsPanel::list_findings() {
  const QSignalBlocker quiet(table_);
  table_->setRowCount(0);
  listed_.clear();
  QStringList summaries;
  const Document* document = workspace_->current();
  for (int source = 0; document != nullptr && source < timeline::Report::source_count; ++source) {
    const auto& report = document->reports[source];
    if (!report) continue;
    summaries += plain(name_of(report->source)) + ": " + plain(report->summary);
    for (const timeline::Finding& finding : report->findings) listed_.push_back(&finding);
  }
  std::ranges::stable_sort(listed_, std::greater(), &timeline::Finding::severity);
  if (listed_.size() > most_listed) {
    summaries += "The first " + count_text(most_listed) + " findings are listed.";
    listed_.resize(most_listed);
  }
  table_->setRowCount(listed_.size());
  for (int row = 0; const timeline::Finding* finding : listed_) {
    QStringList calls;
    QStringList names;
    for (const CallId call : finding->calls) {
      calls += QString::number(number(call));
      const auto span = selection_of(*workspace_->current(), call).span();
      names += plain(document->timeline->names[span->name].brief);
    }
    names.removeDuplicates();
    for (int column = 0;
         const QString& text : {plain(finding->kind), finding->kernel ? "all" : calls.join(", "),
                                names.join(", "), plain(finding->text)}) {
      auto* item = new QTableWidgetItem(text);
      item->setToolTip(tooltip(text));
      if (column == 0) item->setForeground(theme().of(finding->severity));
      table_->setItem(row, column++, item);
    }
    ++row;
  }
  if (is_running()) return;
  show_state(
      summaries.isEmpty()
          ? "What a replay, a check or a benchmark finds is listed here and marked on the timeline."
          : summaries.join('\n'));
}

void FindingsPanel::select_row(int row) {
  const timeline::Finding& finding = *listed_.at(row);
  if (!finding.calls.empty())
    workspace_->select(selection_of(*workspace_->current(), finding.calls.front()), true);
}

void FindingsPanel::select_next() {
  const int count = std::ranges::count_if(
      listed_, [](const auto* finding) { return finding->severity != Severity::note; });
  if (count == 0) return;
  const int row = (table_->currentRow() + 1) % count;
  table_->selectRow(row);
  select_row(row);
}

}  // namespace urr::viewer
