// The calls at the margins of a recording: a forked child's first, and those after the trace's end.
#pragma once

#include "capture/layer/session.hpp"

namespace urr::capture {

/// Whether a child that was forked during a recording is, by this call, doing work of its own. One
/// that only asks questions, or lets go of what it inherited on its way out, gets no trace.
bool begins_own_work(Function function);
/// After a call of such a child: marks the trace as not replayable if it used the parent's objects.
void check_for_inherited_objects(Session& session, Call& call);

/// Whether the layer must see a call although its journal is closed, to go on hiding what it had
/// changed and to let go of what it holds. All others go straight to the runtime.
bool matters_after_closing(Function function);

}  // namespace urr::capture
