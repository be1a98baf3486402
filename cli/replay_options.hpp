// What the commands that replay a trace have in common.
#pragma once

#include "cli/commands.hpp"
#include "replay/replay.hpp"

namespace urr::cli {

/// Where and how a trace runs, and when results count as the same.
struct RunArguments {
  std::vector<std::string> devices;
  std::string adapter;
  std::string schedule = "recorded";
  double timeout = 0;
  /// Negative where not given.
  double ulp = -1;
  double rtol = -1;
  double atol = -1;
  std::vector<std::string> types;
  bool progress = false;
  bool json = false;

  void declare(Command& command);
  /// Throws Error.
  replay::Options options() const;
};

/// The value of an option such as --adapter. Throws Error.
std::string parse_adapter(const std::string& option, const std::string& value);
std::vector<replay::Selector> parse_selectors(const std::vector<std::string>& texts);

}  // namespace urr::cli
