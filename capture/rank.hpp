// A process's place in a parallel job, as its launcher tells it through the environment.
#pragma once

#include <cstdint>
#include <string>

#include "support/ranges.hpp"

namespace urr::capture {

struct Rank {
  /// -1 for a process that no launcher started.
  std::int32_t number = -1;
  /// Of all ranks, or zero if the launcher does not say.
  std::uint32_t count = 0;
  /// The launcher sets up a library for passing messages, which a mere scheduler does not.
  bool passes_messages = false;

  bool is_one_of_several() const { return number >= 0 && count != 1; }
  /// For names and for --ranks, a process without a rank counts as rank 0.
  std::uint32_t or_zero() const { return number >= 0 ? number : 0; }
};

Rank own_rank();

/// The ranks to record.
class RankChoice {
 public:
  /// All of them.
  RankChoice() = default;
  /// From a list such as "0,2-3,8-". Throws Error.
  explicit RankChoice(const std::string& list);

  bool has(std::uint32_t rank) const;
  std::uint32_t lowest() const { return ranks_.hull().begin; }
  const std::string& text() const { return text_; }

 private:
  static constexpr std::uint64_t end_of_ranks = 1ULL << 31;

  std::string text_;
  Ranges ranks_{Range{0, end_of_ranks}};
};

}  // namespace urr::capture
