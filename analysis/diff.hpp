// Finds the first difference in calls, arguments or data between two recorded runs.
#pragma once

#include "trace/reader.hpp"

namespace urr::analysis {

struct Difference {
  enum class Kind : std::uint8_t { call, argument, code, input, result };
  struct Side {
    /// CallId::none where this run has no such call.
    CallId call{};
    std::uint32_t thread = 0;
    schema::Function function{};
    std::string kernel;
    /// What it has there, as text.
    std::string value;
  };

  Kind kind{};
  /// What differs, as a phrase: "argument 2", "pGlobalWorkSize[0]", "what it wrote to usm#3".
  std::string what;
  /// For data: the memory, the first byte that differs, and the number that do.
  std::string memory;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  std::array<Side, 2> sides;
};

std::string_view name_of(Difference::Kind kind);

struct DiffReport {
  std::optional<Difference> difference;
  /// The calls and the bytes that were compared.
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  /// What was not compared, and how the two set-ups differ.
  std::vector<std::string> notes;
  /// For each trace: why it ends early, or empty.
  std::array<std::string, 2> incompleteness;
};

/// Throws Damaged if recorded memory cannot be read.
DiffReport diff(trace::Reader& first, trace::Reader& second);

}  // namespace urr::analysis
