// The findings of a check, in which cases that are alike count as one.
#pragma once

#include <deque>

#include "analysis/check.hpp"
#include "analysis/races.hpp"

namespace urr::analysis {

Party party_of(const Actor& actor, std::string_view action, std::int32_t argument = -1);

class Findings {
 public:
  /// Past so many findings, those that differ only in their memory count as one.
  static constexpr std::size_t most_apart = 100;

  /// Counts a case. For the first of its kind, grounds, kernel or function, and memory, returns the
  /// finding to fill in, which keeps its address; for any other, null.
  Finding* count(Finding::Kind kind, int grounds, const Actor& actor, const Memory* memory);
  /// Two uses that nothing orders, of which the second may be a free. Returns whether that is news.
  bool add_conflict(Conflict conflict, const Use& first, const Use& second);
  Finding& add(Finding finding) { return groups_.emplace_back(std::move(finding)).finding; }

  /// Settles conflicts by what their commands were recorded to change. Throws Damaged.
  void weigh_outputs(trace::Reader& reader);
  /// By kind, and then by call.
  std::vector<Finding> take();

 private:
  struct Group {
    Finding finding;
    /// The first few, where recorded outputs might change the verdict.
    std::vector<std::tuple<Conflict, Use, Use>> pairs;
  };
  /// The kind and the grounds, the kernels or functions, and the memory.
  using GroupKey = std::tuple<Finding::Kind, int, std::uint64_t, std::uint64_t, const Memory*>;
  struct Cases {
    Group* group = nullptr;
    /// Two commands may conflict in several regions, and yet count once.
    std::array<CallId, 4> latest{};
  };

  std::pair<Group*, bool> group_of(Finding::Kind kind, int grounds, const Actor& first,
                                   const Actor& second, const Memory* memory);

  std::deque<Group> groups_;
  std::map<GroupKey, Cases> by_key_;
};

}  // namespace urr::analysis
