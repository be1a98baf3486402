// Writes the trace that a plan describes.
#pragma once

#include "reproduce/plan.hpp"
#include "trace/writer.hpp"

namespace urr::reproduce {

/// What the new trace says of itself.
struct Provenance {
  /// The name of the file that the user gave.
  std::string trace;
  /// What may explain a failing verdict, and what a replay must always mention.
  std::vector<std::string> caveats;
  std::vector<std::string> doubts;
};

struct KeptCommand {
  CallId call{};
  CallId original{};
  /// Its kernel, or else its function.
  std::string name;
};

struct Cut {
  std::uint64_t calls = 0;
  /// Without those that only ask, wait or fail.
  std::uint64_t selected_calls = 0;
  /// Those that touch memory.
  std::vector<KeptCommand> commands;
  /// The results that a replay will compare.
  std::uint64_t expected_bytes = 0;
  /// What the new trace's own replay will list as unchecked, each with its original call.
  std::vector<std::string> unchecked;
  /// A warning if some launches change nothing while others do. If none does, it is unchecked.
  std::string idle;
};

/// Finishes the writer. `step` is called often, and may throw. Throws Damaged.
Cut write_cut(const Source& source, const analysis::Selection& selection, const Plan& plan,
              const Provenance& provenance, trace::Writer& writer,
              const std::function<void()>& step);

}  // namespace urr::reproduce
