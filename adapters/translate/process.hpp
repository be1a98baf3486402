// Runs a helper program with its input and outputs in memory.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace urr::translate {

struct ProcessResult {
  /// The exit status, or 128+N for signal N. Empty if the host program reaped the child first.
  std::optional<int> status;
  std::vector<std::byte> output;
  std::string errors;
};

/// command[0] is a path. The child gets neither LD_PRELOAD nor LD_LIBRARY_PATH, which name the
/// host program's runtime and could replace the helper's libraries. Throws std::system_error.
ProcessResult run_process(const std::vector<std::string>& command,
                          std::span<const std::byte> input);

/// Runs `work` in a copy of this process, which must have one thread. What it returns is the
/// output. If it throws, the status is 1 and the errors hold the message.
ProcessResult run_forked(const std::function<std::vector<std::byte>()>& work);

}  // namespace urr::translate
