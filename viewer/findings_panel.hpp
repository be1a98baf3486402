#pragma once

#include <QWidget>

#include "viewer/workspace.hpp"

class QComboBox;
class QLabel;
class QLineEdit;
class QProcess;
class QProgressBar;
class QPushButton;
class QTableWidget;
class QTemporaryDir;

namespace urr::viewer {

/// Runs "urr replay", "urr check" and "urr bench" on the current trace as child processes, one at a
/// time, and lists what they found.
class FindingsPanel : public QWidget {
 public:
  using Source = timeline::Report::Source;

  explicit FindingsPanel(Workspace& workspace);
  ~FindingsPanel() override;

  /// The words follow the chosen device and the options that were typed.
  void run(Source source, const QStringList& words = {});
  /// Asks for a baseline, and then runs bench against it.
  void run_against_baseline();
  /// Ends the child and all that it started.
  void cancel();
  bool is_running() const { return child_ != nullptr; }

  /// These two tell Workspace::failed what went wrong. The report is for the current trace.
  void load_report(const QString& path);
  void save_report(const QString& path);
  /// Selects the first call of the next warning or error.
  void select_next();

 protected:
  void showEvent(QShowEvent* event) override;

 private:
  void list_devices();
  void read_messages();
  void finish();
  void accept(Document& document, const QByteArray& json, const QString& path,
              const std::shared_ptr<QTemporaryDir>& folder);
  void show_state(const QString& text, bool is_failure = false);
  void list_findings();
  void select_row(int row);

  Workspace* workspace_;
  QComboBox* device_;
  QLineEdit* options_;
  std::vector<QPushButton*> starters_;
  QPushButton* cancel_;
  QProgressBar* progress_;
  QLabel* state_;
  QTableWidget* table_;
  std::vector<const timeline::Finding*> listed_;
  bool has_asked_for_devices_ = false;

  QProcess* child_ = nullptr;
  Document* subject_ = nullptr;
  Source source_{};
  std::shared_ptr<QTemporaryDir> folder_;
  QStringList messages_;
  QByteArray last_report_;
  Job reading_;
};

}  // namespace urr::viewer
