#pragma once

#include "capture/layer/session.hpp"

namespace urr::capture {

/// Of a buffer or an image, or of device USM where `mem` is zero. Throws Error.
void read_device_memory(Session& session, runtime::Place place, Handle mem, Range range,
                        std::vector<std::byte>& bytes);
/// Records such memory as an expected result, or else a problem.
void record_output(Session& session, CallId command, runtime::Place place, Handle mem,
                   const Ranges& ranges);

/// For --outputs all: records the device USM, buffers and images that a finished command may have
/// written. The caller holds the session's turn and its lock.
void record_outputs(Session& session, const Access& access, const CommandKey& command);

}  // namespace urr::capture
