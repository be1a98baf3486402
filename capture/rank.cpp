#include "capture/rank.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <optional>

#include "support/error.hpp"

namespace urr::capture {
namespace {

struct Launcher {
  const char* rank;
  std::array<const char*, 2> counts;
  /// Must be set too, where the rank's variable has a name that anyone might use.
  const char* witness = nullptr;
  bool passes_messages = true;
};

/// The innermost first: what mpirun starts in a batch job inherits the batch script's SLURM_PROCID.
constexpr std::array<Launcher, 7> launchers{{
    {.rank = "RANK", .counts = {"WORLD_SIZE"}, .witness = "TORCHELASTIC_RUN_ID"},
    {"OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE"}},
    {"PMI_RANK", {"PMI_SIZE"}},
    {"MV2_COMM_WORLD_RANK", {"MV2_COMM_WORLD_SIZE"}},
    {"PALS_RANKID", {"PMI_SIZE"}},
    {"PMIX_RANK", {"SLURM_STEP_NUM_TASKS"}},
    {.rank = "SLURM_PROCID",
     .counts = {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"},
     .passes_messages = false},
}};

std::optional<std::int32_t> number_in(std::string_view text) {
  std::int32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || text.starts_with('-')) return std::nullopt;
  return value;
}

std::optional<std::int32_t> variable(const char* name) {
  const char* text = name != nullptr ? std::getenv(name) : nullptr;
  return text != nullptr ? number_in(text) : std::nullopt;
}

}  // namespace

Rank own_rank() {
  for (const Launcher& launcher : launchers) {
    const auto number = variable(launcher.rank);
    if (!number || (launcher.witness != nullptr && std::getenv(launcher.witness) == nullptr)) {
      continue;
    }
    const std::int32_t count =
        variable(launcher.counts[0]).value_or(variable(launcher.counts[1]).value_or(0));
    return {*number, count > *number ? static_cast<std::uint32_t>(count) : 0,
            launcher.passes_messages};
  }
  return {};
}

RankChoice::RankChoice(const std::string& list) : text_(list), ranks_() {
  for (std::size_t begin = 0; begin <= list.size();) {
    const std::size_t end = std::min(list.find(',', begin), list.size());
    const std::string_view item = std::string_view(list).substr(begin, end - begin);
    const std::size_t dash = item.find('-');
    const auto first = number_in(item.substr(0, dash));
    const auto last = dash == item.npos         ? first
                      : dash + 1 == item.size() ? std::optional<std::int32_t>(end_of_ranks - 1)
                                                : number_in(item.substr(dash + 1));
    if (!first || !last || *last < *first) {
      throw Error("--ranks takes ranks and rising ranges, such as 0,2-3,8-, but not \"{}\"", list);
    }
    ranks_ =
        ranks_ | Range{static_cast<std::uint64_t>(*first), static_cast<std::uint64_t>(*last) + 1};
    begin = end + 1;
  }
}

bool RankChoice::has(std::uint32_t rank) const {
  return !(ranks_ & Range{rank, rank + 1ULL}).empty();
}

}  // namespace urr::capture
