#include "viewer/call_table.hpp"

#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QTableView>

#include "analysis/timeline/statistics.hpp"
#include "support/error.hpp"

namespace urr::viewer {
namespace {

using Numbers = std::vector<std::uint32_t>;
using timeline::Outcome;

enum Column : std::uint8_t {
  call_column,
  time_column,
  length_column,
  thread_column,
  function_column,
  command_column,
  arguments_column
};
constexpr std::array titles{"Call",     "Time", "Took", "Thread", "Function", "Kernel or command",
                            "Arguments"};
/// In digits.
constexpr std::array widths{9, 15, 9, 7, 23, 18};
/// A view adds up the heights of its rows in an int.
constexpr std::size_t most_rows = 50'000'000;
constexpr std::size_t cached_rows = 1000;

}  // namespace

class CallModel : public QAbstractTableModel {
 public:
  using QAbstractTableModel::QAbstractTableModel;

  /// Without numbers, it lists every call.
  void list(Document* document, std::shared_ptr<const Numbers> numbers) {
    beginResetModel();
    document_ = document;
    numbers_ = std::move(numbers);
    arguments_.clear();
    endResetModel();
  }

  std::size_t size() const {
    return numbers_               ? numbers_->size()
           : document_ != nullptr ? document_->timeline->calls.size()
                                  : 0;
  }
  CallId call_at(int row) const { return CallId{numbers_ ? (*numbers_)[row] : row + 1ULL}; }
  /// The first row whose call is not before this one.
  int row_from(CallId call) const {
    if (!numbers_) return std::max<std::int64_t>(number(call), 1) - 1;
    return std::ranges::lower_bound(*numbers_, number(call)) - numbers_->begin();
  }

  int rowCount(const QModelIndex&) const override { return std::min(size(), most_rows); }
  int columnCount(const QModelIndex&) const override { return titles.size(); }

  QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
    if (orientation != Qt::Horizontal) return {};
    if (role == Qt::TextAlignmentRole) return alignment_of(section);
    return role == Qt::DisplayRole ? titles.at(section) : QVariant();
  }

  QVariant data(const QModelIndex& index, int role) const override {
    const CallId call = call_at(index.row());
    if (role == Qt::DisplayRole) return text_of(call, index.column());
    if (role == Qt::TextAlignmentRole) return alignment_of(index.column());
    if (role == Qt::ToolTipRole && index.column() >= function_column) {
      return tooltip(text_of(call, index.column()));
    }
    if (role != Qt::ForegroundRole) return {};
    if (const auto mark = document_->marks.find(call); mark != document_->marks.end()) {
      return theme().of(mark->second->severity);
    }
    const Outcome outcome = document_->timeline->calls.label(call).outcome;
    if (outcome != Outcome::succeeded)
      return outcome == Outcome::failed ? theme().warning : theme().error;
    return {};
  }

 private:
  static QVariant alignment_of(int column) {
    if (column == thread_column) return Qt::AlignCenter;
    return (Qt::AlignVCenter | (column <= length_column ? Qt::AlignRight : Qt::AlignLeft)).toInt();
  }

  QString text_of(CallId call, int column) const {
    const timeline::Timeline& timeline = *document_->timeline;
    const timeline::Span span = timeline.calls.span(call);
    const timeline::Label& label = timeline.calls.label(call);
    switch (column) {
      case call_column: return QString::number(number(call));
      case time_column: return time_text(span.time.begin + document_->offset);
      case length_column:
        return label.outcome != Outcome::never_returned ? length_text(span.time.length()) : "";
      case thread_column: return plain(timeline.threads[label.thread].title).section(' ', -1);
      case function_column: return plain(timeline.names[span.name].full);
      case command_column:
        if (const auto* command = timeline.schedule.find(call))
          return plain(timeline.names[command->name].brief);
        return timeline.kernel_of(label) != nullptr ? plain(timeline.kernel_of(label)->brief) : "";
      default: return arguments_of(call, label.outcome);
    }
  }

  QString arguments_of(CallId call, Outcome outcome) const try {
    if (arguments_.size() > cached_rows) arguments_.clear();
    QString& text = arguments_[call];
    if (!text.isEmpty()) return text;
    const timeline::Description about = document_->lookup.describe(call);
    QStringList parts;
    for (const timeline::Argument& argument : about.arguments) {
      const std::string value = argument.value.plain();
      if (value != "null") parts += plain(argument.name) + "=" + plain(value.substr(0, 200));
    }
    return text =
               (outcome != Outcome::succeeded ? plain(about.result) + ": " : "") + parts.join(", ");
  } catch (const Error& error) {
    return plain(error.what());
  }

  Document* document_ = nullptr;
  std::shared_ptr<const Numbers> numbers_;
  mutable std::map<CallId, QString> arguments_;
};

CallTable::CallTable(Workspace& workspace)
    : workspace_(&workspace),
      model_(new CallModel(this)),
      table_(new QTableView),
      search_(new QLineEdit),
      sort_(new QComboBox),
      thread_(new QComboBox),
      in_arguments_(new QCheckBox("In arguments too")),
      in_range_(new QCheckBox("In the range")),
      name_filter_(new QPushButton),
      count_(new QLabel),
      filtering_(workspace) {
  table_->setObjectName("calls");
  table_->setModel(model_);
  set_up_table(*table_);
  for (int column = 0; const int digits : widths) {
    table_->setColumnWidth(column++, fontMetrics().horizontalAdvance('0') * digits + 8);
  }
  search_->setObjectName("search");
  search_->setPlaceholderText("Function, kernel, call number or usm#3");
  search_->setClearButtonEnabled(true);
  sort_->setObjectName("sort");
  sort_->addItems(
      {"All calls", "Commands", "All but queries", "Waits", "Failed", "Never finished"});
  thread_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  in_arguments_->setObjectName("in arguments");
  in_arguments_->setToolTip("Reads the whole file, which takes some seconds for a million calls");
  in_range_->setObjectName("in range");
  name_filter_->setToolTip("Chosen in Statistics; click to list all again");
  name_filter_->hide();

  auto* bar = new QHBoxLayout;
  bar->setContentsMargins(4, 4, 6, 0);
  bar->addWidget(search_, 1);
  for (QWidget* widget :
       std::array<QWidget*, 6>{name_filter_, sort_, thread_, in_arguments_, in_range_, count_}) {
    bar->addWidget(widget);
  }
  auto* rows = new QVBoxLayout(this);
  rows->setContentsMargins({});
  rows->setSpacing(4);
  rows->addLayout(bar);
  rows->addWidget(table_);

  const auto refilter = [this] { apply_filter(); };
  connect(search_, &QLineEdit::textChanged, this, refilter);
  connect(search_, &QLineEdit::returnPressed, this, [this] { step(true); });
  for (QComboBox* box : {sort_, thread_}) connect(box, &QComboBox::activated, this, refilter);
  for (QCheckBox* box : {in_arguments_, in_range_})
    connect(box, &QCheckBox::toggled, this, refilter);
  connect(name_filter_, &QPushButton::clicked, this,
          [this] { workspace_->highlight(std::nullopt); });
  connect(table_->selectionModel(), &QItemSelectionModel::selectionChanged, this,
          [this](const QItemSelection& rows_now) {
            if (is_following_ || rows_now.isEmpty()) return;
            workspace_->select(
                selection_of(*workspace_->current(), model_->call_at(rows_now.front().top())),
                true);
          });

  workspace.current_changed.connect([this] { start_over(); });
  workspace.selection_changed.connect([this](bool) { show_selection(); });
  workspace.range_changed.connect([this] {
    if (in_range_->isChecked()) apply_filter();
  });
  workspace.highlight_changed.connect([this](std::optional<std::uint32_t> name) {
    if (std::exchange(name_, name) == name) return;
    name_filter_->setVisible(name.has_value());
    if (name) {
      const QString text = plain(workspace_->current()->timeline->names[*name].brief);
      name_filter_->setText(fontMetrics().elidedText(text, Qt::ElideRight, 160).replace("&", "&&") +
                            " ×");
    }
    apply_filter();
  });
  workspace.history_wanted.connect([this](timeline::Object object) {
    sort_->setCurrentIndex(0);
    thread_->setCurrentIndex(0);
    in_range_->setChecked(false);
    workspace_->highlight(std::nullopt);
    search_->setText(plain(object.name()));
    apply_filter();
  });
  start_over();
}

void CallTable::focus_search() {
  search_->setFocus();
  search_->selectAll();
}

void CallTable::start_over() {
  model_->list(nullptr, nullptr);
  thread_->clear();
  thread_->addItem("All threads");
  if (const Document* document = workspace_->current()) {
    for (const timeline::Lane& lane : document->timeline->threads)
      thread_->addItem(plain(lane.title));
  }
  apply_filter();
}

void CallTable::apply_filter() {
  filtering_.cancel();
  steps_when_done_ = false;
  Document* document = workspace_->current();
  if (document == nullptr) return count_->clear();

  timeline::CallFilter filter{
      .sort = static_cast<timeline::CallFilter::Sort>(sort_->currentIndex()), .name = name_};
  if (thread_->currentIndex() > 0) filter.thread = thread_->currentIndex() - 1;
  if (in_range_->isChecked() && workspace_->range())
    filter.interval = workspace_->range()->shifted(-document->offset);
  const QString typed = search_->text().trimmed();
  const std::string text = typed.toStdString();
  const auto object = timeline::Object::parse(text);
  const bool reads_arguments = in_arguments_->isChecked() && !object && !text.empty();
  if (!object && !reads_arguments && typed.toULongLong() == 0) filter.text = text;

  const auto show = [this, document, object](const std::shared_ptr<const Numbers>& numbers) {
    model_->list(document, numbers);
    count_->setText((object ? "History: " : "") +
                    (numbers ? count_text(numbers->size()) + " of " : "") +
                    count_text(document->timeline->calls.size()) + " calls");
    show_selection();
    if (std::exchange(steps_when_done_, false)) step(true);
  };
  if (!object && !reads_arguments && filter.passes_all()) return show(nullptr);
  count_->setText("Searching…");
  filtering_.start([=, timeline = document->timeline](const std::stop_token& stop) {
    Numbers among;
    if (object) among = history_of(*timeline, *object, stop);
    if (reads_arguments) among = search_arguments(*timeline, text, stop);
    const auto numbers = std::make_shared<const Numbers>(
        filter_calls(*timeline, filter, object || reads_arguments ? &among : nullptr, stop));
    return [show, numbers] { show(numbers); };
  });
}

void CallTable::step(bool forwards) {
  Document* document = workspace_->current();
  if (document == nullptr) return;
  if (const CallId typed{search_->text().toULongLong()};
      !in_arguments_->isChecked() && typed != CallId::none) {
    return workspace_->select(selection_of(*document, typed), true);
  }
  steps_when_done_ = filtering_.is_running();
  const int rows = model_->rowCount({});
  if (steps_when_done_ || rows == 0) return;
  const CallId from = workspace_->selection().call;
  const int row =
      forwards ? model_->row_from(CallId{number(from) + 1}) : model_->row_from(from) - 1;
  workspace_->select(selection_of(*document, model_->call_at((row + rows) % rows)), true);
}

void CallTable::show_selection() {
  const CallId call = workspace_->selection().call;
  const int row = model_->row_from(call);
  is_following_ = true;
  if (row < model_->rowCount({}) && model_->call_at(row) == call) {
    const QModelIndex index = model_->index(row, 0);
    const bool is_visible =
        table_->viewport()->rect().contains(0, table_->rowViewportPosition(row));
    if (table_->currentIndex().row() != row || !table_->selectionModel()->hasSelection())
      table_->setCurrentIndex(index);
    if (!is_visible) table_->scrollTo(index, QAbstractItemView::PositionAtCenter);
  } else {
    table_->clearSelection();
  }
  is_following_ = false;
}

}  // namespace urr::viewer
