#pragma once

#include "runtime/side_queues.hpp"

namespace urr::runtime {

/// OpenCL lets a driver refuse a command buffer on a queue whose properties are not those that it
/// was made for, and PoCL does so once urr has turned profiling on. This makes such a call again,
/// on a new queue with the program's own flags, and keeps its place in the order of the first.
Result run_on_twin_queue(const Runtime& runtime, Function function, Frame frame, Place place,
                         std::uint32_t flags);

}  // namespace urr::runtime
