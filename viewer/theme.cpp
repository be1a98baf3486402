#include "viewer/theme.hpp"

#include <QApplication>
#include <QDir>
#include <QFontDatabase>
#include <QHeaderView>
#include <QLibraryInfo>
#include <QStyleHints>
#include <QTableView>
#include <QToolTip>

#include "support/text.hpp"

namespace urr::viewer {
namespace {

const Theme light{
    .is_dark = false,
    .background = 0xffffff,
    .band = 0xf5f6f8,
    .heading = 0xe6e9ee,
    .line = 0xd5d9e0,
    .text = 0x1b1f24,
    .faint = 0x5f6873,
    .accent = 0x0b5cad,
    .queued = 0xb99a55,
    .error = 0xc4161c,
    .warning = 0xa85f00,
    .kinds = {0x0072b2, 0x3fc49c, 0xf0e442, 0x69707a, 0xcc79a7, 0xe69f00, 0xb9c6d6, 0x4b1d52}};
const Theme dark{
    .is_dark = true,
    .background = 0x1b1e23,
    .band = 0x21252b,
    .heading = 0x2e333b,
    .line = 0x3a404a,
    .text = 0xe4e7eb,
    .faint = 0x9aa3ae,
    .accent = 0x7dbbff,
    .queued = 0xb99a55,
    .error = 0xff4d4d,
    .warning = 0xffb340,
    .kinds = {0x3d9be0, 0x4fd6ac, 0xf0e442, 0x8b919a, 0xcc79a7, 0xe69f00, 0x4a5768, 0xf3dcf7}};
const Theme* current = &light;

}  // namespace

const Theme& theme() {
  return *current;
}

void apply_scheme(Scheme scheme) {
  const bool system_is_dark = QGuiApplication::styleHints()->colorScheme() == Qt::ColorScheme::Dark;
  current = scheme == Scheme::dark || (scheme == Scheme::system && system_is_dark) ? &dark : &light;
  const Theme& now = theme();
  const QColor window = now.is_dark ? QColor(0x282c33) : QColor(0xf0f1f4);
  QPalette palette(now.is_dark ? now.line : window, window);
  palette.setColor(QPalette::Base, now.background);
  palette.setColor(QPalette::AlternateBase, now.band);
  palette.setColor(QPalette::Link, now.accent);
  palette.setColor(QPalette::Highlight, now.is_dark ? QColor(0x2d5a8c) : QColor(0xc5ddf7));
  palette.setColor(QPalette::PlaceholderText, now.faint);
  palette.setColor(QPalette::ToolTipBase, now.band);
  for (const auto role : {QPalette::Text, QPalette::WindowText, QPalette::ButtonText,
                          QPalette::HighlightedText, QPalette::ToolTipText}) {
    palette.setColor(role, now.text);
    palette.setColor(QPalette::Disabled, role, with_alpha(now.faint, 150));
  }
  // Other styles ignore parts of the palette.
  QApplication::setStyle("Fusion");
  QApplication::setPalette(palette);
  QToolTip::setPalette(palette);
}

void ensure_fonts() {
  // Qt lists these three whether or not a font stands behind them.
  const QStringList aliases{"Monospace", "Sans Serif", "Serif"};
  const auto is_alias = [&](const QString& family) { return aliases.contains(family); };
  if (!std::ranges::all_of(QFontDatabase::families(), is_alias)) return;
  const QDir folder(QLibraryInfo::path(QLibraryInfo::PrefixPath) + "/fonts");
  QFontDatabase::addApplicationFont(folder.filePath("SourceCodePro-Regular.ttf"));
  if (QFontDatabase::addApplicationFont(folder.filePath("DejaVuSans.ttf")) >= 0) {
    QApplication::setFont(QFont("DejaVu Sans", 9));
  }
}

QFont fixed_font() {
  QFont font({"DejaVu Sans Mono", "Source Code Pro", "monospace"},
             QApplication::font().pointSize());
  font.setStyleHint(QFont::Monospace);
  return font;
}

QColor ink_on(const QColor& colour) {
  const int brightness = (299 * colour.red() + 587 * colour.green() + 114 * colour.blue()) / 1000;
  return brightness > 125 ? Qt::black : Qt::white;
}

QColor with_alpha(QColor colour, int alpha) {
  colour.setAlpha(alpha);
  return colour;
}

QString plain(std::string_view text) {
  return QString::fromStdString(printable(text));
}

QString escaped(std::string_view text) {
  return plain(text).toHtmlEscaped();
}

QString tooltip(const QString& text) {
  constexpr int longest = 600;
  const QString shown = text.size() > longest ? text.left(longest) + "…" : text;
  const bool wraps =
      std::ranges::any_of(shown.split('\n'), [](const QString& line) { return line.size() > 80; });
  return QString("<p style='white-space:%1'>").arg(wraps ? "pre-wrap" : "pre") +
         shown.toHtmlEscaped() + "</p>";
}

QString count_text(std::uint64_t count) {
  return QLocale(QLocale::English).toString(static_cast<qulonglong>(count));
}

QString length_text(Time length) {
  return (length < 0 ? "−" : "") +
         QString::fromStdString(duration(std::abs(length))).replace("us", "µs");
}

QString time_text(Time time, Time resolution) {
  constexpr std::array units{"ns", "µs", "ms", "s"};
  std::size_t unit = 0;
  Time scale = 1;
  for (; unit + 1 < units.size() && std::max(std::abs(time), resolution) >= scale * 1000; ++unit) {
    scale *= 1000;
  }
  QString text = (time < 0 ? "−" : "") + QString::number(std::abs(time) / scale);
  for (int digits = 0; scale > resolution; ++digits) {
    scale /= 10;
    if (digits % 3 == 0) text += digits == 0 ? "." : "\u2009";
    text += QString::number(std::abs(time) / scale % 10);
  }
  return text + " " + units[unit];
}

QString bandwidth_text(double bytes_per_second) {
  return bytes_per_second >= 1e8 ? QString::number(bytes_per_second / 1e9, 'f', 2) + " GB/s"
                                 : QString::number(bytes_per_second / 1e6, 'f', 2) + " MB/s";
}

void set_up_table(QTableView& table) {
  table.setSelectionBehavior(QAbstractItemView::SelectRows);
  table.setSelectionMode(QAbstractItemView::SingleSelection);
  table.setEditTriggers(QAbstractItemView::NoEditTriggers);
  table.setHorizontalScrollMode(QAbstractItemView::ScrollPerPixel);
  table.setAlternatingRowColors(true);
  table.setTabKeyNavigation(false);
  table.setShowGrid(false);
  table.setWordWrap(false);
  table.verticalHeader()->hide();
  table.verticalHeader()->setMinimumSectionSize(1);
  table.verticalHeader()->setDefaultSectionSize(table.fontMetrics().height() + 5);
  table.horizontalHeader()->setHighlightSections(false);
  table.horizontalHeader()->setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
  table.horizontalHeader()->setStretchLastSection(true);
}

}  // namespace urr::viewer
