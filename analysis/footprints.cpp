#include "analysis/footprints.hpp"

#include "support/limits.hpp"

namespace urr::analysis {
namespace {

/// Atomics and spinning are the ways in which a kernel may share bytes with a thread.
bool is_sure(const Region& region) {
  return region.fit == Region::Fit::exact && !region.is_conditional && !region.is_use_assumed &&
         !region.is_write_assumed && !region.is_atomic && !region.spins;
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

Ranges bytes_in(std::span<const Region> regions, CallId allocation) {
  Ranges bytes;
  for (const Region& region : regions) {
    if (region.memory->created != allocation) continue;
    if (region.is_dense()) {
      bytes = bytes | region.hull();
    } else if (region.box.height <= limits::rows / std::max<std::uint64_t>(region.box.depth, 1)) {
      bytes = bytes | region.box.ranges();
    }
  }
  return bytes;
}

}  // namespace urr::analysis
