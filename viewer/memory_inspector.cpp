#include "viewer/memory_inspector.hpp"

#include <QBoxLayout>
#include <QComboBox>
#include <QHeaderView>
#include <QLabel>
#include <QMouseEvent>
#include <QPainter>
#include <QPushButton>
#include <QScrollBar>
#include <QSpinBox>
#include <QStackedWidget>
#include <QTableView>
#include <bit>
#include <cmath>
#include <cstring>

#include "support/error.hpp"
#include "support/text.hpp"

namespace urr::viewer {
namespace {

/// A larger payload is shown in parts.
constexpr std::uint64_t part_size = 16 << 20;
constexpr std::array captions{"Expected", "Actual", "Where they differ"};
enum Sheet : std::uint8_t { table_sheet, heat_sheet, message_sheet };

/// From dark blue through green to yellow, rising steadily in brightness.
QRgb heat_of(double share) {
  constexpr std::array<QRgb, 5> stops{0x440154, 0x3b528b, 0x21918c, 0x5ec962, 0xfde725};
  const double place = std::clamp(share, 0.0, 1.0) * (stops.size() - 1);
  const std::size_t low = std::min<std::size_t>(place, stops.size() - 2);
  const auto mix = [&](int (*channel)(QRgb)) {
    return static_cast<int>(std::lerp(channel(stops[low]), channel(stops[low + 1]), place - low));
  };
  return qRgb(mix(qRed), mix(qGreen), mix(qBlue));
}

QString value_text(ElementType type, const std::byte* element) {
  if (element == nullptr) return "··";
  return QString::fromStdString(type == ElementType::bytes ? hex({element, 1})
                                                           : element_text(type, element));
}

/// In letters: enough for nearly any value.
int text_width(ElementType type) {
  if (type == ElementType::bytes) return 2;
  return is_floating(type) ? (size_of(type) == 8 ? 20 : 12)
                           : std::min<int>(2 * size_of(type) + 2, 20);
}

}  // namespace

const std::byte* MemoryView::at(std::size_t side, std::size_t index) const {
  const std::size_t first = index * size_of(type);
  const bool is_known = index < count() && sides[side].is_known[first] &&
                        sides[side].is_known[first + size_of(type) - 1];
  return is_known ? &sides[side].bytes[first] : nullptr;
}

bool MemoryView::differs(std::size_t index) const {
  const std::size_t size = size_of(type);
  return sides.size() == 2 && index < count() &&
         std::memcmp(&sides[0].bytes[index * size], &sides[1].bytes[index * size], size) != 0;
}

QString MemoryView::describe(std::size_t index) const {
  QString text = QString("index %1, row %2, column %3: ")
                     .arg(offset / size_of(type) + index)
                     .arg(index / width)
                     .arg(index % width);
  if (at(0, index) == nullptr) return text + "not recorded";
  if (!differs(index)) return text + value_text(type, at(0, index));
  return text + "expected " + value_text(type, at(0, index)) + ", got " +
         value_text(type, at(1, index));
}

class ValueModel : public QAbstractTableModel {
 public:
  ValueModel(QObject* parent, const MemoryView& view, std::size_t side)
      : QAbstractTableModel(parent), view_(&view), side_(side) {}

  void set_shown(bool is_shown) {
    beginResetModel();
    is_shown_ = is_shown && side_ < view_->sides.size();
    endResetModel();
  }

  int rowCount(const QModelIndex&) const override { return is_shown_ ? view_->height() : 0; }
  int columnCount(const QModelIndex&) const override { return is_shown_ ? view_->width : 0; }

  QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
    if (role == Qt::TextAlignmentRole) return (Qt::AlignRight | Qt::AlignVCenter).toInt();
    if (role != Qt::DisplayRole) return {};
    const bool is_hex = view_->type == ElementType::bytes;
    if (orientation == Qt::Horizontal)
      return is_hex ? QString::number(section, 16) : "+" + QString::number(section);
    const std::uint64_t first = view_->offset / size_of(view_->type) + section * view_->width;
    return is_hex ? QString::number(first, 16).rightJustified(8, '0') : QString::number(first);
  }

  QVariant data(const QModelIndex& cell, int role) const override {
    const std::size_t index = cell.row() * view_->width + cell.column();
    if (index >= view_->count()) return {};
    switch (role) {
      case Qt::DisplayRole: return value_text(view_->type, view_->at(side_, index));
      case Qt::ToolTipRole: return view_->describe(index);
      case Qt::TextAlignmentRole: return (Qt::AlignRight | Qt::AlignVCenter).toInt();
      case Qt::BackgroundRole: return view_->differs(index) ? theme().error : QVariant();
      case Qt::ForegroundRole: return view_->differs(index) ? ink_on(theme().error) : QVariant();
      default: return {};
    }
  }

 private:
  const MemoryView* view_;
  std::size_t side_;
  bool is_shown_ = false;
};

/// A picture for each side on one scale, and with two sides a third of where they differ.
class HeatMap : public QWidget {
 public:
  explicit HeatMap(const MemoryView& view) : view_(&view) {
    setObjectName("heat map");
    setMouseTracking(true);
  }

  void measure() {
    low_ = std::numeric_limits<double>::max();
    high_ = std::numeric_limits<double>::lowest();
    for (std::size_t side = 0; side < view_->sides.size(); ++side) {
      for (std::size_t index = 0, count = view_->count(); index < count; ++index) {
        const std::byte* element = view_->at(side, index);
        const double value = element != nullptr ? value_of(element) : NAN;
        if (!std::isfinite(value)) continue;
        low_ = std::min(low_, value);
        high_ = std::max(high_, value);
      }
    }
    if (low_ > high_) low_ = high_ = 0;
    images_.clear();
    update();
  }

  std::function<void(std::size_t index, bool is_click)> on_point;

 protected:
  void resizeEvent(QResizeEvent*) override { images_.clear(); }
  void mouseMoveEvent(QMouseEvent* event) override { point_at(event->pos(), false); }
  void mousePressEvent(QMouseEvent* event) override { point_at(event->pos(), true); }

  void paintEvent(QPaintEvent*) override {
    QPainter painter(this);
    painter.fillRect(rect(), theme().background);
    if (view_->count() == 0 || box_of(0).isEmpty()) return;
    painter.setPen(theme().text);
    for (std::size_t pane = 0; pane < panes(); ++pane) {
      const QRect box = box_of(pane);
      if (images_.size() == pane) images_.push_back(draw(pane, box.size() * devicePixelRatio()));
      painter.drawImage(box, images_[pane]);
      painter.drawText(box.left(), box.top() - 5,
                       panes() > 1
                           ? captions.at(pane)
                           : QString("%1 rows of %2").arg(view_->height()).arg(view_->width));
    }
    const QRect bar(width() - legend_width(), box_of(0).top(), 12,
                    box_of(0).height() - 2 * fontMetrics().height());
    for (int y = 0; y < bar.height(); ++y) {
      painter.fillRect(bar.left(), bar.bottom() - y, bar.width(), 1,
                       QColor(heat_of(1.0 * y / bar.height())));
    }
    const QRect labels = bar.adjusted(18, 0, legend_width(), 0);
    painter.drawText(labels, Qt::AlignTop, QString::number(high_, 'g', 5));
    painter.drawText(labels, Qt::AlignBottom, QString::number(low_, 'g', 5));
    if (!is_floating(view_->type)) return;
    painter.fillRect(bar.left(), box_of(0).bottom() - 11, 12, 12, QColor(not_finite));
    painter.drawText(labels.left(), box_of(0).bottom(), "NaN, inf");
  }

 private:
  static constexpr QRgb not_finite = 0xffff80ff;
  static constexpr int gap = 10;

  double value_of(const std::byte* element) const {
    return element_value(view_->type == ElementType::bytes ? ElementType::u8 : view_->type,
                         element);
  }
  std::size_t panes() const { return view_->sides.size() == 2 ? 3 : 1; }
  int legend_width() const { return fontMetrics().horizontalAdvance("-0.0000e+00") + 24; }

  QRect box_of(std::size_t pane) const {
    const int top = fontMetrics().height() + 8;
    const int each = (width() - legend_width() - gap) / static_cast<int>(panes());
    return {gap + static_cast<int>(pane) * each, top, each - gap, height() - top - gap};
  }

  QImage draw(std::size_t pane, QSize room) const {
    const std::size_t columns = view_->width;
    const std::size_t rows = view_->height();
    // A coarser third picture makes a single wrong element large enough to see.
    if (pane == 2) room = (room / (3 * devicePixelRatio())).expandedTo({1, 1});
    QImage image(std::min<std::size_t>(room.width(), columns),
                 std::min<std::size_t>(room.height(), rows), QImage::Format_RGB32);
    image.fill(theme().heading);
    for (std::size_t index = 0, count = pane == 2 ? view_->count() : 0; index < count; ++index) {
      if (!view_->differs(index)) continue;
      image.setPixel(index % columns * image.width() / columns,
                     index / columns * image.height() / rows, theme().error.rgb());
    }
    for (int y = 0; pane != 2 && y < image.height(); ++y) {
      for (int x = 0; x < image.width(); ++x) {
        const std::byte* element =
            view_->at(pane, y * rows / image.height() * columns + x * columns / image.width());
        if (element == nullptr) continue;
        const double value = value_of(element);
        const double share = high_ > low_ ? (value / 2 - low_ / 2) / (high_ / 2 - low_ / 2) : 0;
        image.setPixel(x, y,
                       std::isfinite(value) && std::isfinite(share) ? heat_of(share) : not_finite);
      }
    }
    return image;
  }

  void point_at(QPoint point, bool is_click) const {
    for (std::size_t pane = 0; pane < panes(); ++pane) {
      const QRect box = box_of(pane);
      if (box.isEmpty() || !box.contains(point)) continue;
      const std::size_t index =
          (point.y() - box.top()) * view_->height() / box.height() * view_->width +
          (point.x() - box.left()) * view_->width / box.width();
      if (index < view_->count()) on_point(index, is_click);
    }
  }

  const MemoryView* view_;
  double low_ = 0;
  double high_ = 0;
  std::vector<QImage> images_;
};

MemoryInspector::MemoryInspector(Workspace& workspace)
    : workspace_(&workspace),
      bar_(new QWidget),
      payload_(new QComboBox),
      type_(new QComboBox),
      form_(new QComboBox),
      width_(new QSpinBox),
      part_(new QSpinBox),
      summary_(new QLabel),
      stack_(new QStackedWidget),
      message_(new QLabel),
      heat_map_(new HeatMap(view_)) {
  payload_->setObjectName("payload");
  payload_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  payload_->setMinimumContentsLength(28);
  type_->setObjectName("type");
  type_->addItem("hex");
  for (int type = 1; type < element_type_count; ++type)
    type_->addItem(plain(name_of(static_cast<ElementType>(type))));
  form_->setObjectName("form");
  form_->addItems({"Table", "Heat map"});
  width_->setObjectName("width");
  width_->setRange(1, 1 << 16);
  width_->setSuffix(" a row");
  width_->setKeyboardTracking(false);
  part_->setPrefix("part ");
  auto* next = new QPushButton("Next difference");
  next_ = next;
  summary_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  message_->setTextFormat(Qt::PlainText);
  message_->setAlignment(Qt::AlignCenter);
  message_->setWordWrap(true);

  auto* sides = new QWidget;
  auto* grid = new QGridLayout(sides);
  grid->setContentsMargins({});
  grid->setVerticalSpacing(2);
  for (int side = 0; side < 2; ++side) {
    QTableView* table = tables_[side] = new QTableView;
    table->setObjectName(side == 0 ? "values" : "actual values");
    table->setFont(fixed_font());
    set_up_table(*table);
    table->setSelectionBehavior(QAbstractItemView::SelectItems);
    table->setModel(models_[side] = new ValueModel(this, view_, side));
    table->verticalHeader()->show();
    table->horizontalHeader()->setStretchLastSection(false);
    table->horizontalHeader()->setMinimumSectionSize(1);
    captions_[side] = new QLabel(captions.at(side));
    captions_[side]->setIndent(4);
    grid->addWidget(captions_[side], 0, side);
    grid->addWidget(table, 1, side);
    connect(table->selectionModel(), &QItemSelectionModel::currentChanged, this,
            [this](const QModelIndex& cell) {
              if (cell.isValid())
                summary_->setText(view_.describe(cell.row() * view_.width + cell.column()));
            });
  }
  for (int side = 0; side < 2; ++side) {
    for (const auto bar_of : {&QTableView::verticalScrollBar, &QTableView::horizontalScrollBar}) {
      connect((tables_[side]->*bar_of)(), &QScrollBar::valueChanged, (tables_[1 - side]->*bar_of)(),
              &QScrollBar::setValue);
    }
  }
  for (QWidget* sheet : std::array<QWidget*, 3>{sides, heat_map_, message_})
    stack_->addWidget(sheet);
  auto* bar = new QHBoxLayout(bar_);
  bar->setContentsMargins(4, 4, 6, 0);
  for (QWidget* widget : std::array<QWidget*, 6>{payload_, type_, form_, width_, part_, next_})
    bar->addWidget(widget);
  bar->addWidget(summary_, 1);
  auto* rows = new QVBoxLayout(this);
  rows->setContentsMargins({});
  rows->setSpacing(4);
  rows->addWidget(bar_);
  rows->addWidget(stack_);

  connect(payload_, &QComboBox::activated, this, [this] { choose_payload(); });
  for (QComboBox* box : {type_, form_})
    connect(box, &QComboBox::activated, this, [this] { choose_width(); });
  connect(part_, &QSpinBox::valueChanged, this, [this] { read_part(); });
  connect(width_, &QSpinBox::valueChanged, this, [this] { redraw(); });
  connect(next, &QPushButton::clicked, this, [this] { go_to_next_difference(); });
  heat_map_->on_point = [this](std::size_t index, bool is_click) {
    summary_->setText(view_.describe(index));
    if (is_click) go_to(index);
  };
  workspace.selection_changed.connect([this](bool) { list_payloads(); });
  workspace.reports_changed.connect([this] { list_payloads(); });
}

void MemoryInspector::showEvent(QShowEvent*) {
  if (is_stale_) list_payloads();
}

void MemoryInspector::show_message(const QString& text) {
  for (ValueModel* model : models_) model->set_shown(false);
  view_.sides.clear();
  message_->setText(text);
  stack_->setCurrentIndex(message_sheet);
  bar_->setVisible(!choices_.empty());
}

void MemoryInspector::list_payloads() try {
  choices_.clear();
  payload_->clear();
  is_stale_ = !isVisible();
  const Selection& selection = workspace_->selection();
  if (is_stale_ || !selection)
    return show_message("Select a copy or a kernel to see the memory recorded for it.");
  for (const timeline::Finding* finding : selection.document->findings_at(selection.call)) {
    const auto& difference = finding->difference;
    if (!difference) continue;
    choices_.push_back(
        {{difference->expected, difference->actual}, difference->type, difference->offset});
    payload_->addItem("Replay: " + plain(difference->expected.title));
  }
  for (timeline::Payload& payload : selection.document->lookup.payloads(selection.call)) {
    payload_->addItem(plain(payload.title));
    choices_.push_back({{std::move(payload)}});
  }
  if (!choices_.empty()) return choose_payload();
  show_message(QString("The trace holds no memory for call %1.\nWith \"urr record --outputs all\", "
                       "it holds what each command wrote.")
                   .arg(number(selection.call)));
} catch (const Error& error) {
  show_message(plain(error.what()));
}

void MemoryInspector::choose_payload() {
  const Choice& choice = choices_.at(payload_->currentIndex());
  const Range range = choice.sides.front().range;
  if (choice.type) type_->setCurrentIndex(static_cast<int>(*choice.type));
  const std::uint64_t wrong =
      std::clamp(choice.first_wrong.value_or(0), range.begin, range.end - 1) - range.begin;
  {
    const QSignalBlocker quiet(part_);
    part_->setRange(1, std::min<std::uint64_t>((range.size() - 1) / part_size + 1, 1 << 30));
    part_->setSuffix(" of " + QString::number(part_->maximum()));
    part_->setValue(wrong / part_size + 1);
  }
  part_->setVisible(part_->maximum() > 1);
  next_->setVisible(choice.sides.size() == 2);
  read_part();
}

void MemoryInspector::read_part() try {
  show_message({});
  const Choice& choice = choices_.at(payload_->currentIndex());
  const Range whole = choice.sides.front().range;
  view_.offset = whole.begin + (part_->value() - 1) * part_size;
  for (const timeline::Payload& side : choice.sides) {
    view_.sides.push_back(
        side.read({view_.offset, view_.offset + std::min(part_size, whole.end - view_.offset)}));
  }
  choose_width();
} catch (const Error& error) {
  show_message(plain(error.what()));
}

void MemoryInspector::choose_width() {
  if (view_.sides.empty()) return;
  for (ValueModel* model : models_) model->set_shown(false);
  const timeline::Payload& payload = choices_.at(payload_->currentIndex()).sides.front();
  view_.type = static_cast<ElementType>(type_->currentIndex());
  const std::size_t count = std::max<std::size_t>(view_.count(), 1);
  std::size_t columns = payload.pitch / size_of(view_.type);
  if (columns == 0 && payload.row_elements != 0 && view_.type != ElementType::bytes &&
      count % payload.row_elements == 0) {
    columns = payload.row_elements;
  }
  if (columns == 0 && form_->currentIndex() == heat_sheet) {
    const std::size_t root = std::lround(std::sqrt(count));
    columns = root * root == count ? root : std::bit_ceil(root);
  } else if (columns == 0) {
    const int letter = QFontMetrics(fixed_font()).horizontalAdvance('0');
    const int room = width() / static_cast<int>(view_.sides.size()) - 13 * letter;
    columns =
        std::bit_floor<unsigned>(std::clamp(room / (letter * text_width(view_.type) + 9), 1, 32));
  }
  {
    const QSignalBlocker quiet(width_);
    width_->setValue(std::min<std::size_t>(columns, width_->maximum()));
  }
  redraw();
}

void MemoryInspector::redraw() {
  if (view_.sides.empty()) return;
  view_.width = width_->value();
  const bool is_table = form_->currentIndex() == table_sheet;
  const bool compares = view_.sides.size() == 2;
  for (int side = 0; side < 2; ++side) {
    models_[side]->set_shown(is_table);
    tables_[side]->horizontalHeader()->setDefaultSectionSize(
        tables_[side]->fontMetrics().horizontalAdvance('0') * text_width(view_.type) + 9);
    captions_[side]->setVisible(compares);
  }
  tables_[1]->setVisible(compares);
  if (!is_table) heat_map_->measure();
  stack_->setCurrentIndex(form_->currentIndex());
  summary_->setText(plain(byte_count(view_.sides[0].bytes.size())));
  if (compares && is_table) go_to_next_difference();
}

void MemoryInspector::go_to(std::size_t index) {
  if (form_->currentIndex() != table_sheet) {
    // The rows stay as they are, so that the place is the one that was clicked.
    form_->setCurrentIndex(table_sheet);
    redraw();
  }
  layout()->activate();
  stack_->currentWidget()->layout()->activate();
  for (std::size_t side = 0; side < view_.sides.size(); ++side) {
    const QModelIndex cell = models_[side]->index(index / view_.width, index % view_.width);
    tables_[side]->selectionModel()->setCurrentIndex(
        cell,
        view_.differs(index) ? QItemSelectionModel::Clear : QItemSelectionModel::ClearAndSelect);
    tables_[side]->scrollTo(cell, QAbstractItemView::PositionAtCenter);
  }
}

void MemoryInspector::go_to_next_difference() {
  const QModelIndex cell = tables_[0]->currentIndex();
  const std::size_t first = cell.isValid() ? cell.row() * view_.width + cell.column() + 1 : 0;
  for (std::size_t step = 0, count = view_.count(); step < count; ++step) {
    if (view_.differs((first + step) % count)) return go_to((first + step) % count);
  }
}

}  // namespace urr::viewer
