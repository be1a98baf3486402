// Where each lane of the timeline lies, and how it is painted.
#pragma once

#include <QImage>
#include <QPixmap>
#include <set>

#include "viewer/workspace.hpp"

class QPainter;

namespace urr::viewer {

/// One horizontal strip of the timeline.
struct Track {
  enum class Type : std::uint8_t { heading, memory, row };

  Type type{};
  Document* document = nullptr;
  Place place{};
  QString title;
  /// Beside a heading, in the colour of a warning.
  QString notice;
  /// For a row. The first is an index into the document's threads or queues.
  std::uint32_t lane_index = 0;
  const timeline::Lane* lane = nullptr;
  std::size_t row = 0;
  bool is_shaded = false;
  bool is_folded = false;
  /// From the top of the first track.
  int top = 0;
  int height = 0;

  Time offset() const { return document->offset_of(place); }
  const timeline::Row& spans() const { return lane->rows[row]; }
};

class Scene {
 public:
  explicit Scene(const Workspace& workspace) : workspace_(&workspace) {}

  /// Must follow each change to the documents, their reports, the font or the theme.
  void lay_out(const QFont& font);
  /// Hides or shows the tracks under a heading.
  void fold(const Track& heading);
  const std::vector<Track>& tracks() const { return tracks_; }
  int height() const { return tracks_.empty() ? 0 : tracks_.back().top + tracks_.back().height; }
  int gutter() const { return gutter_; }
  int ruler_height() const { return text_height_ + 9; }
  int columns() const { return std::max(size.width() - gutter_, 1); }

  /// Coordinates are the viewport's, and times are on the common clock.
  double x_of(Time time) const;
  Time time_at(double x) const;
  Interval visible() const { return {time_at(gutter_), time_at(size.width())}; }
  const Track* track_at(int y) const;
  const Track* track_of(const Selection& selection) const;
  /// At least a pixel wide. It is null if the span has no track.
  QRectF rectangle_of(const Selection& selection) const;
  Selection at(QPointF point) const;

  void paint(QPainter& painter);

  QSize size;
  int scroll = 0;
  /// The time at the gutter's edge, and the nanoseconds in a pixel.
  double begin = 0;
  double step = 1;
  Selection hovered;

 private:
  void add_heading(Document& document, Place place, const QString& title,
                   const QString& notice = {});
  void add_lane(Document& document, Place place, std::uint32_t index, const timeline::Lane& lane);
  void add_queues(Document& document, Place place);
  void add(Track track, int height);
  int top_of(const Track& track) const { return ruler_height() + track.top - scroll; }
  QRectF rectangle_of(const Track& track, Interval time) const;
  /// The distance between the ruler's marks.
  Time tick() const;

  void paint_ruler(QPainter& painter) const;
  void paint_title(QPainter& painter, const Track& track) const;
  void paint_memory(QPainter& painter, const Track& track) const;
  void paint_row(QPainter& painter, const Track& track);
  void paint_spans(QPainter& painter, const Track& track, const timeline::Row& row,
                   std::optional<QColor> alarm);
  void paint_label(QPainter& painter, const QRectF& box, const std::string& text,
                   const QColor& ink);
  void paint_flags(QPainter& painter, Document& document);
  void paint_selection(QPainter& painter) const;
  void paint_range(QPainter& painter) const;

  const Workspace* workspace_;
  std::vector<Track> tracks_;
  std::set<std::pair<const Document*, QString>> folded_;
  bool is_folding_ = false;
  QFont font_;
  int text_height_ = 0;
  int gutter_ = 0;
  timeline::Picture picture_;
  QImage strip_;
  /// Shaping text costs more than all else in a frame, so each label is drawn once. The first
  /// holds those in black, and the second those in white.
  std::array<std::map<std::string, QPixmap>, 2> labels_;
};

}  // namespace urr::viewer
