#pragma once

#include "analysis/selection.hpp"
#include "cli/parser.hpp"

namespace urr::cli {

/// Declares the options that select calls.
inline void declare_filters(Command& command, analysis::Filters& filters) {
  command.option("--calls", filters.calls, "Call numbers, such as 10, 10-20, 10- or 7,10-20")
      .named("RANGE");
  command
      .option("--kernel", filters.kernels,
              "A part of a kernel's demangled name; ^ and $ tie it to the start and the end")
      .named("NAME");
  command
      .option("--launch", filters.launches,
              "Only these launches, counted from 1 among those that the other filters leave, or "
              "last")
      .named("RANGE");
  command.option("--function", filters.functions, "A part of a UR function's name").named("NAME");
  command.option("--thread", filters.threads, "Thread numbers").named("RANGE");
}

}  // namespace urr::cli
