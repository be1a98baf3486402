// What "urr replay", "urr check" and "urr bench" found, placed on a timeline.
#pragma once

#include <map>

#include "analysis/timeline/lookup.hpp"
#include "support/elements.hpp"

namespace urr::timeline {

/// Bytes that a replay got wrong, beside the recorded ones.
struct Difference {
  Payload expected;
  Payload actual;
  ElementType type{};
  /// Of the first wrong byte, counted as in the payloads' range.
  std::uint64_t offset = 0;
};

struct Finding {
  enum class Severity : std::uint8_t { note, warning, error };

  Severity severity{};
  /// Such as "culprit", "race" or "regression".
  std::string kind;
  std::string text;
  std::vector<CallId> calls;
  /// If it concerns every launch of a kernel: its index in Timeline::names.
  std::optional<std::uint32_t> kernel;
  std::optional<Difference> difference;
};

struct Report {
  enum class Source : std::uint8_t { replay, check, bench };
  static constexpr int source_count = 3;

  Source source{};
  /// One line, such as "diverged on opencl:0, 4096 bytes checked".
  std::string summary;
  std::string device;
  /// The gravest come first.
  std::vector<Finding> findings;
};

/// The name of the command that writes such reports.
std::string_view name_of(Report::Source source);

/// Takes the output of one of the three with --json. Files that it names are found from `folder`.
/// Throws Error, as a clause, if it is none of those, or names calls or kernels that do not fit.
Report parse_report(std::string_view json, const Timeline& timeline, const std::string& folder);

/// Reads the file of "urr replay --times". Its clock starts with the replay. Throws Error.
std::shared_ptr<const Schedule> read_replay_times(const std::string& path,
                                                  const Timeline& timeline);

}  // namespace urr::timeline
