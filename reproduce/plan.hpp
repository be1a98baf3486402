// Works out what a selection needs in order to stand alone.
#pragma once

#include "analysis/selection.hpp"
#include "reproduce/objects.hpp"

namespace urr::reproduce {

/// A Part that outlives its State: the memory is given by its index.
struct Reach {
  std::uint32_t memory = 0;
  Handle mem = 0;
  Ranges ranges;
};

struct Plan {
  /// Selected queries, waits for events and failed calls are not among them. They need nothing,
  /// and can stay wherever the objects that they name do.
  Calls calls;
  /// The memory that each kept command needs, including what it finds through pointers.
  std::map<CallId, std::vector<Reach>> reach;
  /// The calls that make buffers and images whose first contents had been overwritten by the time
  /// that they are needed.
  std::set<CallId> blank;
  /// Commands that are kept though not selected, with the cause as a clause.
  std::map<CallId, std::string_view> extra;
  /// Some command reads or writes device memory whose contents the trace lacks.
  bool lacks_contents = false;
  /// A kernel has no SPIR-V, and earlier launches from its program were left out.
  bool doubts_variables = false;
};

/// Where contents are lacking, the commands that made them are kept if `makes_do`. `step` is
/// called often, and may throw. Throws Damaged, and Unsupported if the trace cannot be replayed as
/// far as the selection.
Plan make_plan(const Source& source, const analysis::Selection& selection, bool makes_do,
               const std::function<void()>& step);

}  // namespace urr::reproduce
