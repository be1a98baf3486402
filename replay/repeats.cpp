#include "replay/repeats.hpp"

#include "support/text.hpp"

namespace urr::replay {

void Repeats::add(const SharedBoard& run) {
  ++runs_;
  for (const Board::Mismatch& found : run->mismatches.all()) {
    Output& output = outputs_[{found.command.call, found.memory.str()}];
    output.variation.command = run.suspect(found.command);
    output.variation.memory = found.memory.str();
    output.variation.wrong_runs += found.bytes != 0 ? 1 : 0;
    output.digests.insert(found.digest);
    ++output.differing_runs;
    if (found.bytes == 0) continue;
    output.wrong_digests.insert(found.wrong_digest);
    output.may_be_unstable =
        output.may_be_unstable && found.after_atomics && run->is_reference_device;
  }
  // What such a run does not list may still have differed.
  const bool is_whole = run->has_ended && run->stop != Verdict::crashed &&
                        run->mismatches.size < run->mismatches.capacity / 2;
  whole_runs_ += is_whole ? 1 : 0;
}

std::uint64_t Repeats::results_of(const Output& output) const {
  return output.digests.size() + (output.differing_runs < whole_runs_ ? 1 : 0);
}

std::vector<Variation> Repeats::variations() const {
  std::vector<Variation> found;
  for (const auto& [key, output] : outputs_) {
    if (results_of(output) == 1 || found.size() == Board::max_listed) continue;
    Variation& variation = found.emplace_back(output.variation);
    variation.results = results_of(output);
    variation.is_unstable = is_unstable(output);
  }
  return found;
}

bool Repeats::may_be_unstable(const Board& run) {
  return run.is_reference_device &&
         std::ranges::all_of(run.mismatches.all(), [](const Board::Mismatch& found) {
           return found.bytes == 0 || found.after_atomics;
         });
}

bool Repeats::is_unstable(const Board::Mismatch& mismatch) const {
  return mismatch.bytes != 0 &&
         is_unstable(outputs_.at({mismatch.command.call, mismatch.memory.str()}));
}

/// A result that is wrong in the same way every time is not, however its rounding varies.
bool Repeats::is_unstable(const Output& output) const {
  const std::uint64_t right = output.variation.wrong_runs < whole_runs_ ? 1 : 0;
  return output.may_be_unstable && output.wrong_digests.size() + right > 1;
}

std::uint64_t Repeats::stable_wrong_bytes(const Board& run) const {
  std::uint64_t bytes = run.differing_bytes;
  for (const Board::Mismatch& found : run.mismatches.all())
    bytes -= is_unstable(found) ? found.bytes : 0;
  return bytes;
}

void Repeats::excuse(Board& run) const {
  for (Board::Mismatch& found : run.mismatches.all()) {
    if (!is_unstable(found)) continue;
    run.differing_bytes -= found.bytes;
    run.checked_bytes -= found.bytes;
    run.add_unchecked(found.command.call, found.bytes,
                      format("{} of {} differ, but they come from atomics and varied in {} replays",
                             byte_count(found.bytes), found.memory.str(), runs_));
    found.bytes = 0;
  }
}

}  // namespace urr::replay
