#include "analysis/history.hpp"

#include <bit>

namespace urr::analysis {
namespace {

constexpr std::size_t longest_plain_search = 16;
constexpr std::uint8_t most_repeats = 8;

bool same_box(const Region& left, const Region& right) {
  return left.hull() == right.hull() && left.box.width == right.box.width &&
         left.box.height == right.box.height && left.box.row_pitch == right.box.row_pitch;
}

/// Whether whatever conflicts with the earlier use conflicts no less with this one.
bool stands_for(const Region& region, const Actor& actor, const Use& earlier) {
  const Region& old = earlier.region;
  if (region.fit == Region::Fit::exact && region.writes && !region.is_write_assumed &&
      !region.is_atomic && !region.spins && region.is_dense() &&
      region.hull().contains(old.hull())) {
    return true;
  }
  return same_box(region, old) && actor.code == earlier.actor.code && region.fit == old.fit &&
         region.steering == old.steering && region.writes == old.writes &&
         region.is_atomic == old.is_atomic && region.is_write_assumed == old.is_write_assumed &&
         region.is_use_assumed == old.is_use_assumed;
}

/// Neighbouring cells get neighbouring keys, to spare the cache.
std::uint32_t key_of(int size_class, std::uint64_t cell) {
  return (((cell >> 4 << 6 | size_class) * 0x9e3779b97f4a7c15) >> 32) + cell % 16;
}

std::uint64_t hash_of(const Use& use) {
  std::uint64_t hash = use.tick.chain;
  for (const std::uint64_t word :
       {use.region.box.start, use.region.end, address_of(use.actor.code)}) {
    hash = std::rotl((hash + word) * 0x9e3779b97f4a7c15, 32);
  }
  return hash;
}

}  // namespace

void History::compare(const Region& region, const Actor& actor, const Moment& now,
                      std::span<const Moment* const> causes, bool atomics_too, const Visit& visit) {
  writes_.compare(region, actor, now, causes, visit);
  if (!region.is_atomic || atomics_too) atomics_.compare(region, actor, now, causes, visit);
  if (region.writes) reads_.compare(region, actor, now, causes, visit);
}

void History::add(const Use& use, const Moment& now, const Ordering& ordering, std::size_t kept) {
  Log& log = !use.region.writes ? reads_ : use.region.is_atomic ? atomics_ : writes_;
  log.add(use, now, ordering, kept);
}

std::size_t History::Log::settled_before(const Moment& moment) const {
  const std::size_t count = moment.covers(own_.tick) ? own_.count : 0;
  return shared_.count > count && moment.covers(shared_.tick) ? shared_.count : count;
}

void History::Log::settle(Prefix& prefix, const Moment& moment) {
  std::size_t count = settled_before(moment);
  while (count < entries_.size() &&
         (entries_[count].lives == 0 || moment.covers(entries_[count].tick))) {
    ++count;
  }
  prefix = {moment.tick, count};
}

void History::Log::extend_index() {
  Index& index = *index_;
  const auto file = [&](std::size_t place) {
    Index::Link& link = index.links[place];
    link.next = std::exchange(index.heads[link.key & (index.heads.size() - 1)], place + 1);
  };
  if (index.heads.size() < entries_.size()) {
    index.heads.assign(2 * std::bit_ceil(entries_.size()), 0);
    for (std::size_t place = 0; place < index.links.size(); ++place) file(place);
  }
  for (std::size_t place = index.links.size(); place < entries_.size(); ++place) {
    const Range range = entries_[place].region.hull();
    const int size_class = std::bit_width(range.size() - 1);
    Range& hull = index.classes.try_emplace(size_class, range).first->second;
    hull = {std::min(hull.begin, range.begin), std::max(hull.end, range.end)};
    index.links.push_back({0, key_of(size_class, range.begin >> size_class)});
    file(place);
  }
}

template <typename Each>
bool History::Log::search(Range range, std::size_t limit, const Each& each) {
  Index& index = *index_;
  const auto cells_of = [&](int size_class, Range hull) {
    if (range.clipped(hull).empty()) return Range{};
    const std::uint64_t reach = std::min(range.begin, (std::uint64_t{1} << size_class) - 1);
    return Range{std::max(range.begin - reach, hull.begin) >> size_class,
                 ((std::min(range.end, hull.end) - 1) >> size_class) + 1};
  };
  std::uint64_t cells = 0;
  for (const auto& [size_class, hull] : index.classes) cells += cells_of(size_class, hull).size();
  if (cells > limit) return false;

  for (const auto& [size_class, hull] : index.classes) {
    for (Range rest = cells_of(size_class, hull); !rest.empty(); ++rest.begin) {
      const std::uint32_t key = key_of(size_class, rest.begin);
      for (std::uint32_t* at = &index.heads[key & (index.heads.size() - 1)]; *at != 0;) {
        Index::Link& link = index.links[*at - 1];
        if (link.key == key) {
          Entry& entry = entries_[*at - 1];
          each(entry);
          ++index.visits;
          if (entry.lives == 0) {
            *at = link.next;
            continue;
          }
        }
        at = &link.next;
      }
    }
  }
  return true;
}

void History::Log::compare(const Region& region, const Actor& actor, const Moment& now,
                           std::span<const Moment* const> causes, const Visit& visit) {
  if (hull_.clipped(region.hull()).empty()) return;
  const auto each = [&](Entry& entry) {
    if (entry.lives == 0 || entry.region.hull().clipped(region.hull()).empty()) return;
    if (!now.covers(entry.tick)) {
      if (visit(entry)) --entry.lives;
    } else if (stands_for(region, actor, entry)) {
      entry.lives = 0;
    }
  };
  const std::size_t first = settled_before(now);
  const std::size_t pending = entries_.size() - first;
  if (pending > longest_plain_search) {
    if (!index_) index_ = std::make_unique<Index>();
    // Going through the log pays once searching has cost as much, since it settles a prefix.
    extend_index();
    if (index_->visits < pending && search(region.hull(), pending, each)) return;
    index_->visits = 0;
    const Moment* earliest = nullptr;
    for (const Moment* cause : causes) {
      const bool is_earlier = earliest == nullptr || cause->tick.number < earliest->tick.number;
      if (is_earlier && cause->covers(entries_[first].tick)) earliest = cause;
    }
    if (earliest != nullptr && settled_before(*earliest) == first) settle(shared_, *earliest);
  }
  for (Entry& entry : std::span(entries_).subspan(first)) each(entry);
  settle(own_, now);
}

void History::Log::add(const Use& use, const Moment& now, const Ordering& ordering,
                       std::size_t kept) {
  hull_ = {std::min(hull_.begin, use.region.box.start), std::max(hull_.end, use.region.end)};
  const bool is_indexed = index_ && index_->links.size() == entries_.size();
  if (!entries_.empty() && !is_indexed &&
      (entries_.back().lives == 0 ||
       (stands_for(use.region, use.actor, entries_.back()) && now.covers(entries_.back().tick)))) {
    entries_.pop_back();
    own_.count = std::min(own_.count, entries_.size());
    shared_.count = std::min(shared_.count, entries_.size());
  }
  if (entries_.size() >= compact_at_) compact(ordering, kept);
  entries_.push_back({use, most_repeats});
}

void History::Log::compact(const Ordering& ordering, std::size_t kept) {
  // The latest entry with each hash. A collision only leaves a repeat in place.
  std::vector<const Entry*> latest(std::bit_ceil(entries_.size()));
  std::size_t left = 0;
  std::size_t seen = 0;
  for (std::size_t place = entries_.size(); place-- > 0;) {
    Entry& entry = entries_[place];
    if (entry.lives == 0) continue;
    const Entry*& later = latest[hash_of(entry) & (latest.size() - 1)];
    const bool is_repeated = later != nullptr && later->tick.chain == entry.tick.chain &&
                             stands_for(later->region, later->actor, entry);
    if (is_repeated || (ordering.was_seen(entry.tick) && ++seen > kept)) {
      entry.lives = 0;
    } else {
      later = &entry;
      ++left;
    }
  }
  compact_at_ = 4 * entries_.size();
  if (left > entries_.size() / 4 * 3) return entries_.reserve(compact_at_);

  const auto is_live = [](const Entry& entry) { return entry.lives != 0; };
  for (Prefix* prefix : {&own_, &shared_}) {
    prefix->count = std::count_if(entries_.begin(), entries_.begin() + prefix->count, is_live);
  }
  std::erase_if(entries_, std::not_fn(is_live));
  compact_at_ = 2 * left + 8;
  index_.reset();
}

}  // namespace urr::analysis
