// Finds races and misuse of memory in a trace, with no device.
#pragma once

#include "trace/reader.hpp"

namespace urr::analysis {

/// A call that takes part in a finding.
struct Party {
  CallId call{};
  /// For a command in a command buffer, the call that appended it.
  CallId appended_by{};
  /// The function, or for a command in a command buffer the one that appended it.
  schema::Function function{};
  /// Demangled, or empty.
  std::string kernel;
  /// Such as "queue#2", or empty.
  std::string queue;
  /// Zero if it is not known.
  std::uint32_t thread = 0;
  std::optional<std::uint32_t> argument;
  /// Such as "reads", "writes", "may write", "frees" or "allocates".
  std::string_view action;
};

struct Finding {
  enum class Kind : std::uint8_t {
    race,
    use_after_free,
    free_in_use,
    out_of_range,
    possible_race,
    possible_use_after_free,
    possible_out_of_range,
    leak,
  };

  Kind kind{};
  /// In the order of the trace.
  std::vector<Party> parties;
  /// Such as "usm#3".
  std::string memory;
  /// The first bytes concerned, from the memory's start. In ordinary memory, an address.
  std::int64_t offset = 0;
  std::uint64_t bytes = 0;
  /// Whole sentences.
  std::string reason;
  /// At least so many cases are alike, of which this is the first.
  std::uint64_t count = 1;

  /// The others leave a trace clean.
  bool is_error() const { return kind < Kind::possible_race; }
};

std::string_view name_of(Finding::Kind kind);

struct CheckReport {
  struct Gap {
    CallId call;
    std::string reason;
  };

  /// By kind, and then by call.
  std::vector<Finding> findings;
  /// What could not be checked, or was assumed: the first call for each cause.
  std::vector<Gap> unchecked;
  std::uint64_t commands = 0;
  /// Why the trace ends early, or empty. Leaks are then not looked for.
  std::string incompleteness;

  bool has_errors() const { return !findings.empty() && findings.front().is_error(); }
};

/// Reads the trace once; twice if it has threads, and again if recorded outputs can settle a doubt.
CheckReport check(trace::Reader& reader);

}  // namespace urr::analysis
