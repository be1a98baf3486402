// Stand-ins for programs and devices that are not at hand: real traces with some notes changed.
#pragma once

#include <functional>
#include <string>

#include "trace/completions.hpp"

namespace urr::tests {

struct Edits {
  /// The name of every kernel, unless it is empty.
  std::string kernel_name;
  std::function<void(trace::Completion&)> change_times;
  bool drops_clock_readings = false;
};

void edit_trace(const std::string& path, const Edits& edits);

}  // namespace urr::tests
