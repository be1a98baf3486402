// The real widgets, on Qt's offscreen platform, driven by mouse and key events on recorded traces.
#include "viewer/window.hpp"

#include <QtTest/qtestkeyboard.h>
#include <QtTest/qtestmouse.h>
#include <catch2/generators/catch_generators.hpp>
#include <unistd.h>

#include <QAction>
#include <QApplication>
#include <QComboBox>
#include <QDockWidget>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QMessageBox>
#include <QMimeData>
#include <QProcess>
#include <QProgressBar>
#include <QPushButton>
#include <QSettings>
#include <QTableView>
#include <QTextBlock>
#include <QTextBrowser>
#include <QTextDocumentFragment>
#include <QToolTip>

#include "tests/end_to_end/harness.hpp"
#include "tests/viewer/editing.hpp"
#include "viewer/findings_panel.hpp"
#include "viewer/timeline_view.hpp"

namespace urr::tests {
namespace {

using namespace viewer;

const Words pipeline{built("samples/pipeline")};

struct Application {
  Application() {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    // That platform warns of each thing that it has no use for.
    qputenv("QT_LOGGING_RULES", "default.warning=false");
  }

  int count = 1;
  std::string name = "viewer_tests";
  char* words = name.data();
};

/// A window, and a user's hands and eyes.
class Desk : Application {
 public:
  explicit Desk(const Sandbox& sandbox, const QStringList& names = {"run.urr"})
      : folder_(QString::fromStdString(sandbox.path(""))),
        settings_(folder_ + "settings.ini", QSettings::IniFormat) {
    workspace.failed.connect([this](const QString& message) { window.complain(message); });
    window.show();
    window.activateWindow();
    for (const QString& file : names) window.open({path(file)});
    workspace.settle();
  }

  QString path(const QString& file) const { return folder_ + file; }
  template <typename Widget = QWidget>
  Widget& find(const char* object_name) const {
    auto* found = window.findChild<Widget*>(object_name);
    REQUIRE(found != nullptr);
    return *found;
  }
  QWidget* lanes() const { return window.timeline().viewport(); }
  const Scene& scene() const { return window.timeline().scene(); }
  std::uint64_t selected() const { return number(workspace.selection().call); }
  std::string details() const { return find<QTextBrowser>("details").toPlainText().toStdString(); }
  int rows(const char* table) const { return find<QTableView>(table).model()->rowCount(); }
  std::string cell(const char* table, int row, int column) const {
    return find<QTableView>(table).model()->index(row, column).data().toString().toStdString();
  }

  void press(QWidget& widget, Qt::Key key, Qt::KeyboardModifiers modifiers = {}) const {
    QTest::keyClick(&widget, key, modifiers);
    workspace.settle();
  }
  void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {}) const {
    press(window.timeline(), key, modifiers);
  }
  void click(QWidget* widget, QPoint point = {}) const {
    QTest::mouseClick(widget, Qt::LeftButton, {}, point);
    workspace.settle();
  }
  void click_row(const char* table_name, int row) const {
    const auto& table = find<QTableView>(table_name);
    click(table.viewport(), table.visualRect(table.model()->index(row, 0)).center());
  }
  void drag(QWidget* widget, QPoint from, QPoint to) const {
    QTest::mousePress(widget, Qt::LeftButton, {}, from);
    QTest::mouseMove(widget, to);
    QTest::mouseRelease(widget, Qt::LeftButton, {}, to);
    workspace.settle();
  }
  void type(const char* text) const {
    press(Qt::Key_F, Qt::ControlModifier);
    QTest::keyClicks(QApplication::focusWidget(), text);
    workspace.settle();
  }
  void choose(const char* box_name, const char* entry) const {
    auto& box = find<QComboBox>(box_name);
    press(box, Qt::Key_Home);
    for (int step = 0; step < box.count() && !box.currentText().contains(entry); ++step)
      press(box, Qt::Key_Down);
    REQUIRE(box.currentText().contains(entry));
  }
  void follow(const QString& text) const {
    auto& browser = find<QTextBrowser>("details");
    QTextCursor place = browser.document()->find(text);
    REQUIRE(!place.isNull());
    place.setPosition(place.selectionStart() + 1);
    click(browser.viewport(), browser.cursorRect(place).center());
  }

  /// Zooms to a call's command, and returns a point on it.
  QPoint approach(std::uint64_t call) const {
    const Selection target = selection_of(*workspace.current(), CallId{call});
    window.timeline().show_with_margin(target.time(), 2);
    return scene().rectangle_of(target).center().toPoint();
  }
  /// How many pixels of a span's rectangle have a colour.
  int pixels(std::uint64_t call, Place place, const QColor& colour) const {
    const Selection target{workspace.current(), CallId{call}, place};
    window.timeline().show_with_margin(target.time(), 2);
    const QImage image = lanes()->grab(scene().rectangle_of(target).toRect()).toImage();
    const auto* first = reinterpret_cast<const QRgb*>(image.constBits());
    return std::count(first, first + image.width() * image.height(), colour.rgb());
  }

  void wait_until(const std::function<bool()>& is_done) const {
    while (!is_done()) QApplication::processEvents(QEventLoop::WaitForMoreEvents);
    workspace.settle();
  }
  /// Presses a button of the Findings panel, and returns what it says in the end.
  std::string run(const char* button, const char* fault = nullptr) {
    start(button, fault);
    wait_until([&] { return !window.findings().is_running(); });
    return find<QLabel>("state").text().toStdString();
  }
  void start(const char* button, const char* fault) {
    press(Qt::Key_5, Qt::ControlModifier);
    const Environment planted = fault != nullptr ? with_fault(fault) : Environment();
    for (const auto& [variable, value] : planted) setenv(variable.c_str(), value.c_str(), 1);
    click(&find(button));
    for (const auto& [variable, value] : planted) unsetenv(variable.c_str());
  }
  void drop(const QString& file) {
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(path(file))});
    QDragEnterEvent enter(QPointF(50, 50), Qt::CopyAction, &data, Qt::LeftButton, {});
    QDropEvent release({50, 50}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QApplication::sendEvent(&window, &enter);
    QApplication::sendEvent(&window, &release);
    workspace.settle();
  }

 private:
  QApplication application_{count, &words};
  QString folder_;
  QSettings settings_;

 public:
  Workspace workspace;
  Window window{workspace, &settings_};
};

std::uint64_t launch(const Sandbox& sandbox, std::size_t index) {
  return sandbox.calls("urEnqueueKernelLaunch").at(index).at("call");
}

int living_members(pid_t group) {
  int count = 0;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    const pid_t id = QByteArray(process.path().filename().c_str()).toInt();
    std::error_code is_gone;
    count +=
        id > 0 && getpgid(id) == group && std::filesystem::exists(process.path() / "exe", is_gone)
            ? 1
            : 0;
  }
  return count;
}

TEST_CASE("the wheel, keys, dragging and the overview zoom and pan") {
  const Sandbox sandbox;
  sandbox.record(pipeline);
  const Desk desk(sandbox);
  const Scene& scene = desk.scene();
  desk.press(Qt::Key_Home);
  const Interval all = scene.visible();
  CHECK((all.begin <= 0 && all.end >= desk.workspace.extent().end));

  const QPoint point(600, 200);
  const Time under_pointer = scene.time_at(point.x());
  QWheelEvent wheel(point, point, {}, {0, 1200}, {}, {}, Qt::NoScrollPhase, false);
  QApplication::sendEvent(desk.lanes(), &wheel);
  CHECK(scene.visible().length() < all.length() / 10);
  CHECK(std::abs(scene.x_of(under_pointer) - point.x()) < 1);

  desk.drag(desk.lanes(), point, point - QPoint(150, 0));
  CHECK(std::abs(scene.x_of(under_pointer) - 450) < 1);
  CHECK(desk.selected() == 0);

  const Interval before = scene.visible();
  desk.press(Qt::Key_D);
  CHECK(scene.visible().begin > before.begin);
  desk.press(Qt::Key_A);
  desk.press(Qt::Key_W);
  CHECK(scene.visible().length() < before.length());
  desk.press(Qt::Key_S);
  CHECK(std::abs(scene.visible().begin - before.begin) <= 2);

  desk.press(Qt::Key_Home);
  desk.drag(&desk.find("overview"), {scene.gutter() + 1, 10},
            {scene.gutter() + scene.columns() / 4, 10});
  CHECK(std::abs(4.0 * scene.visible().end / desk.workspace.extent().end - 1) < 0.02);
}

TEST_CASE("a click selects a command, and links lead to its dependencies and objects") {
  const Sandbox sandbox;
  sandbox.record(pipeline);
  const Desk desk(sandbox);
  const std::uint64_t smooth = launch(sandbox, 4);
  const QPoint point = desk.approach(smooth);
  QHelpEvent help(QEvent::ToolTip, point, point);
  QApplication::sendEvent(desk.lanes(), &help);
  CHECK(QToolTip::text().contains("Smooth"));

  // An arrow from the call crosses the heading between the host and the device.
  const Track& heading = desk.scene().tracks().at(3);
  const QRect between(0, desk.scene().ruler_height() + heading.top, desk.lanes()->width(),
                      heading.height);
  desk.click(desk.lanes(), point);
  REQUIRE(desk.selected() == smooth);
  desk.press(Qt::Key_F);
  const QImage with_arrow = desk.lanes()->grab(between).toImage();
  CHECK_THAT(desk.details(), ContainsSubstring("Smooth") && ContainsSubstring("32768") &&
                                 ContainsSubstring("UR_RESULT_SUCCESS") &&
                                 ContainsSubstring("waited"));
  CHECK(desk.cell("calls", desk.find<QTableView>("calls").currentIndex().row(), 0) ==
        std::to_string(smooth));
  desk.press(Qt::Key_Escape);
  CHECK(desk.lanes()->grab(between).toImage() != with_arrow);

  desk.click(desk.lanes(), desk.approach(smooth));
  desk.press(Qt::Key_Right);
  CHECK(desk.selected() == launch(sandbox, 5));
  desk.press(Qt::Key_Left);
  desk.follow("copy host to device");
  CHECK(desk.selected() == sandbox.calls("urEnqueueUSMMemcpy").at(4).at("call"));
  desk.follow("usm#1");
  REQUIRE(desk.rows("calls") == 20);
  CHECK(desk.cell("calls", 0, 4) == "urUSMDeviceAlloc");
  CHECK(desk.cell("calls", 19, 4) == "urUSMFree");
}

TEST_CASE("searching and filtering list calls, and choosing one moves the timeline") {
  const Sandbox sandbox;
  sandbox.record(pipeline);
  const Desk desk(sandbox);
  CHECK(desk.rows("calls") == sandbox.info()["calls"]);
  desk.choose("sort", "Failed");
  CHECK(desk.rows("calls") == sandbox.info()["failed_calls"]);
  desk.choose("sort", "Commands");
  desk.type("amplify");
  REQUIRE(desk.rows("calls") == 12);
  CHECK_THAT(desk.cell("calls", 0, 6), ContainsSubstring("hQueue=queue#2"));

  desk.window.timeline().show_interval({0, 1000});
  desk.click_row("calls", 2);
  CHECK(desk.selected() == launch(sandbox, 5));
  CHECK(desk.scene().visible().meets(desk.workspace.selection().span()->time));
  desk.press(Qt::Key_F3);
  CHECK(desk.selected() == launch(sandbox, 7));
  desk.type("17\r");
  CHECK(desk.selected() == 17);
  desk.type("no such thing");
  CHECK(desk.rows("calls") == 0);
}

TEST_CASE("a range gives utilisation and statistics, whose rows lead to the timeline") {
  const Sandbox sandbox;
  sandbox.record(pipeline);
  const Desk desk(sandbox);
  desk.press(Qt::Key_3, Qt::ControlModifier);
  REQUIRE(desk.rows("statistics") == 4);
  for (int row = 0; row < 4; ++row) {
    CHECK(desk.cell("statistics", row, 1) == "12");
    CHECK(desk.cell("statistics", row, 5).ends_with("B/s") ==
          desk.cell("statistics", row, 0).starts_with("copy"));
  }
  desk.click_row("statistics", 1);
  CHECK(desk.rows("calls") == 12);
  desk.press(desk.find("statistics"), Qt::Key_Return);
  CHECK_THAT(desk.details(), Catch::Matchers::StartsWith(desk.cell("statistics", 1, 0)));
  desk.press(Qt::Key_Escape);

  const std::uint64_t smooth = launch(sandbox, 0);
  const int middle = desk.approach(smooth).x();
  desk.drag(desk.lanes(), {middle - 40, 5}, {middle + 40, 5});
  REQUIRE(desk.workspace.range());
  CHECK(desk.workspace.utilisation(desk.workspace.current()->timeline->schedule.lanes.at(1)) ==
        1.0);
  CHECK_THAT(desk.details(), ContainsSubstring("Range of") && ContainsSubstring("100.0% busy"));
  REQUIRE(desk.rows("statistics") < 4);
  CHECK(desk.cell("statistics", 0, 1) == "1");
}

TEST_CASE("the inspector shows a payload as hexadecimal, as numbers and as a heat map") {
  const Sandbox sandbox;
  sandbox.record(ur_case("padded_download"));
  const Desk desk(sandbox);
  desk.type("Memcpy2D\r");
  desk.follow("host memory");
  REQUIRE(desk.find("values").isVisible());
  CHECK(desk.cell("values", 0, 44) == "0b");
  desk.choose("type", "u32");
  CHECK(desk.cell("values", 2, 3) == "35");
  CHECK(desk.cell("values", 2, 17) == "··");

  desk.choose("form", "Heat map");
  QWidget& map = desk.find("heat map");
  const QImage image = map.grab().toImage();
  CHECK(qGray(image.pixel(30, 30)) + 100 < qGray(image.pixel(30, map.height() - 14)));
  desk.click(&map, {12, map.height() - 11});
  CHECK(desk.find<QTableView>("values").currentIndex().data() == "240");
}

TEST_CASE(
    "a replay from the window appears under the recording, with a planted divergence in red") {
  const Sandbox sandbox;
  sandbox.record(ur_case("chain_on_device_memory"), {"--outputs", "all"});
  Desk desk(sandbox);
  const std::uint64_t third = launch(sandbox, 2);
  desk.press(Qt::Key_5, Qt::ControlModifier);
  desk.wait_until([&] {
    return desk.window.findChildren<QProcess*>().value(0)->state() == QProcess::NotRunning;
  });
  desk.choose("device", "opencl:0");

  CHECK_THAT(desk.run("Replay"), ContainsSubstring("match on opencl:0"));
  CHECK(desk.scene().tracks().back().place == Place::replay);
  CHECK(desk.pixels(third, Place::replay, theme().error) == 0);
  desk.press(Qt::Key_3, Qt::ControlModifier);
  CHECK(desk.cell("statistics", 0, 7).starts_with("×"));

  CHECK_THAT(desk.run("Replay", "corrupt-output:3"), ContainsSubstring("diverged"));
  CHECK(desk.cell("findings", 0, 0) == "culprit");
  CHECK(desk.selected() == third);
  CHECK(Selection{desk.workspace.current(), CallId{third}, Place::replay}.time().begin ==
        desk.workspace.selection().time().begin);
  for (const Place place : {Place::queue, Place::replay}) {
    CHECK(desk.pixels(third, place, theme().error) > 100);
    CHECK(desk.pixels(launch(sandbox, 1), place, theme().error) == 0);
  }
  // The fault flips the lowest bit of byte 41, where the word should be 2 * (10 + 1).
  desk.follow("Compare");
  CHECK(desk.find<QTableView>("values").currentIndex().data() == "22");
  CHECK(desk.find<QTableView>("actual values").currentIndex().data() == "278");
}

TEST_CASE("a replay that hangs shows its progress, and cancelling ends all its processes") {
  const Sandbox sandbox;
  sandbox.record(ur_case("chain_on_device_memory"));
  Desk desk(sandbox);
  desk.start("Replay", "hang:3");
  desk.wait_until([&] {
    return desk.find<QProgressBar>("progress").value() > 0 || !desk.window.findings().is_running();
  });
  REQUIRE(desk.window.findings().is_running());
  const auto group = static_cast<pid_t>(desk.window.findChildren<QProcess*>().back()->processId());
  REQUIRE(living_members(group) >= 2);
  desk.click(&desk.find("cancel"));
  CHECK(desk.find<QLabel>("state").text() == "Cancelled.");
  for (int tries = 0; tries < 500 && living_members(group) != 0; ++tries) usleep(20'000);
  CHECK(living_members(group) == 0);

  QTest::keyClicks(&desk.find("options"), "--no-such-option");
  CHECK_THAT(desk.run("Replay"),
             ContainsSubstring("gave no report") && ContainsSubstring("--no-such-option"));
}

TEST_CASE("a bench against a saved baseline marks the kernel that regressed") {
  const Sandbox sandbox;
  sandbox.record(ur_case("chain_on_device_memory"));
  Desk desk(sandbox);
  const auto bench = [&](const QStringList& words) {
    desk.window.findings().run(FindingsPanel::Source::bench,
                               QStringList{"--repeat", "3", "--warmup", "0"} + words);
    desk.wait_until([&] { return !desk.window.findings().is_running(); });
  };
  bench({});
  CHECK(desk.pixels(launch(sandbox, 1), Place::queue, theme().error) == 0);
  desk.window.findings().save_report(desk.path("old.json"));

  // All was far slower in the baseline, but a stand-in adds 100 s to the first launch.
  Json baseline = Json::parse(read_file(sandbox.path("old.json")));
  for (const char* list : {"kernels", "totals"}) {
    for (Json& timing : baseline.at(list)) {
      timing["best_ns"] = timing["best_ns"].get<double>() * 1e4;
      for (Json& sample : timing["samples_ns"]) sample = timing["best_ns"];
    }
  }
  write_file(sandbox.path("old.json"), baseline.dump());
  const Environment planted = with_fault("late-first-launch");
  for (const auto& [variable, value] : planted) setenv(variable.c_str(), value.c_str(), 1);
  bench({"--baseline", desk.path("old.json")});
  for (const auto& [variable, value] : planted) unsetenv(variable.c_str());
  CHECK(desk.cell("findings", 0, 0) + " " + desk.cell("findings", 0, 2) == "regression iota");
  for (std::size_t index = 0; index < 5; ++index) {
    CHECK((desk.pixels(launch(sandbox, index), Place::queue, theme().error) > 100) == (index == 0));
  }
}

TEST_CASE("a check from the window marks both commands of a race") {
  const Sandbox sandbox;
  const bool races = GENERATE(true, false);
  sandbox.try_record(races ? pipeline + Words{"--omit-dependency"} : pipeline);
  Desk desk(sandbox);
  CHECK_THAT(desk.run("Check"), ContainsSubstring(races ? "race: " : "nothing found"));
  CHECK((desk.selected() != 0) == races);
  for (const Json& finding :
       sandbox.urr({"check", "run.urr", "--json"}).json().at("findings").get<std::vector<Json>>()) {
    for (const Json& call : finding["calls"])
      CHECK(desk.pixels(call, Place::queue, theme().error) > 100);
  }
}

TEST_CASE("a crashed run marks what never finished") {
  const Sandbox sandbox;
  const bool crashes = GENERATE(true, false);
  sandbox.try_record(ur_case("chain_on_device_memory"), {},
                     crashes ? with_fault("crash:3") : Environment());
  const Desk desk(sandbox);
  CHECK(desk.scene().tracks().front().notice.contains("SIGSEGV") == crashes);
  desk.choose("sort", "Never finished");
  REQUIRE(desk.rows("calls") == (crashes ? 3 : 0));
  const QColor colour = theme().of(timeline::Kind::unfinished);
  CHECK((desk.pixels(launch(sandbox, 2), Place::thread, colour) > 0) == crashes);
  CHECK((desk.pixels(launch(sandbox, 1), Place::queue, colour) > 0) == crashes);
  if (crashes) CHECK_THAT(desk.cell("calls", 2, 6), ContainsSubstring("never returned"));
}

TEST_CASE("dropped files open together, a bad one gets a dialog, and habits are remembered") {
  const Sandbox sandbox;
  sandbox.record(pipeline);
  std::filesystem::rename(sandbox.path(), sandbox.path("first.urr"));
  sandbox.record(ur_case("chain_on_device_memory"));
  write_file(sandbox.path("<b>bad.urr"), "This is no trace, though it is long enough.");
  {
    Desk desk(sandbox, {"first.urr"});
    desk.drop("run.urr");
    REQUIRE(desk.workspace.documents().size() == 2);
    CHECK(desk.scene().tracks().back().document->offset == 0);
    desk.choose("trace", "run.urr");
    CHECK(desk.rows("calls") == sandbox.info()["calls"]);
    desk.press(Qt::Key_W, Qt::ControlModifier);
    CHECK_THAT(desk.details(), ContainsSubstring("first.urr"));

    desk.drop("<b>bad.urr");
    auto* dialog = desk.window.findChild<QMessageBox*>();
    REQUIRE(dialog != nullptr);
    CHECK(dialog->text().contains("<b>bad.urr is not a urr trace"));
    CHECK(dialog->textFormat() == Qt::PlainText);
    dialog->close();
    desk.find<QAction>("Dark").trigger();
    desk.find<QDockWidget>("Details").close();
    desk.window.close();
  }
  Desk desk(sandbox, {});
  CHECK(qGray(desk.lanes()->grab().toImage().pixel(5, 5)) < 60);
  CHECK(!desk.find<QDockWidget>("Details").isVisible());
  auto& recent = desk.find<QMenu>("recent");
  recent.popup({});
  REQUIRE(recent.actions().size() == 2);
  desk.click(&recent, recent.actionGeometry(recent.actions().back()).center());
  CHECK(desk.window.windowTitle().startsWith("first.urr"));
}

TEST_CASE("markup in a trace stays text") {
  const Sandbox sandbox;
  const std::string name = "<h1>big</h1><a href='call:1'>&amp;";
  sandbox.record(ur_case("chain_on_device_memory"));
  edit_trace(sandbox.path(), {.kernel_name = name});
  const Desk desk(sandbox);
  const QPoint point = desk.approach(launch(sandbox, 0));
  desk.click(desk.lanes(), point);
  CHECK_THAT(desk.details(), Catch::Matchers::StartsWith(name));
  QHelpEvent help(QEvent::ToolTip, point, point);
  QApplication::sendEvent(desk.lanes(), &help);
  CHECK(QTextDocumentFragment::fromHtml(QToolTip::text()).toPlainText().startsWith(name.c_str()));
}

TEST_CASE("a screenshot needs no display, environment or fonts, and a bad file exits 2") {
  const Sandbox sandbox;
  sandbox.record(pipeline);
  write_file(sandbox.path("fonts.conf"), "<fontconfig></fontconfig>");
  const auto view = [&](const Words& words, const std::string& variable = "A=") {
    return sandbox.run(Words{"env", "-i", variable, built("bin/urr"), "view"} + words);
  };
  const auto picture = [&](const Words& options, const std::string& variable = "A=") {
    const Outcome outcome = view(Words{"run.urr", "--screenshot", "a.png"} + options, variable);
    CHECK(outcome.err.empty());
    REQUIRE(outcome.status == 0);
    return QImage(QString::fromStdString(sandbox.path("a.png")));
  };
  const QImage usual = picture({"--size", "1200x700"});
  CHECK(usual.size() == QSize(1200, 700));
  CHECK(picture({"--size", "1200x700", "--kernel", "Smooth", "--launch", "2"}) != usual);
  CHECK(picture({"--size", "1200x700"}, "QT_SCALE_FACTOR=2").size() == QSize(2400, 1400));
  // Without a font, every letter would be the same box, and two numbers of one length look alike.
  const QRect title(1030, 30, 330, 50);
  CHECK(picture({"--select", "84"}, "FONTCONFIG_FILE=" + sandbox.path("fonts.conf").string())
            .copy(title) !=
        picture({"--select", "85"}, "FONTCONFIG_FILE=" + sandbox.path("fonts.conf").string())
            .copy(title));

  const std::string trace = read_file(sandbox.path());
  const std::map<std::string, Words> refusals{
      {"is not a urr trace", {"run.urr", "fonts.conf", "--screenshot", "b.png"}},
      {"cannot open none.urr", {"none.urr", "--screenshot", "b.png"}},
      {"is not JSON", {"run.urr", "--report", "fonts.conf", "--screenshot", "b.png"}},
      {"has no call 99999", {"run.urr", "--select", "99999", "--screenshot", "b.png"}},
      {"cannot write none/b.png", {"run.urr", "--screenshot", "none/b.png"}},
      {"no PNG picture", {"--screenshot", "run.urr", "run.urr"}}};
  for (const auto& [message, words] : refusals) {
    const Outcome outcome = view(words);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring(message));
  }
  CHECK(!std::filesystem::exists(sandbox.path("b.png")));
  CHECK(read_file(sandbox.path()) == trace);
  const Outcome blind = view({"run.urr"});
  CHECK(blind.status == 3);
  CHECK_THAT(blind.err, ContainsSubstring("--screenshot"));
}

}  // namespace
}  // namespace urr::tests
