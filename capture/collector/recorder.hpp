#pragma once

#include <string>
#include <vector>

#include "capture/protocol.hpp"
#include "capture/rank.hpp"

namespace urr::capture {

struct RecordRequest {
  std::vector<std::string> command;
  /// In it, %r stands for the rank, and %% for a percent sign.
  std::string output;
  bool overwrite = false;
  Settings settings;
  RankChoice ranks;
  /// Of each trace, or zero for no limit.
  std::uint64_t max_size = 0;
  /// How long to wait, when all else has ended, for processes that have not called UR so far.
  std::uint64_t linger_nanoseconds = 0;
};

/// Runs a program, and writes a trace for each of its processes that calls UR. Reports on stderr,
/// and returns the exit status for "urr record".
int record(const RecordRequest& request);

}  // namespace urr::capture
