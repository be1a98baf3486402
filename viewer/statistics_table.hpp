#pragma once

#include <QWidget>

#include "analysis/timeline/statistics.hpp"
#include "viewer/workspace.hpp"

class QComboBox;
class QLabel;
class QTableWidget;

namespace urr::viewer {

/// Times by kernel and transfer, or by function, in the whole run or the range. Choosing a row
/// makes its commands stand out and lists its calls; activating it selects the longest.
class StatisticsTable : public QWidget {
 public:
  explicit StatisticsTable(Workspace& workspace);

 protected:
  void showEvent(QShowEvent* event) override;

 private:
  using Distributions = std::vector<timeline::Distribution>;

  /// Nothing is measured while the table is hidden.
  void invalidate();
  void fill(Distributions recorded, const Distributions& replayed);
  void show_selection();
  const timeline::Distribution& distribution_at(int row) const;

  Workspace* workspace_;
  QComboBox* subject_;
  QLabel* scope_;
  QTableWidget* table_;
  Distributions distributions_;
  bool is_stale_ = true;
  bool is_following_ = false;
  Job measuring_;
};

}  // namespace urr::viewer
