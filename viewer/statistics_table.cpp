#include "viewer/statistics_table.hpp"

#include <QBoxLayout>
#include <QComboBox>
#include <QHeaderView>
#include <QLabel>
#include <QPainter>
#include <QStyledItemDelegate>
#include <QTableWidget>
#include <cmath>

namespace urr::viewer {
namespace {

using timeline::Distribution;

enum Column : std::uint8_t {
  name_column,
  count_column,
  total_column,
  median_column,
  p95_column,
  bandwidth_column,
  replay_column,
  ratio_column,
  histogram_column
};
constexpr int place_role = Qt::UserRole;
constexpr int colour_role = Qt::UserRole + 1;

/// Sorts by its value, and not by its text.
class NumberItem : public QTableWidgetItem {
 public:
  NumberItem(const QString& text, double value) : QTableWidgetItem(text), value_(value) {
    setTextAlignment(Qt::AlignRight | Qt::AlignVCenter);
  }
  bool operator<(const QTableWidgetItem& other) const override {
    return value_ < static_cast<const NumberItem&>(other).value_;
  }

 private:
  double value_;
};

/// Bars between the shortest and the longest length, on a logarithmic axis.
class HistogramPainter : public QStyledItemDelegate {
 public:
  HistogramPainter(QObject* parent, const std::vector<Distribution>& distributions)
      : QStyledItemDelegate(parent), distributions_(&distributions) {}

  void paint(QPainter* painter, const QStyleOptionViewItem& option,
             const QModelIndex& index) const override {
    QStyledItemDelegate::paint(painter, option, index);
    const Distribution& shown =
        distributions_->at(index.siblingAtColumn(name_column).data(place_role).toInt());
    const int label = option.fontMetrics.horizontalAdvance("000.00 ms") + 6;
    QRect box = option.rect.adjusted(label + 6, 2, -label - 6, -2);
    if (box.width() < 30) box = option.rect.adjusted(6, 2, -6, -2);
    box.setWidth(std::min(box.width(), 240));
    const int bars = std::clamp<int>(shown.histogram.size(), 1, std::max(box.width() / 3, 1));
    std::vector<double> counts(bars);
    for (std::size_t bucket = 0; bucket < shown.histogram.size(); ++bucket) {
      counts[bucket * bars / shown.histogram.size()] += shown.histogram[bucket];
    }
    const double most = std::ranges::max(counts);
    painter->save();
    painter->setClipRect(option.rect);
    painter->fillRect(box.left(), box.bottom(), box.width(), 1, theme().line);
    for (int bar = 0; bar < bars; ++bar) {
      const int left = box.left() + bar * box.width() / bars;
      const int right = box.left() + (bar + 1) * box.width() / bars;
      const int height =
          counts[bar] > 0 ? 1 + std::ceil((box.height() - 1) * counts[bar] / most) : 0;
      painter->fillRect(left, box.bottom() + 1 - height, right - left - 1, height,
                        index.data(colour_role).value<QColor>());
    }
    if (box.left() > option.rect.left() + label) {
      painter->setPen(theme().faint);
      painter->drawText(QRect(option.rect.left(), box.top(), label, box.height()),
                        Qt::AlignRight | Qt::AlignVCenter, length_text(shown.shortest));
      painter->drawText(QRect(box.right() + 6, box.top(), label, box.height()), Qt::AlignVCenter,
                        length_text(shown.longest));
    }
    painter->restore();
  }

 private:
  const std::vector<Distribution>* distributions_;
};

}  // namespace

StatisticsTable::StatisticsTable(Workspace& workspace)
    : workspace_(&workspace),
      subject_(new QComboBox),
      scope_(new QLabel),
      table_(new QTableWidget(0, histogram_column + 1)),
      measuring_(workspace) {
  subject_->setObjectName("subject");
  subject_->addItems({"Kernels and transfers, on the device", "Functions, on the host"});
  table_->setObjectName("statistics");
  set_up_table(*table_);
  table_->setHorizontalHeaderLabels(
      {"Name", "Count", "Total", "Median", "p95", "Bandwidth", "Replay", "Ratio", "Histogram"});
  table_->horizontalHeaderItem(replay_column)->setToolTip("The median in the replay");
  table_->horizontalHeaderItem(ratio_column)
      ->setToolTip(
          "The replay's median over the recording's. Recording disturbs times, so leave verdicts "
          "to Bench.");
  table_->setItemDelegateForColumn(histogram_column, new HistogramPainter(this, distributions_));
  table_->horizontalHeader()->setSortIndicator(total_column, Qt::DescendingOrder);
  const int digit = fontMetrics().horizontalAdvance('0');
  table_->setColumnWidth(name_column, 32 * digit);
  for (int column = count_column; column < histogram_column; ++column) {
    table_->setColumnWidth(column, (column == bandwidth_column ? 13
                                    : column == ratio_column   ? 8
                                                               : 11) *
                                       digit);
    QTableWidgetItem* title = table_->horizontalHeaderItem(column);
    title->setTextAlignment(Qt::AlignRight | Qt::AlignVCenter);
    // Room for the arrow of the sorted column.
    title->setText(title->text() + "   ");
  }

  auto* bar = new QHBoxLayout;
  bar->setContentsMargins(4, 4, 6, 0);
  bar->addWidget(subject_);
  bar->addSpacing(6);
  bar->addWidget(scope_, 1);
  auto* rows = new QVBoxLayout(this);
  rows->setContentsMargins({});
  rows->setSpacing(4);
  rows->addLayout(bar);
  rows->addWidget(table_);

  connect(subject_, &QComboBox::currentIndexChanged, this, [this] { invalidate(); });
  connect(table_, &QTableWidget::cellClicked, this,
          [this](int row) { workspace_->highlight(distribution_at(row).name); });
  connect(table_, &QTableWidget::currentCellChanged, this, [this](int row) {
    if (!is_following_ && row >= 0 && table_->selectionModel()->hasSelection())
      workspace_->highlight(distribution_at(row).name);
  });
  const auto select_longest = [this](int row) {
    const Place place = subject_->currentIndex() == 0 ? Place::queue : Place::thread;
    workspace_->select({workspace_->current(), distribution_at(row).longest_call, place}, true);
  };
  connect(table_, &QTableWidget::cellActivated, this, select_longest);
  workspace.current_changed.connect([this] {
    fill({}, {});
    invalidate();
  });
  workspace.range_changed.connect([this] { invalidate(); });
  workspace.reports_changed.connect([this] { invalidate(); });
  workspace.selection_changed.connect([this](bool) { show_selection(); });
  fill({}, {});
}

const Distribution& StatisticsTable::distribution_at(int row) const {
  return distributions_.at(table_->item(row, name_column)->data(place_role).toInt());
}

void StatisticsTable::showEvent(QShowEvent*) {
  if (is_stale_) invalidate();
}

void StatisticsTable::invalidate() {
  measuring_.cancel();
  scope_->clear();
  const Document* document = workspace_->current();
  is_stale_ = !isVisible();
  if (is_stale_ || document == nullptr) return;
  scope_->setText("Measuring…");
  const auto& range = workspace_->range();
  const Interval interval = range ? range->shifted(-document->offset) : Interval();
  measuring_.start([this, interval, timeline = document->timeline,
                    replay = document->replayed.schedule,
                    of_calls = subject_->currentIndex() == 1](const std::stop_token& stop) {
    return [this,
            recorded = of_calls ? measure(timeline->calls, interval, stop)
                                : measure(timeline->schedule, interval, stop),
            replayed = replay && !of_calls ? measure(*replay, {}, stop) : Distributions()] {
      fill(recorded, replayed);
      const auto& measured = workspace_->range();
      scope_->setText(recorded.empty() ? "Nothing was timed here"
                      : measured       ? "In the range of " + length_text(measured->length())
                                       : "In the whole run; double-click a row for its longest");
    };
  });
}

void StatisticsTable::fill(Distributions recorded, const Distributions& replayed) {
  is_following_ = true;
  table_->setSortingEnabled(false);
  table_->setRowCount(0);
  distributions_ = std::move(recorded);
  table_->setRowCount(distributions_.size());
  for (int row = 0; const Distribution& shown : distributions_) {
    const timeline::Name& name = workspace_->current()->timeline->names[shown.name];
    auto* title = new QTableWidgetItem(plain(name.brief));
    title->setData(place_role, row);
    title->setToolTip(tooltip(plain(name.full)));
    table_->setItem(row, name_column, title);
    const auto set = [&](int column, const QString& text, double value) {
      table_->setItem(row, column, new NumberItem(text, value));
    };
    set(count_column, count_text(shown.count), shown.count);
    set(total_column, length_text(shown.total), shown.total);
    set(median_column, length_text(shown.median), shown.median);
    set(p95_column, length_text(shown.p95), shown.p95);
    set(bandwidth_column, shown.bytes != 0 ? bandwidth_text(shown.bytes_per_second()) : "",
        shown.bytes_per_second());
    const auto again = std::ranges::find(replayed, shown.name, &Distribution::name);
    const Time median = again != replayed.end() ? again->median : 0;
    const double ratio = shown.median > 0 ? static_cast<double>(median) / shown.median : 0;
    set(replay_column, median > 0 ? length_text(median) : "", median);
    set(ratio_column, ratio > 0 ? "×" + QString::number(ratio, 'f', 2) : "", ratio);
    set(histogram_column, {}, shown.longest);
    table_->item(row, histogram_column)
        ->setData(colour_role,
                  name.kind == timeline::Kind::other ? theme().faint : theme().of(name.kind));
    for (const timeline::Finding* finding :
         workspace_->current()->findings_at(shown.longest_call)) {
      if (finding->kernel != shown.name || finding->severity != Severity::error) continue;
      title->setForeground(theme().error);
      title->setText(plain(finding->kind + ": " + name.brief));
    }
    ++row;
  }
  table_->setColumnHidden(bandwidth_column, subject_->currentIndex() == 1);
  for (const int column : {replay_column, ratio_column})
    table_->setColumnHidden(column, replayed.empty());
  table_->setSortingEnabled(true);
  show_selection();
}

void StatisticsTable::show_selection() {
  Selection selection = workspace_->selection();
  selection.place = subject_->currentIndex() == 0 ? Place::queue : Place::thread;
  const auto span = selection.span();
  is_following_ = true;
  table_->clearSelection();
  for (int row = 0; span && row < table_->rowCount(); ++row) {
    if (distribution_at(row).name == span->name) table_->selectRow(row);
  }
  is_following_ = false;
}

}  // namespace urr::viewer
