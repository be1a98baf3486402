#include "viewer/timeline_view.hpp"

#include <QApplication>
#include <QMouseEvent>
#include <QPainter>
#include <QScrollBar>
#include <QToolTip>
#include <cmath>

#include "support/text.hpp"

namespace urr::viewer {
namespace {

constexpr int overview_height = 38;
/// Nanoseconds in a pixel, at the closest zoom.
constexpr double finest_step = 0.05;
constexpr double key_zoom = 1.3;

}  // namespace

/// The whole run, with the host's activity above the devices', and a frame around what is shown.
class Overview : public QWidget {
 public:
  Overview(const Workspace& workspace, TimelineView& view)
      : QWidget(&view), workspace_(&workspace), view_(&view) {
    setObjectName("overview");
    setAttribute(Qt::WA_OpaquePaintEvent);
    setCursor(Qt::PointingHandCursor);
    setToolTip("Drag the frame to move it, or drag elsewhere to zoom to that part");
  }

  void invalidate() {
    activity_ = {};
    update();
  }

 protected:
  void paintEvent(QPaintEvent*) override {
    if (activity_.size() != size()) draw_activity();
    QPainter painter(this);
    painter.drawImage(0, 0, activity_);
    if (workspace_->documents().empty()) return;
    const int gutter = view_->scene().gutter();
    painter.setPen(theme().faint);
    painter.drawText(QRect(8, 0, gutter, height()), Qt::AlignVCenter,
                     length_text(extent_.length()) + " in all");
    const QRect box = frame();
    painter.setClipRect(gutter, 0, width(), height());
    painter.fillRect(box, with_alpha(theme().accent, 35));
    painter.setPen(theme().accent);
    painter.drawRect(box);
  }

  void mousePressEvent(QMouseEvent* event) override {
    pressed_ = event->position().x();
    shown_ = view_->scene().visible();
    moves_frame_ =
        frame().adjusted(-3, 0, 3, 0).contains(event->pos()) && shown_.length() < extent_.length();
  }

  void mouseMoveEvent(QMouseEvent* event) override {
    const Time from = time_at(pressed_);
    const Time to = time_at(event->position().x());
    if (moves_frame_) {
      view_->show_interval(shown_.shifted(to - from));
    } else if (std::abs(event->position().x() - pressed_) > 2) {
      view_->show_interval({std::min(from, to), std::max(from, to)});
    }
  }

  void mouseReleaseEvent(QMouseEvent* event) override {
    if (moves_frame_ || std::abs(event->position().x() - pressed_) > 2) return;
    view_->show_interval(shown_.shifted(time_at(pressed_) - (shown_.begin + shown_.length() / 2)));
  }

 private:
  double step() const { return static_cast<double>(extent_.length()) / view_->scene().columns(); }
  Time time_at(double x) const { return extent_.begin + (x - view_->scene().gutter()) * step(); }
  int x_of(Time time) const {
    return view_->scene().gutter() +
           std::clamp((time - extent_.begin) / step(), 0.0, view_->scene().columns() - 1.0);
  }
  QRect frame() const {
    const Interval shown = view_->scene().visible();
    return {x_of(shown.begin) - 1, 1, std::max(x_of(shown.end) - x_of(shown.begin), 1) + 1,
            height() - 4};
  }

  void draw_activity() {
    extent_ = workspace_->extent();
    activity_ = QImage(size(), QImage::Format_RGB32);
    activity_.fill(theme().background);
    QPainter painter(&activity_);
    painter.fillRect(0, height() - 1, width(), 1, theme().line);
    const int columns = view_->scene().columns();
    const int gutter = view_->scene().gutter();
    std::array<std::vector<double>, 2> busy{std::vector<double>(columns),
                                            std::vector<double>(columns)};
    timeline::Picture picture;
    for (const auto& document : workspace_->documents()) {
      const auto add = [&](const std::vector<timeline::Lane>& lanes, std::vector<double>& sums) {
        for (const timeline::Lane& lane : lanes) {
          for (const timeline::Row& row : lane.rows) {
            row.draw({static_cast<double>(extent_.begin - document->offset), step(), columns},
                     picture);
            add_picture(picture, document->offset, sums);
          }
        }
      };
      add(document->timeline->threads, busy[0]);
      add(document->timeline->schedule.lanes, busy[1]);
    }
    const int half = (height() - 8) / 2;
    for (int part = 0; part < 2; ++part) {
      const double most = std::ranges::max(busy[part]);
      const QColor colour = theme().of(part == 0 ? timeline::Kind::other : timeline::Kind::kernel);
      for (int x = 0; x < columns; ++x) {
        const int level = busy[part][x] > 0 ? 2 + (half - 2) * busy[part][x] / most : 0;
        painter.fillRect(gutter + x, 3 + (half + 1) * (part + 1) - level - 1, 1, level, colour);
      }
    }
    for (const auto& document : workspace_->documents()) {
      for (const auto& [call, finding] : document->marks) {
        const Time time = selection_of(*document, call).span()->time.begin + document->offset;
        painter.fillRect(x_of(time) - 1, 2, 2, height() - 5, theme().of(finding->severity));
      }
    }
  }

  void add_picture(const timeline::Picture& picture, Time offset, std::vector<double>& sums) const {
    for (std::size_t x = 0; x < sums.size(); ++x) {
      for (const float busy : picture.loads[x].busy) sums[x] += busy;
    }
    const int gutter = view_->scene().gutter();
    for (const timeline::Span& span : picture.spans) {
      const Interval time = span.time.shifted(offset);
      for (int x = x_of(time.begin); x <= x_of(time.end); ++x) {
        sums[x - gutter] += std::min(time.end, time_at(x + 1)) - std::max(time.begin, time_at(x));
      }
    }
  }

  const Workspace* workspace_;
  TimelineView* view_;
  QImage activity_;
  Interval extent_{0, 1};
  double pressed_ = 0;
  Interval shown_;
  bool moves_frame_ = false;
};

TimelineView::TimelineView(Workspace& workspace)
    : workspace_(&workspace), scene_(workspace), overview_(new Overview(workspace, *this)) {
  setObjectName("timeline");
  setAccessibleName("Timeline");
  setFrameShape(QFrame::NoFrame);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setViewportMargins(0, overview_height, 0, 0);
  setMinimumHeight(160);
  viewport()->setMouseTracking(true);
  viewport()->setAttribute(Qt::WA_OpaquePaintEvent);
  refresh();

  const auto repaint_lanes = [this] { viewport()->update(); };
  workspace.documents_changed.connect([this] { refresh(); });
  workspace.reports_changed.connect([this] { refresh(); });
  workspace.dependencies_found.connect(repaint_lanes);
  workspace.range_changed.connect(repaint_lanes);
  workspace.utilisation_changed.connect(repaint_lanes);
  workspace.highlight_changed.connect([repaint_lanes](auto) { repaint_lanes(); });
  workspace.selection_changed.connect([this](bool reveals) {
    if (reveals) reveal_selection();
    viewport()->update();
  });
  workspace.opened.connect([this](Document& added) {
    Interval busy = added.timeline->busy_part().shifted(added.offset);
    for (const auto& other : workspace_->documents()) {
      busy = busy.joined(other->timeline->busy_part().shifted(other->offset));
    }
    show_with_margin(busy, 0.02);
  });
}

void TimelineView::refresh() {
  scene_.lay_out(font());
  fit_scroll_bar();
  overview_->invalidate();
  viewport()->update();
}

void TimelineView::fit_scroll_bar() {
  const int room = viewport()->height() - scene_.ruler_height();
  verticalScrollBar()->setRange(0, std::max(scene_.height() - room, 0));
  verticalScrollBar()->setPageStep(room);
  verticalScrollBar()->setSingleStep(scene_.ruler_height());
}

void TimelineView::move_to(double begin, double step) {
  const Interval all = workspace_->extent();
  const double coarsest = std::max(1.1 * all.length() / scene_.columns(), finest_step);
  scene_.step = std::clamp(step, finest_step, coarsest);
  const double width = scene_.step * scene_.columns();
  // Either end of the run may come as far as the middle.
  scene_.begin = std::clamp(begin + (step - scene_.step) * scene_.columns() / 2,
                            all.begin - width / 2, all.end - width / 2);
  viewport()->update();
  overview_->update();
}

void TimelineView::show_interval(Interval interval) {
  move_to(interval.begin, static_cast<double>(interval.length()) / scene_.columns());
}

void TimelineView::show_with_margin(Interval interval, double margin) {
  const Time room = std::clamp<double>(interval.length() * margin, 10, timeline::far_away);
  show_interval({interval.begin - room, interval.end + room});
}

void TimelineView::show_all() {
  show_with_margin(workspace_->extent(), 0.02);
}

void TimelineView::show_selection() {
  const Selection& selection = workspace_->selection();
  if (const auto& range = workspace_->range()) {
    show_with_margin(*range, 0.05);
  } else if (const auto span = selection.span()) {
    const Interval time = span->time.joined({span->submitted, span->time.end});
    show_with_margin(time.shifted(selection.document->offset_of(selection.place)), 0.3);
  }
}

void TimelineView::zoom_at(double x, double factor) {
  const double coarsest =
      std::max(1.1 * workspace_->extent().length() / scene_.columns(), finest_step);
  const double step = std::clamp(scene_.step / factor, finest_step, coarsest);
  move_to(scene_.begin + (x - scene_.gutter()) * (scene_.step - step), step);
}

void TimelineView::zoom(double factor) {
  const bool is_over_lanes = pointer_ >= scene_.gutter();
  zoom_at(is_over_lanes ? *pointer_ : scene_.gutter() + scene_.columns() / 2.0, factor);
}

void TimelineView::reveal_selection() {
  const Selection& selection = workspace_->selection();
  if (!selection.span()) return;
  const Interval time = selection.time();
  const Interval shown = scene_.visible();
  if (time.length() < 2 * scene_.step) {
    show_with_margin(time, 20);
  } else if (time.begin < shown.begin || time.begin > shown.end - shown.length() / 20) {
    const Time lead = std::max((shown.length() - time.length()) / 2, shown.length() / 10);
    move_to(time.begin - lead, scene_.step);
  }
  if (const Track* track = scene_.track_of(selection)) {
    const int room = viewport()->height() - scene_.ruler_height();
    verticalScrollBar()->setValue(
        std::min(std::max(scene_.scroll, track->top + track->height - room), track->top));
  }
}

void TimelineView::select_neighbour(bool is_next) {
  Selection selection = workspace_->selection();
  const Track* track = scene_.track_of(selection);
  if (track == nullptr) return;
  const timeline::Row& row = track->spans();
  std::size_t index = row.first_from(selection.span()->time.begin);
  while (index < row.size() && row[index].call != selection.call) ++index;
  index += is_next ? 1 : -1;
  if (index >= row.size()) return;
  selection.call = row[index].call;
  workspace_->select(selection, true);
}

QString TimelineView::tooltip_at(QPoint point) const {
  const Track* track = scene_.track_at(point.y());
  if (track == nullptr) return {};
  const timeline::Timeline& timeline = *track->document->timeline;
  if (track->type == Track::Type::heading) return (track->title + "\n" + track->notice).trimmed();
  if (point.x() < scene_.gutter()) {
    if (track->place == Place::thread) return {};
    return timeline.queues[track->lane_index].in_order ? "in order" : "out of order";
  }
  if (track->type == Track::Type::memory) {
    const Interval time{scene_.time_at(point.x()), scene_.time_at(point.x() + 1)};
    return plain(byte_count(timeline.memory.peak(time.shifted(-track->document->offset)))) +
           " in USM, buffers and images";
  }
  const Selection found = scene_.at(point);
  const auto span = found.span();
  if (!span) return {};
  QStringList lines{plain(timeline.names[span->name].full).left(300),
                    "call " + QString::number(number(found.call))};
  const timeline::Command* command = found.place != Place::thread ? found.command() : nullptr;
  if (span->kind == timeline::Kind::unfinished) {
    lines.back() += command != nullptr ? ", never seen to finish" : ", never returned";
  } else if (command != nullptr && !command->is_timed()) {
    lines.back() += ", without device times";
  } else {
    lines.back() += ", " + length_text(span->time.length());
    if (command != nullptr)
      lines += "waited " + length_text(std::max<Time>(span->time.begin - span->submitted, 0)) +
               " to start";
  }
  if (command != nullptr && command->bytes != 0) lines += plain(byte_count(command->bytes));
  for (const timeline::Finding* finding : found.document->findings_at(found.call)) {
    if (lines.size() < 8) lines += plain(finding->kind + ": " + finding->text);
  }
  return lines.join('\n');
}

bool TimelineView::viewportEvent(QEvent* event) {
  if (event->type() == QEvent::ToolTip) {
    const auto* help = static_cast<QHelpEvent*>(event);
    const QString text = tooltip_at(help->pos());
    QToolTip::showText(help->globalPos(), text.isEmpty() ? text : tooltip(text), viewport(),
                       QRect(help->pos() - QPoint(2, 2), QSize(5, 5)));
    return true;
  }
  if (event->type() == QEvent::Leave) {
    pointer_.reset();
    scene_.hovered = {};
    viewport()->update();
  }
  if (event->type() == QEvent::NativeGesture) {
    const auto* gesture = static_cast<QNativeGestureEvent*>(event);
    if (gesture->gestureType() == Qt::ZoomNativeGesture) zoom(std::exp(gesture->value()));
  }
  return QAbstractScrollArea::viewportEvent(event);
}

void TimelineView::paintEvent(QPaintEvent*) {
  QPainter painter(viewport());
  if (!workspace_->documents().empty()) return scene_.paint(painter);
  painter.fillRect(viewport()->rect(), theme().background);
  painter.setPen(theme().faint);
  painter.drawText(viewport()->rect(), Qt::AlignCenter,
                   "Open a trace with Ctrl+O, or drop one here.\n\n"
                   "To make one:  urr record -o run.urr -- ./program");
}

void TimelineView::resizeEvent(QResizeEvent*) {
  const double width = scene_.step * scene_.columns();
  scene_.size = viewport()->size();
  scene_.step = width / scene_.columns();
  overview_->setGeometry(0, 0, viewport()->width(), overview_height);
  fit_scroll_bar();
}

void TimelineView::scrollContentsBy(int, int) {
  scene_.scroll = verticalScrollBar()->value();
  viewport()->update();
}

void TimelineView::wheelEvent(QWheelEvent* event) {
  const QPoint turn = event->angleDelta();
  if (event->position().x() < scene_.gutter()) return QAbstractScrollArea::wheelEvent(event);
  if (event->modifiers().testFlag(Qt::ShiftModifier) || std::abs(turn.x()) > std::abs(turn.y())) {
    move_to(scene_.begin - (turn.x() + turn.y()) * scene_.step, scene_.step);
  } else {
    zoom_at(event->position().x(), std::pow(key_zoom, turn.y() / 120.0));
  }
}

void TimelineView::mousePressEvent(QMouseEvent* event) {
  pressed_ = event->position();
  pressed_time_ = scene_.time_at(pressed_.x());
  pressed_scroll_ = scene_.scroll;
  const bool marks_range = pressed_.y() < scene_.ruler_height() ||
                           event->button() == Qt::RightButton ||
                           event->modifiers().testFlag(Qt::ShiftModifier);
  drag_ = marks_range && pressed_.x() >= scene_.gutter() ? Drag::range : Drag::undecided;
  if (drag_ == Drag::range) workspace_->set_range(std::nullopt);
}

void TimelineView::mouseMoveEvent(QMouseEvent* event) {
  const QPointF point = event->position();
  pointer_ = point.x();
  if (drag_ == Drag::undecided && (point - pressed_).manhattanLength() > 4) {
    drag_ = Drag::pan;
    viewport()->setCursor(Qt::ClosedHandCursor);
  }
  if (drag_ == Drag::pan) {
    move_to(pressed_time_ - (point.x() - scene_.gutter()) * scene_.step, scene_.step);
    verticalScrollBar()->setValue(pressed_scroll_ + pressed_.y() - point.y());
  } else if (drag_ == Drag::range) {
    const Time time = scene_.time_at(point.x());
    workspace_->set_range(Interval{std::min(time, pressed_time_), std::max(time, pressed_time_)});
  } else if (const Selection found = scene_.at(point); found != scene_.hovered) {
    scene_.hovered = found;
    viewport()->update();
  }
}

void TimelineView::mouseReleaseEvent(QMouseEvent* event) {
  viewport()->unsetCursor();
  if (std::exchange(drag_, Drag::none) != Drag::undecided) return;
  const Track* track = scene_.track_at(event->pos().y());
  if (track != nullptr && track->type == Track::Type::heading) {
    scene_.fold(*track);
    refresh();
  } else {
    workspace_->select(scene_.at(event->position()), false);
  }
}

void TimelineView::mouseDoubleClickEvent(QMouseEvent* event) {
  const Selection found = scene_.at(event->position());
  if (found) show_with_margin(found.time(), 1);
}

void TimelineView::keyPressEvent(QKeyEvent* event) {
  const double stride = scene_.step * scene_.columns() / 12;
  if (event->modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier))
    return event->ignore();
  switch (event->key()) {
    case Qt::Key_W:
    case Qt::Key_Plus:
    case Qt::Key_Equal: return zoom(key_zoom);
    case Qt::Key_S:
    case Qt::Key_Minus: return zoom(1 / key_zoom);
    case Qt::Key_A: return move_to(scene_.begin - stride, scene_.step);
    case Qt::Key_D: return move_to(scene_.begin + stride, scene_.step);
    case Qt::Key_F: return show_selection();
    case Qt::Key_Home: return show_all();
    case Qt::Key_Left: return select_neighbour(false);
    case Qt::Key_Right: return select_neighbour(true);
    case Qt::Key_Escape:
      workspace_->set_range(std::nullopt);
      workspace_->highlight(std::nullopt);
      return workspace_->select({workspace_->current()}, false);
    default: QAbstractScrollArea::keyPressEvent(event);
  }
}

}  // namespace urr::viewer
