// What was under way where a trace ends: the place to look in one of a program that hangs or died.
#pragma once

#include "analysis/json.hpp"
#include "trace/reader.hpp"

namespace urr::analysis {

struct InFlight {
  /// The calls that have not returned, in order, as "urr dump" gives them.
  std::vector<Json> calls;
  /// The oldest commands that the program has not seen finish, and the newest, each with call,
  /// thread, function, queue and kernel. They may have finished all the same.
  std::vector<Json> commands;
  std::uint64_t command_count = 0;
};

/// Reads the whole trace, or all that precedes any damage.
InFlight find_in_flight(trace::Reader& reader);

}  // namespace urr::analysis
