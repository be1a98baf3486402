#include "replay/backlog.hpp"

#include "trace/completions.hpp"
#include "trace/cursor.hpp"

namespace urr::replay {

double backlog_seconds(trace::Reader& reader, CallId reached, CallId first, CallId last) {
  double nanoseconds = 0;
  bool is_reached = false;
  try {
    for (trace::Cursor cursor(reader); cursor.next();) {
      if (const trace::Call* call = cursor.call()) {
        is_reached = call->id >= reached;
      } else if (const fb::Completed* note = cursor.note()->body_as_Completed();
                 note != nullptr && is_reached) {
        for (const auto& row : trace::decode_completions(trace::span_of(note->rows()))) {
          if (row.call < first || row.call > last) continue;
          nanoseconds += static_cast<double>(row.end - row.start);
        }
      }
    }
  } catch (const trace::Damaged&) {
    // Replay reports the damage if it comes so far.
    return nanoseconds / 1e9;
  }
  return nanoseconds / 1e9;
}

}  // namespace urr::replay
