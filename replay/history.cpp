#include "replay/history.hpp"

namespace urr::replay {

void History::add_causes(const History& other, bool directly) {
  after_atomics = after_atomics || other.after_atomics;
  after_float_atomics = after_float_atomics || other.after_float_atomics;
  has_older_suspects = has_older_suspects || other.has_older_suspects;
  const auto call_of = [](const Board::Candidate& suspect) { return suspect.command.call; };
  for (Board::Candidate suspect : other.suspects) {
    suspect.wrote_there = suspect.wrote_there && directly;
    const auto at = std::ranges::lower_bound(suspects, call_of(suspect), {}, call_of);
    if (at != suspects.end() && call_of(*at) == call_of(suspect)) {
      at->wrote_there = at->wrote_there || suspect.wrote_there;
    } else {
      suspects.insert(at, suspect);
    }
  }
  if (suspects.size() <= Board::max_suspects) return;
  suspects.erase(suspects.begin(), suspects.end() - Board::max_suspects);
  has_older_suspects = true;
}

void History::add(const History& other, std::int64_t offset) {
  if (offset != 0 || layout != other.layout) layout.add(other.layout, offset);
  add_causes(other, true);
}

std::vector<Histories::Stretch> Histories::within(Range range) const {
  std::vector<Stretch> found;
  for (auto at = stretches_.upper_bound(range.begin);
       at != stretches_.end() && at->second.range.begin < range.end; ++at) {
    found.push_back({at->second.range.clipped(range), at->second.history});
  }
  return found;
}

History Histories::merged(Range range) const {
  History all;
  for (const Stretch& stretch : within(range)) all.add(stretch.history);
  return all;
}

void Histories::split_at(std::uint64_t offset) {
  const auto at = stretches_.upper_bound(offset);
  if (at == stretches_.end() || at->second.range.begin >= offset) return;
  Stretch lower = at->second;
  lower.range.end = at->second.range.begin = offset;
  stretches_.emplace_hint(at, offset, std::move(lower));
}

void Histories::erase(Range range) {
  if (range.empty()) return;
  split_at(range.begin);
  split_at(range.end);
  stretches_.erase(stretches_.upper_bound(range.begin), stretches_.upper_bound(range.end));
}

void Histories::update(Range range, const std::function<void(History&)>& change) {
  if (range.empty()) return;
  split_at(range.begin);
  split_at(range.end);
  for (std::uint64_t next = range.begin; next < range.end;) {
    auto at = stretches_.upper_bound(next);
    if (at == stretches_.end() || at->second.range.begin > next) {
      const Range gap{
          next, at == stretches_.end() ? range.end : std::min(at->second.range.begin, range.end)};
      at = stretches_.emplace_hint(at, gap.end, Stretch{gap});
    }
    change(at->second.history);
    next = at->first;
  }
}

void Histories::simplify() {
  constexpr std::size_t most = 32;
  if (stretches_.size() <= most) return;
  const Range hull{stretches_.begin()->second.range.begin, stretches_.rbegin()->first};
  stretches_ = {{hull.end, Stretch{hull, merged(hull)}}};
}

}  // namespace urr::replay
