#pragma once

#include <string>
#include <vector>

#include "capture/protocol.hpp"

namespace urr::capture {

struct RecordRequest {
  std::vector<std::string> command;
  std::string output;
  bool overwrite = false;
  Settings settings;
};

/// Runs a program, and writes a trace for each of its processes that calls UR. Reports on stderr,
/// and returns the exit status for "urr record".
int record(const RecordRequest& request);

}  // namespace urr::capture
