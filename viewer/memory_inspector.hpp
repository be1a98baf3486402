#pragma once

#include <QWidget>

#include "viewer/workspace.hpp"

class QComboBox;
class QLabel;
class QSpinBox;
class QStackedWidget;
class QTableView;

namespace urr::viewer {

class HeatMap;
class ValueModel;

/// The bytes in view, and how to read them.
struct MemoryView {
  /// One page, or the expected and the actual one.
  std::vector<timeline::Payload::Page> sides;
  /// Of the pages' first byte.
  std::uint64_t offset = 0;
  ElementType type{};
  /// The elements in a row.
  std::size_t width = 16;

  std::size_t count() const { return sides.empty() ? 0 : sides[0].bytes.size() / size_of(type); }
  std::size_t height() const { return (count() + width - 1) / width; }
  const std::byte* at(std::size_t side, std::size_t index) const;
  bool differs(std::size_t index) const;
  /// Its place, and its value on each side.
  QString describe(std::size_t index) const;
};

/// The selected call's payloads as hexadecimal, as numbers or as a heat map. Where a replay found a
/// difference, it shows expected beside actual.
class MemoryInspector : public QWidget {
 public:
  explicit MemoryInspector(Workspace& workspace);

 protected:
  void showEvent(QShowEvent* event) override;

 private:
  struct Choice {
    std::vector<timeline::Payload> sides;
    std::optional<ElementType> type;
    std::optional<std::uint64_t> first_wrong;
  };

  /// Each of these does the ones below it too.
  void list_payloads();
  void choose_payload();
  void read_part();
  void choose_width();
  void redraw();
  void show_message(const QString& text);
  void go_to(std::size_t index);
  void go_to_next_difference();

  Workspace* workspace_;
  std::vector<Choice> choices_;
  MemoryView view_;
  bool is_stale_ = true;

  QWidget* bar_;
  QComboBox* payload_;
  QComboBox* type_;
  QComboBox* form_;
  QSpinBox* width_;
  QSpinBox* part_;
  QWidget* next_;
  QLabel* summary_;
  QStackedWidget* stack_;
  QLabel* message_;
  std::array<QLabel*, 2> captions_{};
  std::array<QTableView*, 2> tables_{};
  std::array<ValueModel*, 2> models_{};
  HeatMap* heat_map_;
};

}  // namespace urr::viewer
