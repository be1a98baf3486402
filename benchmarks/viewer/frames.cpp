// Opens a trace in the real window, without a display, and times what a user does: frames TRACE
// It prints a line for each action: its name, and the milliseconds that each time took.
#include <QApplication>
#include <QComboBox>
#include <QElapsedTimer>
#include <QKeyEvent>
#include <QLineEdit>
#include <QScrollBar>
#include <QTableView>
#include <cstdio>
#include <ctime>

#include "viewer/timeline_view.hpp"
#include "viewer/window.hpp"

int main(int argc, char** argv) {
  using namespace urr;
  using namespace urr::viewer;
  qputenv("QT_QPA_PLATFORM", "offscreen");
  qputenv("QT_LOGGING_RULES", "default.warning=false");
  const QApplication application(argc, argv);
  Workspace workspace;
  Window window(workspace, nullptr);
  window.resize(1920, 1080);
  window.show();
  window.open(QApplication::arguments().mid(1));
  workspace.settle();
  if (workspace.current() == nullptr) {
    std::fprintf(stderr, "usage: frames TRACE\n");
    return 2;
  }

  std::map<std::string, std::vector<double>> times;
  // The time ends when every job that the action started is done, and the window is painted.
  const auto measure = [&](const std::string& name, const std::function<void()>& action) {
    const std::clock_t start = std::clock();
    QElapsedTimer timer;
    timer.start();
    action();
    workspace.settle();
    times[name].push_back(timer.nsecsElapsed() / 1e6);
    times[name + ", in CPU time"].push_back(1e3 * (std::clock() - start) / CLOCKS_PER_SEC);
  };
  TimelineView& view = window.timeline();
  const auto press = [&](const char* name, Qt::Key key) {
    QKeyEvent event(QEvent::KeyPress, key, {});
    measure(name, [&] { QApplication::sendEvent(&view, &event); });
  };

  const auto& commands = workspace.current()->timeline->schedule.commands;
  const CallId middle{commands.at(commands.size() / 2).call};
  measure("first selection, with all dependencies",
          [&] { workspace.select(selection_of(*workspace.current(), middle), true); });
  const Time centre = workspace.selection().span()->time.begin;
  const Time length = workspace.extent().length();
  view.show_interval({centre - length / 2, centre + length / 2});
  workspace.settle();
  while (view.scene().step > 1) {
    for (const Qt::Key key : {Qt::Key_D, Qt::Key_D, Qt::Key_A, Qt::Key_A}) press("pan", key);
    press("zoom", Qt::Key_W);
  }
  while (view.scene().visible().length() < length) press("zoom", Qt::Key_S);

  QScrollBar* rows = window.findChild<QTableView*>("calls")->verticalScrollBar();
  for (int part = 1; part <= 10; ++part) {
    measure("jump in the call table", [&] { rows->setValue(rows->maximum() / 10 * part); });
  }
  auto* search = window.findChild<QLineEdit*>("search");
  measure("search", [&] { search->setText("enqueue"); });
  measure("history of an allocation", [&] { search->setText("usm#1"); });
  measure("statistics", [&] { window.show_panel("Statistics"); });
  measure("statistics", [&] { window.findChild<QComboBox*>("subject")->setCurrentIndex(1); });

  for (const auto& [name, samples] : times) {
    std::printf("%s:", name.c_str());
    for (const double sample : samples) std::printf(" %.3f", sample);
    std::printf("\n");
  }
}
