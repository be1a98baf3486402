#include "analysis/footprints.hpp"

namespace urr::analysis {
namespace {

/// Atomics and spinning are the ways in which a kernel may share bytes with a thread.
bool is_sure(const Region& region) {
  return region.fit == Region::Fit::exact && !region.is_conditional && !region.rests_on_pointers &&
         !region.is_use_assumed && !region.is_write_assumed && !region.is_atomic && !region.spins;
}

/// Of the row that one of the region's bytes lies in.
std::uint64_t row_end(const Region& region, std::uint64_t offset) {
  std::uint64_t into = offset - region.box.start;
  if (region.box.depth > 1) into %= region.box.slice_pitch;
  if (region.box.height > 1) into %= region.box.row_pitch;
  return offset - into + region.box.width;
}

}  // namespace

std::vector<Region> Footprints::of(CallId command, const std::function<void()>& on_step) {
  while (latest_ < command && cursor_.next()) {
    if (on_step) on_step();
    const trace::Call* call = cursor_.call();
    if (call == nullptr) continue;
    latest_ = call->id;
    found_.clear();
    for (const Operation& operation : accesses_.add(*call)) {
      if (latest_ != command) break;
      regions_.find(operation);
      std::ranges::copy_if(regions_.regions, std::back_inserter(found_), is_sure);
    }
  }
  return latest_ == command ? found_ : std::vector<Region>();
}

Ranges bytes_in(std::span<const Region> regions, CallId allocation, const Ranges& within) {
  Ranges bytes;
  for (const Region& region : regions) {
    if (region.memory->created != allocation) continue;
    Ranges rows;
    const Ranges asked = within & region.hull();
    for (const Range range : asked) {
      for (std::uint64_t at = region.next_byte(range.begin); at < range.end;) {
        const std::uint64_t end = region.is_dense() ? range.end : row_end(region, at);
        rows.append({at, std::min(end, range.end)});
        at = region.next_byte(std::max(end, at + 1));
      }
    }
    bytes = bytes | rows;
  }
  return bytes;
}

}  // namespace urr::analysis
