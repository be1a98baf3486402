// How long the commands that replay waits for took when they were recorded.
#pragma once

#include "trace/reader.hpp"

namespace urr::replay {

/// The recorded seconds of the commands from `first` to `last` that the program had not seen
/// finish before the call `reached`. It reads the whole trace, so it is for a wait that has lasted.
double backlog_seconds(trace::Reader& reader, CallId reached, CallId first, CallId last);

}  // namespace urr::replay
