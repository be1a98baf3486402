#pragma once

#include "capture/layer/session.hpp"

namespace urr::capture {

/// For --outputs all: records the device USM, buffers and images that a finished command may have
/// written. The caller holds the session's turn and its lock.
void record_outputs(Session& session, const Access& access, const CommandKey& command);

}  // namespace urr::capture
