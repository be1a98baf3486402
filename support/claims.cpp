#include "support/claims.hpp"

namespace urr {

template <typename Visit>
void Claims::for_each(const Ranges& within, const Visit& visit) const {
  for (const Range range : within) {
    auto at = claims_.upper_bound(range.begin);
    if (at != claims_.begin()) --at;
    for (; at != claims_.end() && at->first < range.end; ++at) {
      const Range part = range.clipped({at->first, at->second.end});
      if (!part.empty()) visit(part, at->second.command);
    }
  }
}

void Claims::split(Address at) {
  const auto after = claims_.lower_bound(at);
  if (after == claims_.begin()) return;
  const auto around = std::prev(after);
  if (around->second.end <= at) return;
  claims_.emplace(at, around->second);
  around->second.end = at;
}

void Claims::erase(Range range) {
  split(range.begin);
  split(range.end);
  claims_.erase(claims_.lower_bound(range.begin), claims_.lower_bound(range.end));
}

void Claims::claim(const Ranges& ranges, CallId command) {
  for (const Range range : ranges) {
    erase(range);
    claims_.emplace(range.begin, Claim{range.end, command});
  }
}

Ranges Claims::release(const Ranges& ranges, CallId command) {
  Ranges held;
  for_each(ranges, [&](Range part, CallId holder) {
    if (holder == command) held.append(part);
  });
  for (const Range range : held) erase(range);
  return held;
}

Ranges Claims::claimed(const Ranges& within) const {
  Ranges found;
  for_each(within, [&](Range part, CallId) { found.append(part); });
  return found;
}

std::map<CallId, Ranges> Claims::holders(const Ranges& within) const {
  std::map<CallId, Ranges> found;
  for_each(within, [&](Range part, CallId holder) { found[holder].append(part); });
  return found;
}

}  // namespace urr
