#pragma once

#include <cstdint>
#include <string>

#include "capture/protocol.hpp"

namespace urr::capture {

/// One end of a window, as --from or --to gives it: "N", "NAME", "NAME@N" or "+N".
struct LaunchBound {
  /// A part of a kernel's name. Empty for all launches.
  std::string kernel;
  /// Among the launches of such kernels, from 1.
  std::uint64_t number = 1;
  /// It counts from the window's first launch, not from the run's.
  bool is_relative = false;

  /// Throws Error.
  static LaunchBound parse(const std::string& option, const std::string& text);
};

/// Throws Error if the window is malformed, or can hold no launch. An empty end is open.
void set_window(Settings& settings, const std::string& from, const std::string& to);

}  // namespace urr::capture
