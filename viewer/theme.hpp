// Colours, fonts, and the way that text and numbers are shown.
#pragma once

#include <QColor>
#include <QFont>
#include <QString>

#include "analysis/timeline/reports.hpp"

class QTableView;

namespace urr::viewer {

using timeline::Interval;
using timeline::Time;
using Severity = timeline::Finding::Severity;

enum class Scheme : std::uint8_t { system, light, dark };

/// The colours of kinds come from Okabe and Ito's set for colour-blind readers. Whatever is wrong
/// or in doubt is also hatched, so that no meaning rests on red alone.
struct Theme {
  bool is_dark;
  QColor background, band, heading, line, text, faint, accent, queued, error, warning;
  std::array<QColor, timeline::kind_count> kinds;

  QColor of(timeline::Kind kind) const { return kinds[static_cast<int>(kind)]; }
  QColor of(Severity severity) const {
    return severity == Severity::error ? error : severity == Severity::warning ? warning : faint;
  }
};

const Theme& theme();
/// Sets the application's style and palette too.
void apply_scheme(Scheme scheme);
/// Loads the fonts that came with Qt if the machine has none.
void ensure_fonts();
QFont fixed_font();
/// Black or white, whichever reads better on a colour.
QColor ink_on(const QColor& colour);
QColor with_alpha(QColor colour, int alpha);

/// Text from a trace, with its control characters escaped.
QString plain(std::string_view text);
/// The same for the places where Qt reads markup.
QString escaped(std::string_view text);
/// For a tooltip, in which Qt would otherwise guess whether the text is markup.
QString tooltip(const QString& text);
/// "1,234,567".
QString count_text(std::uint64_t count);
/// "12.3 µs".
QString length_text(Time length);
/// A point in time, with as many digits as tell it from one `resolution` away.
QString time_text(Time time, Time resolution = 1);
QString bandwidth_text(double bytes_per_second);

/// The look that all tables share: compact rows, of which one can be selected.
void set_up_table(QTableView& table);

}  // namespace urr::viewer
