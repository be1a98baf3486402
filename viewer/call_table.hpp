#pragma once

#include <QWidget>

#include "viewer/workspace.hpp"

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;
class QTableView;

namespace urr::viewer {

class CallModel;

/// The current trace's calls, each read when it scrolls into view. The search takes a part of a
/// name, a call's number, or an object's name for its history.
class CallTable : public QWidget {
 public:
  explicit CallTable(Workspace& workspace);

  void focus_search();
  /// Selects the listed call after the selection, or the one before.
  void step(bool forwards);

 private:
  void start_over();
  void apply_filter();
  void show_selection();

  Workspace* workspace_;
  CallModel* model_;
  QTableView* table_;
  QLineEdit* search_;
  QComboBox* sort_;
  QComboBox* thread_;
  QCheckBox* in_arguments_;
  QCheckBox* in_range_;
  QPushButton* name_filter_;
  QLabel* count_;
  std::optional<std::uint32_t> name_;
  bool is_following_ = false;
  /// Enter was pressed before the search had ended.
  bool steps_when_done_ = false;
  Job filtering_;
};

}  // namespace urr::viewer
