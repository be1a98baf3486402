// The rows of a Completed note. Each is the zigzag difference from the call number before; the
// duration plus one, or zero without timing; and, with timing, the zigzag difference from the
// start before. Both differences begin at zero.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/ids.hpp"

namespace urr::trace {

struct Completion {
  CallId call{};
  bool timed = false;
  /// On the device's clock. Clock notes relate it to the host's.
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  bool operator==(const Completion&) const = default;
};

std::vector<std::uint8_t> encode_completions(std::span<const Completion> completions);
/// Throws Damaged if the rows are cut.
std::vector<Completion> decode_completions(std::span<const std::uint8_t> rows);

}  // namespace urr::trace
