// urr-view. "urr view" declares and checks the options, and passes them on as NAME=VALUE words.
#include <unistd.h>

#include <QApplication>
#include <QFile>
#include <QSaveFile>
#include <QSettings>
#include <csignal>

#include "support/standard_streams.hpp"
#include "support/system.hpp"
#include "viewer/timeline_view.hpp"
#include "viewer/window.hpp"

namespace urr::viewer {
namespace {

constexpr int usage_error = 2;
constexpr int unsupported = 3;

class Options {
 public:
  explicit Options(std::span<char*> words) {
    for (const char* word : words) words_ += QFile::decodeName(word);
  }

  QStringList all(const QString& name) const {
    QStringList values;
    for (const QString& word : words_) {
      if (word.startsWith(name + "=")) values += word.sliced(name.size() + 1);
    }
    return values;
  }
  QString one(const QString& name) const { return all(name).value(0); }
  bool are_well_formed() const {
    return std::ranges::all_of(words_, [](const QString& word) { return word.contains('='); });
  }

 private:
  QStringList words_;
};

/// Qt warns of much that does no harm, and aborts if it cannot reach the display.
void handle_message(QtMsgType type, const QMessageLogContext&, const QString& text) {
  if (type != QtFatalMsg) return;
  if (text.contains("platform plugin")) {
    tell("cannot open a window: no display answers; set DISPLAY, or use --screenshot PNG");
  } else {
    tell(text.toStdString());
  }
  _exit(unsupported);
}

/// Applies --select and --calls to the first trace.
void go_to_calls(const Options& options, Workspace& workspace, Window& window) {
  Document& document = *workspace.documents().front();
  const auto call_of = [&](const QString& name) {
    const CallId call{options.one(name).toULongLong()};
    if (call == CallId::none || document.timeline->calls.has(call)) return call;
    workspace.failed(QString("%1 has no call %2, but only %3")
                         .arg(document.path)
                         .arg(number(call))
                         .arg(document.timeline->calls.size()));
    return CallId::none;
  };
  if (const CallId call = call_of("select"); call != CallId::none)
    workspace.select(selection_of(document, call), true);
  const CallId first = call_of("first");
  if (first == CallId::none) return;
  const std::uint64_t last =
      std::min<std::uint64_t>(options.one("last").toULongLong(), document.timeline->calls.size());
  Interval time = document.timeline->calls.span(first).time.joined(
      document.timeline->calls.span(CallId{last}).time);
  for (const timeline::Command& command : document.timeline->schedule.commands) {
    if (command.call >= number(first) && command.call <= last) time = time.joined(command.time);
  }
  window.timeline().show_with_margin(time.shifted(document.offset), 0.02);
}

void tell_of_early_ends(const Workspace& workspace) {
  for (const auto& document : workspace.documents()) {
    const std::string& cause = document->timeline->incompleteness;
    if (!cause.empty()) tell(document->path.toStdString() + " ends early: " + cause);
  }
}

int write_screenshot(Window& window, const QString& path) {
  std::signal(SIGXFSZ, SIG_IGN);
  QSaveFile file(path);
  file.setDirectWriteFallback(true);
  if (file.open(QIODevice::WriteOnly) && window.grab().save(&file, "PNG") && file.commit())
    return 0;
  tell(("cannot write " + path + ": " + file.errorString()).toStdString());
  return usage_error;
}

int run(const Options& options) {
  const QString screenshot = options.one("screenshot");
  QSettings settings("urr", "viewer");
  Workspace workspace;
  Window window(workspace, screenshot.isEmpty() ? &settings : nullptr);
  bool has_failed = false;
  workspace.failed.connect([&](const QString& message) {
    has_failed = true;
    tell(message.toStdString());
    if (screenshot.isEmpty()) window.complain(message);
  });
  if (const QString name = options.one("theme"); !name.isEmpty())
    window.set_scheme(name == "dark" ? Scheme::dark : Scheme::light);
  if (const int width = options.one("width").toInt(); width != 0)
    window.resize(width, options.one("height").toInt());
  window.show();
  window.show_panel(options.one("panel"));
  window.open(options.all("trace"), options.all("report"));
  QMetaObject::invokeMethod(
      &window,
      [&] {
        workspace.settle();
        if (!workspace.documents().empty()) go_to_calls(options, workspace, window);
        workspace.settle();
        if (screenshot.isEmpty()) return workspace.find_dependencies();
        tell_of_early_ends(workspace);
        QApplication::exit(has_failed ? usage_error : write_screenshot(window, screenshot));
      },
      Qt::QueuedConnection);
  return QApplication::exec();
}

}  // namespace
}  // namespace urr::viewer

int main(int argc, char** argv) {
  using namespace urr::viewer;
  urr::reserve_standard_streams();
  const Options options(std::span(argv, argc).subspan(1));
  if (!options.are_well_formed()) {
    urr::tell("start the viewer with \"urr view FILE...\"");
    return usage_error;
  }
  // "urr doctor" asks only whether Qt starts.
  const bool only_checks = !options.one("check").isEmpty();
  if (only_checks || !options.one("screenshot").isEmpty()) qputenv("QT_QPA_PLATFORM", "offscreen");
  qInstallMessageHandler(handle_message);
  int only_its_name = 1;
  const QApplication application(only_its_name, argv);
  ensure_fonts();
  return only_checks ? 0 : run(options);
}
