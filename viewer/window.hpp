#pragma once

#include <QMainWindow>

#include "viewer/workspace.hpp"

class QSettings;

namespace urr::viewer {

class CallTable;
class Details;
class FindingsPanel;
class TimelineView;

class Window : public QMainWindow {
 public:
  /// The layout, the theme and the recent files are kept in `settings`, unless that is null.
  Window(Workspace& workspace, QSettings* settings);

  /// Opens traces, and then shows the reports on the first of them.
  void open(const QStringList& traces, const QStringList& reports = {});
  void set_scheme(Scheme scheme);
  /// Brings a panel to the front, by its title in any letter case.
  void show_panel(const QString& title);
  /// Tells the user in a dialog.
  void complain(const QString& message);

  TimelineView& timeline() const { return *timeline_; }
  FindingsPanel& findings() const { return *findings_; }

 protected:
  void showEvent(QShowEvent* event) override;
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  void add_panels();
  void add_file_menu();
  void add_view_menu();
  void add_other_menus();
  void add_status_bar();
  void reset_layout();
  void remember(const QString& path);
  QString folder() const;

  Workspace* workspace_;
  QSettings* settings_;
  Scheme scheme_ = Scheme::system;
  QByteArray first_layout_;
  bool is_laid_out_ = false;
  QStringList waiting_reports_;
  TimelineView* timeline_;
  Details* details_;
  CallTable* calls_;
  FindingsPanel* findings_;
};

}  // namespace urr::viewer
