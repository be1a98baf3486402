#pragma once

#include <QAbstractScrollArea>

#include "viewer/scene.hpp"

namespace urr::viewer {

class Overview;

/// The lanes of all open traces under a ruler and an overview, and the ways to move among them.
class TimelineView : public QAbstractScrollArea {
 public:
  explicit TimelineView(Workspace& workspace);

  const Scene& scene() const { return scene_; }
  /// Shows an interval of the common clock, or as much of it as the limits of zooming allow.
  void show_interval(Interval interval);
  /// The margin on each side is a share of the interval.
  void show_with_margin(Interval interval, double margin);
  void show_all();
  /// Fills the view with the range, or else with the selection and its wait.
  void show_selection();
  /// Above 1 zooms in, around the pointer if it is over the lanes.
  void zoom(double factor);
  /// After a change of theme.
  void refresh();

 protected:
  bool viewportEvent(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void scrollContentsBy(int right, int down) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  enum class Drag : std::uint8_t { none, undecided, pan, range };

  void move_to(double begin, double step);
  void zoom_at(double x, double factor);
  void fit_scroll_bar();
  void reveal_selection();
  void select_neighbour(bool is_next);
  QString tooltip_at(QPoint point) const;

  Workspace* workspace_;
  Scene scene_;
  Overview* overview_;
  Drag drag_ = Drag::none;
  QPointF pressed_;
  Time pressed_time_ = 0;
  int pressed_scroll_ = 0;
  std::optional<double> pointer_;
};

}  // namespace urr::viewer
