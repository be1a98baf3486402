// The two ends of a window. The caller holds the session's lock, and has the runtime to itself.
#pragma once

#include "capture/layer/scribe.hpp"
#include "capture/layer/session.hpp"

namespace urr::capture {

/// Writes the calls that make the live objects again, without their contents.
void write_objects(Session& session, const Ledger& ledger, Scribe& scribe, bool with_data);

/// Adds the contents of memory, and from then on follows host-visible USM. No command may be in
/// flight. Returns the bytes of device memory. Throws Error if some cannot be read.
std::uint64_t write_contents(Session& session, const Ledger& ledger, Scribe& scribe);

/// Adds what can be set only once all objects and contents are there: arguments, maps and counts.
void write_state(Session& session, const Ledger& ledger, Scribe& scribe);

/// Writes the device memory as the window left it, for replay to compare. No command may be in
/// flight.
void write_results(Session& session, const Ledger& ledger, Scribe& scribe);

}  // namespace urr::capture
