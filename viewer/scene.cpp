#include "viewer/scene.hpp"

#include <QPainter>
#include <QPainterPath>
#include <cmath>

#include "support/text.hpp"

namespace urr::viewer {
namespace {

using timeline::Kind;
using timeline::Lane;
using timeline::Load;
using timeline::Span;

constexpr int margin = 3;
/// Above and below the text on a span.
constexpr int padding = 4;
/// The strip under a queue's row that shows when a command was waiting to start.
constexpr int wait_height = 4;
/// Qt's painter is slow and inexact far outside the widget.
constexpr double far_outside = 4000;
constexpr std::size_t most_arrows = 24;
constexpr std::size_t most_flags = 500;
constexpr std::size_t most_labels = 2000;

/// Neighbouring kernels get different shades.
QColor colour_of(const Span& span) {
  const QColor colour = theme().of(span.kind);
  if (span.kind != Kind::kernel || span.name < schema::function_count) return colour;
  constexpr std::array shades{100, 78, 122};
  return colour.darker(shades[span.name % shades.size()]);
}

using Colours = std::array<QRgb, timeline::kind_count>;

/// Fills one column of an image with each kind's share. An idle one is paler, but never fades away.
void paint_column(QRgb* pixel, QSize size, const Load& load, double step, const Colours& colours,
                  bool fades) {
  float total = 0;
  for (const float busy : load.busy) total += busy;
  if (total <= 0) return;
  const QRgb alpha = fades ? 130 + 125 * std::min(total / step, 1.0) : 255;
  float sum = 0;
  int y = 0;
  for (int kind = 0; kind < timeline::kind_count; ++kind) {
    if (load.busy[kind] <= 0) continue;
    sum += load.busy[kind];
    const QRgb value = qPremultiply((colours[kind] & RGB_MASK) | alpha << 24);
    const int end = std::min(qRound(sum / total * size.height()), size.height());
    for (; y < end; ++y, pixel += size.width()) *pixel = value;
  }
}

bool is_busy(const Load& load) {
  return std::ranges::any_of(load.busy, [](float busy) { return busy > 0; });
}

/// Between lanes, an arrow that has little way to go in time leaves and arrives vertically.
void paint_arrow(QPainter& painter, QPointF from, QPointF to, double half_height, const QPen& pen) {
  const double distance = to.x() - from.x();
  const double rise = to.y() - from.y();
  QPointF direction(1, 0);
  double bend = std::clamp(distance / 2, 0.0, 70.0);
  if (rise != 0 && distance < 40) {
    direction = {0, std::copysign(1.0, rise)};
    from += direction * half_height;
    to -= direction * half_height;
    bend = std::abs(to.y() - from.y()) / 2;
  }
  const QPointF neck = to - direction * 6;
  QPainterPath path(from);
  path.cubicTo(from + direction * bend, neck - direction * bend, neck);
  if (distance > 6 || rise != 0) painter.strokePath(path, pen);
  QPainterPath head(to);
  head.lineTo(neck + direction.transposed() * 3.5);
  head.lineTo(neck - direction.transposed() * 3.5);
  painter.fillPath(head, pen.color());
}

std::string label_of(const Track& track, const Span& span) {
  const std::string& name = track.document->timeline->names[span.name].brief;
  if (span.kind == Kind::unfinished) {
    return name + (track.place == Place::thread ? ": never returned" : ": never seen to finish");
  }
  const auto& ratios = track.document->replay_ratios;
  const auto ratio = track.place == Place::replay ? ratios.find(span.name) : ratios.end();
  return ratio != ratios.end() ? ratio->second + " " + name : name;
}

QString notice_of(const timeline::Timeline& timeline) {
  QStringList parts;
  if (!timeline.incompleteness.empty()) parts += "ends early: " + plain(timeline.incompleteness);
  if (!timeline.unfinished.empty()) {
    parts += count_text(timeline.unfinished.size()) + " never seen to finish";
  }
  return parts.join("; ");
}

}  // namespace

void Scene::lay_out(const QFont& font) {
  font_ = font;
  const QFontMetrics metrics(font);
  text_height_ = metrics.height();
  gutter_ = metrics.horizontalAdvance("queue#000  100.0%") + 20;
  labels_ = {};
  hovered = {};
  tracks_.clear();
  for (const auto& document : workspace_->documents()) {
    const timeline::Timeline& timeline = *document->timeline;
    add_heading(*document, Place::thread, plain(timeline.title) + ": host", notice_of(timeline));
    for (std::uint32_t index = 0; index < timeline.threads.size(); ++index) {
      add_lane(*document, Place::thread, index, timeline.threads[index]);
    }
    if (timeline.memory.size() != 0) {
      add({Track::Type::memory, document.get(), Place::thread, "allocated"}, 2 * text_height_ + 6);
    }
    add_queues(*document, Place::queue);
    if (document->replayed.schedule) add_queues(*document, Place::replay);
  }
}

void Scene::add_queues(Document& document, Place place) {
  const timeline::Timeline& timeline = *document.timeline;
  const Run& run = place == Place::replay ? document.replayed : document.recorded;
  std::optional<std::uint32_t> device;
  for (const std::uint32_t queue : timeline.queue_order()) {
    const std::uint32_t own = timeline.queues[queue].device;
    if (place == Place::replay && !device) {
      add_heading(document, place, "replay: " + plain(document.reports.front()->summary));
    } else if (place == Place::queue && device != own) {
      add_heading(document, place, plain(timeline.title) + ": " + plain(timeline.devices[own]));
    }
    device = own;
    add_lane(document, place, queue, run.schedule->lanes[queue]);
  }
}

void Scene::add_heading(Document& document, Place place, const QString& title,
                        const QString& notice) {
  is_folding_ = false;
  const bool is_folded = folded_.contains({&document, title});
  add({.document = &document,
       .place = place,
       .title = title,
       .notice = notice,
       .is_folded = is_folded},
      text_height_ + 6);
  is_folding_ = is_folded;
}

void Scene::add_lane(Document& document, Place place, std::uint32_t index, const Lane& lane) {
  const bool is_shaded = tracks_.back().type == Track::Type::row && !tracks_.back().is_shaded;
  for (std::size_t row = 0; row < lane.rows.size(); ++row) {
    const QString title = row == 0                   ? plain(lane.title)
                          : row == lane.timed_rows() ? "  not timed"
                                                     : "";
    add({Track::Type::row, &document, place, title, {}, index, &lane, row, is_shaded},
        text_height_ + 2 * (padding + margin) + (place != Place::thread ? wait_height : 0));
  }
}

void Scene::add(Track track, int track_height) {
  if (is_folding_) return;
  track.top = height();
  track.height = track_height;
  tracks_.push_back(std::move(track));
}

void Scene::fold(const Track& heading) {
  const auto [place, is_new] = folded_.emplace(heading.document, heading.title);
  if (!is_new) folded_.erase(place);
  lay_out(font_);
}

double Scene::x_of(Time time) const {
  return std::clamp(gutter_ + (time - begin) / step, -far_outside, size.width() + far_outside);
}

Time Scene::time_at(double x) const {
  return std::llround(begin + (x - gutter_) * step);
}

const Track* Scene::track_at(int y) const {
  const int inside = y - ruler_height() + scroll;
  if (y < ruler_height() || inside >= height()) return nullptr;
  return &*std::prev(std::ranges::upper_bound(tracks_, inside, {}, &Track::top));
}

const Track* Scene::track_of(const Selection& selection) const {
  if (!selection) return nullptr;
  std::pair<std::uint32_t, std::size_t> wanted{
      selection.document->timeline->calls.label(selection.call).thread, 0};
  if (selection.place != Place::thread) {
    const timeline::Command* command = selection.command();
    if (command == nullptr) return nullptr;
    wanted = {command->queue, command->row};
  }
  const auto found = std::ranges::find_if(tracks_, [&](const Track& track) {
    return track.lane != nullptr && track.document == selection.document &&
           track.place == selection.place && std::pair(track.lane_index, track.row) == wanted;
  });
  return found != tracks_.end() ? &*found : nullptr;
}

QRectF Scene::rectangle_of(const Track& track, Interval time) const {
  const double left = std::round(x_of(time.begin + track.offset()));
  const double right = std::round(x_of(time.end + track.offset()));
  return {left, top_of(track) + 1.0 * margin, std::max(right - left, 1.0),
          text_height_ + 2.0 * padding};
}

QRectF Scene::rectangle_of(const Selection& selection) const {
  const Track* track = track_of(selection);
  return track != nullptr ? rectangle_of(*track, selection.span()->time) : QRectF();
}

Selection Scene::at(QPointF point) const {
  const Track* track = track_at(point.y());
  if (track == nullptr) return {workspace_->current()};
  if (track->lane == nullptr || point.x() < gutter_) return {track->document};
  const auto span = track->spans().near(time_at(point.x()) - track->offset(), std::ceil(3 * step));
  return {track->document, span ? span->call : CallId::none, track->place};
}

Time Scene::tick() const {
  const double least =
      step * (QFontMetrics(font_).horizontalAdvance(time_text(visible().end, step * 50)) + 45);
  for (Time power = 1;; power *= 10) {
    for (const Time factor : {1, 2, 5}) {
      if (power * factor >= least || power > timeline::far_away / 10) return power * factor;
    }
  }
}

void Scene::paint(QPainter& painter) {
  painter.setFont(font_);
  painter.fillRect(QRect({}, size), theme().background);
  std::vector<const Track*> shown;
  for (const Track* track = track_at(ruler_height());
       track != nullptr && track != std::to_address(tracks_.end()) &&
       top_of(*track) < size.height();
       ++track) {
    shown.push_back(track);
    if (track->is_shaded)
      painter.fillRect(0, top_of(*track), size.width(), track->height, theme().band);
  }
  paint_ruler(painter);

  const QRect below_ruler(0, ruler_height(), size.width(), size.height());
  const QRect plot = below_ruler.adjusted(gutter_, 0, 0, 0);
  painter.setClipRect(plot);
  for (const Track* track : shown) {
    if (track->type == Track::Type::row) paint_row(painter, *track);
    if (track->type == Track::Type::memory) paint_memory(painter, *track);
  }
  painter.setClipRect(below_ruler);
  painter.fillRect(gutter_ - 1, 0, 1, size.height(), theme().line);
  for (const Track* track : shown) paint_title(painter, *track);
  painter.setClipRect(plot);
  paint_selection(painter);
  for (const auto& document : workspace_->documents()) paint_flags(painter, *document);
  painter.setClipRect(gutter_, 0, size.width(), size.height());
  paint_range(painter);
}

void Scene::paint_ruler(QPainter& painter) const {
  painter.fillRect(0, 0, size.width(), ruler_height(), theme().band);
  painter.fillRect(0, ruler_height() - 1, size.width(), 1, theme().line);
  painter.setPen(theme().faint);
  painter.drawText(QRect(8, 0, gutter_, ruler_height()), Qt::AlignVCenter,
                   length_text(visible().length()) + " shown");
  const Time distance = tick();
  for (Time time = visible().begin / distance * distance; time <= visible().end; time += distance) {
    const int x = std::lround(x_of(time));
    if (x < gutter_) continue;
    painter.fillRect(x, 4, 1, size.height(), theme().heading);
    painter.drawText(QRect(x + 4, 0, size.width(), ruler_height()), Qt::AlignVCenter,
                     time_text(time, distance));
  }
}

void Scene::paint_title(QPainter& painter, const Track& track) const {
  QRect box(8, top_of(track), gutter_ - 14, track.height);
  painter.setPen(theme().text);
  if (track.type == Track::Type::heading) {
    painter.fillRect(0, box.top(), size.width(), box.height(), theme().heading);
    box.setWidth(size.width() - 16);
    QRect used;
    painter.drawText(box, Qt::AlignVCenter, (track.is_folded ? "▸ " : "▾ ") + track.title, &used);
    painter.setPen(theme().error);
    painter.drawText(box.adjusted(used.width() + 14, 0, 0, 0), Qt::AlignVCenter, track.notice);
  } else if (track.type == Track::Type::memory) {
    painter.drawText(box.adjusted(0, 3, 0, 0), Qt::AlignTop, track.title);
    painter.setPen(theme().faint);
    painter.drawText(box.adjusted(0, 0, 0, -3), Qt::AlignBottom,
                     "peak " + plain(byte_count(track.document->timeline->memory.peak())));
  } else {
    if (track.row != 0) painter.setPen(theme().faint);
    painter.drawText(box, Qt::AlignVCenter, track.title);
    const auto share = track.row == 0 ? workspace_->utilisation(*track.lane) : std::nullopt;
    if (!share) return;
    painter.setPen(theme().accent);
    painter.drawText(box, Qt::AlignVCenter | Qt::AlignRight,
                     QString::number(*share * 100, 'f', 1) + "%");
  }
}

void Scene::paint_memory(QPainter& painter, const Track& track) const {
  const timeline::Series& memory = track.document->timeline->memory;
  const double scale =
      (track.height - 2.0 * margin - 2) / std::max<std::uint64_t>(memory.peak(), 1);
  const int bottom = top_of(track) + track.height - margin;
  const QColor colour = theme().of(Kind::memory);
  const Time last = track.document->timeline->extent.end;
  const auto height_at = [&](int x) -> int {
    const Interval time = Interval{time_at(x), time_at(x + 1)}.shifted(-track.offset());
    return time.begin > last || x == size.width() ? 0 : std::ceil(memory.peak(time) * scale);
  };
  for (int left = gutter_, level = height_at(left), x = left + 1; x <= size.width(); ++x) {
    const int next = height_at(x);
    if (next == level) continue;
    if (level != 0) {
      painter.fillRect(left, bottom - level, x - left, level, with_alpha(colour, 80));
      painter.fillRect(left, bottom - level, x - left, 1, colour);
    }
    left = x;
    level = next;
  }
}

void Scene::paint_row(QPainter& painter, const Track& track) {
  paint_spans(painter, track, track.spans(), std::nullopt);
  if (track.place == Place::thread) return;

  const int y = top_of(track) + track.height - margin - wait_height + 1;
  for (int left = 0, x = 0; x <= columns(); ++x) {
    if (x < columns() && picture_.loads[x].queued > 0) continue;
    if (x > left)
      painter.fillRect(gutter_ + left, y + 1, x - left, wait_height - 2, theme().queued);
    left = x + 1;
  }
  for (const Span& span : picture_.spans) {
    if (span.submitted >= span.time.begin) continue;
    const int x = std::lround(x_of(span.submitted + track.offset()));
    painter.fillRect(x, y - 1, 1, wait_height + 2, theme().queued);
  }

  const Run& run =
      track.place == Place::replay ? track.document->replayed : track.document->recorded;
  const auto paint_overlay = [&](const Overlay& overlay, std::optional<QColor> alarm) {
    if (overlay.empty()) return;
    const timeline::Row& row = overlay[track.lane_index].rows[track.row];
    if (!row.empty()) paint_spans(painter, track, row, alarm);
  };
  if (!run.highlighted.empty()) {
    painter.fillRect(gutter_, top_of(track), columns(), track.height,
                     with_alpha(theme().background, 185));
    paint_overlay(run.highlighted, std::nullopt);
  }
  paint_overlay(run.doubtful, theme().warning);
  paint_overlay(run.wrong, theme().error);
}

void Scene::paint_spans(QPainter& painter, const Track& track, const timeline::Row& row,
                        std::optional<QColor> alarm) {
  row.draw({begin - track.offset(), step, columns()}, picture_);
  if (std::ranges::any_of(picture_.loads, is_busy)) {
    const QRectF line = rectangle_of(track, {0, 0});
    const QSize extent(columns(), line.height());
    if (strip_.size() != extent) strip_ = QImage(extent, QImage::Format_ARGB32_Premultiplied);
    strip_.fill(0);
    Colours colours{};
    for (int kind = 0; kind < timeline::kind_count; ++kind)
      colours[kind] = alarm.value_or(theme().kinds[kind]).rgb();
    for (auto* pixel = reinterpret_cast<QRgb*>(strip_.bits()); const Load& load : picture_.loads) {
      paint_column(pixel++, extent, load, step, colours, !alarm);
    }
    painter.drawImage(gutter_, line.top(), strip_);
  }

  const bool is_untimed = track.row == track.lane->timed_rows();
  for (const Span& span : picture_.spans) {
    QRectF box = rectangle_of(track, span.time);
    if (box.width() > 3) box.adjust(0, 0, -1, 0);
    box &= QRectF(gutter_, box.top(), columns(), box.height());
    const QColor colour = alarm.value_or(colour_of(span));
    const QColor ink = ink_on(colour);
    painter.fillRect(box.toRect(), colour);
    if (alarm || is_untimed || span.kind == Kind::unfinished) {
      painter.fillRect(box, QBrush(with_alpha(ink, 90), Qt::BDiagPattern));
    }
    if (box.width() < 26) continue;
    paint_label(painter, box, label_of(track, span), ink);
  }
}

void Scene::paint_label(QPainter& painter, const QRectF& box, const std::string& text,
                        const QColor& ink) {
  const double ratio = painter.device()->devicePixelRatio();
  auto& labels = labels_[ink == Qt::black ? 0 : 1];
  if (labels.size() > most_labels) labels.clear();
  QPixmap& label = labels[text];
  if (label.isNull() || label.devicePixelRatio() != ratio) {
    const QString shown = plain(text).left(120);
    const QSize extent(QFontMetrics(font_).horizontalAdvance(shown) + 2, text_height_);
    label = QPixmap(extent * ratio);
    label.setDevicePixelRatio(ratio);
    label.fill(Qt::transparent);
    QPainter writer(&label);
    writer.setFont(font_);
    writer.setPen(ink);
    writer.drawText(QRect({}, extent), Qt::AlignVCenter, shown);
  }
  const double width = std::min(label.width() / ratio, box.width() - 6);
  painter.drawPixmap(QPointF(std::round(box.center().x() - width / 2),
                             std::round(box.center().y() - text_height_ / 2.0)),
                     label, QRectF(0, 0, width * ratio, label.height()));
}

/// A flag stays the same size at any zoom. Of those that would overlap, the gravest is shown.
void Scene::paint_flags(QPainter& painter, Document& document) {
  std::vector<QRectF> taken;
  const auto paint_flag = [&](CallId call, const std::string& text, const QColor& colour) {
    const QRectF span = rectangle_of(selection_of(document, call));
    if (span.isNull() || span.right() < gutter_ || span.left() > size.width()) return;
    const QRectF place(std::max<double>(span.left(), gutter_), span.top() - text_height_ - 3,
                       text_height_ * (0.5 * text.size() + 1), text_height_ + 2);
    if (std::ranges::any_of(taken, [&](const QRectF& other) { return other.intersects(place); }))
      return;
    taken.push_back(place);
    const QRectF flag = place.translated(std::min(0.0, size.width() - place.right()), 0);
    painter.fillRect(flag, colour);
    painter.fillRect(QRectF(place.topLeft(), QPointF(place.left() + 2, span.bottom())), colour);
    paint_label(painter, flag, text, ink_on(colour));
  };
  std::size_t count = 0;
  for (const Severity severity : {Severity::error, Severity::warning}) {
    for (const auto& report : document.reports) {
      for (std::size_t index = 0; report && index < report->findings.size() && count < most_flags;
           ++index) {
        const timeline::Finding& finding = report->findings[index];
        if (finding.severity != severity) continue;
        count += finding.calls.size();
        for (const CallId call : finding.calls)
          paint_flag(call, finding.kind, theme().of(severity));
      }
    }
  }
}

void Scene::paint_selection(QPainter& painter) const {
  const Selection& selection = workspace_->selection();
  const auto outline = [&](const QRectF& box, const QColor& colour, double width) {
    painter.setPen(QPen(colour, width, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
    if (!box.isNull()) painter.drawRect(box.adjusted(-1, -1, 0, 1));
  };
  outline(rectangle_of(hovered), theme().faint, 1);
  if (!selection) return;
  Document& document = *selection.document;
  const Place queue = selection.place == Place::replay ? Place::replay : Place::queue;
  const auto box_of = [&](CallId call) {
    const Selection command{&document, call, queue};
    if (command.command() != nullptr || queue == Place::replay) return rectangle_of(command);
    return rectangle_of({&document, call, Place::thread});
  };
  const auto left_of = [](const QRectF& box) { return QPointF(box.left(), box.center().y()); };
  const auto right_of = [](const QRectF& box) { return QPointF(box.right(), box.center().y()); };
  const auto connect = [&](const QRectF& from, const QRectF& to, const QPen& pen, bool to_its_end) {
    if (from.isNull() || to.isNull()) return;
    painter.setRenderHint(QPainter::Antialiasing);
    paint_arrow(painter,
                to_its_end || from.right() <= to.left() + 1 ? right_of(from) : left_of(from),
                to_its_end ? right_of(to) : left_of(to), to.height() / 2, pen);
    painter.setRenderHint(QPainter::Antialiasing, false);
  };

  if (const timeline::Command* command = selection.command()) {
    const QRectF box = box_of(selection.call);
    const double submitted = x_of(command->submitted + document.offset_of(queue));
    if (!box.isNull() && submitted < box.left()) {
      painter.fillRect(QRectF(submitted, box.bottom() + 1, box.left() - submitted, wait_height),
                       theme().text);
    }
    // A replayed command has no call of its own, so the arrow comes from its recorded twin.
    const QRectF origin = rectangle_of(
        {&document, selection.call, queue == Place::replay ? Place::queue : Place::thread});
    connect(origin, box, QPen(theme().faint, 1.3), false);
    outline(selection.place == Place::thread ? box : origin, theme().text, 1);
  }
  const auto& edges = workspace_->selected_dependencies();
  for (const timeline::Dependency& edge :
       std::span(edges).first(std::min(edges.size(), most_arrows))) {
    const QPen pen(theme().text, 1.3, edge.is_by_event ? Qt::SolidLine : Qt::DashLine);
    const bool is_wait = document.timeline->schedule.find(CallId{edge.after}) == nullptr;
    connect(box_of(CallId{edge.before}), box_of(CallId{edge.after}), pen, is_wait);
  }
  for (const timeline::Finding* finding : document.findings_at(selection.call)) {
    if (finding->calls.size() != 2) continue;
    const QRectF first = box_of(finding->calls[0]);
    const QRectF second = box_of(finding->calls[1]);
    painter.setPen(QPen(theme().of(finding->severity), 2, Qt::DotLine));
    if (!first.isNull() && !second.isNull()) painter.drawLine(first.center(), second.center());
  }
  outline(rectangle_of(selection), theme().text, 2);
}

void Scene::paint_range(QPainter& painter) const {
  const auto& range = workspace_->range();
  if (!range) return;
  const int left = std::lround(x_of(range->begin));
  const int right = std::lround(x_of(range->end));
  painter.fillRect(left, 0, right - left, size.height(), with_alpha(theme().accent, 28));
  for (const int x : {left, right}) painter.fillRect(x, 0, 1, size.height(), theme().accent);
  if (right < gutter_ || left > size.width()) return;
  const QString text = length_text(range->length());
  const int width = QFontMetrics(font_).horizontalAdvance(text) + 14;
  const int middle = (std::max(left, gutter_) + std::min(right, size.width())) / 2;
  const QRect box(middle - width / 2, 2, width, ruler_height() - 5);
  painter.fillRect(box, theme().accent);
  painter.setPen(ink_on(theme().accent));
  painter.drawText(box, Qt::AlignCenter, text);
}

}  // namespace urr::viewer
