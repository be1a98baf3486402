#include "capture/layer/address_fence.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include "support/fence.hpp"
#include "support/system.hpp"

namespace urr::capture {
namespace {

constexpr std::uint64_t period = 1ULL << 32;
constexpr std::uint64_t margin = fence_margin;
constexpr int fences = 64;

/// Reserves whatever is still free of the range, down to pieces too small to matter.
void reserve(Address begin, std::uint64_t size) {
  void* placed = mmap(pointer_to(begin), size, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
  if (placed != MAP_FAILED || size <= (256 << 10)) return;
  reserve(begin, size / 2);
  reserve(begin + size / 2, size / 2);
}

}  // namespace

void fence_off_ambiguous_addresses() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return;
  // The kernel hands out addresses downwards, from about where a new mapping lands.
  Address boundary = round_down(address_of(Mapping::anonymous(margin).data()) + 3 * margin, period);
  for (int fence = 0; fence < fences && boundary > period; ++fence, boundary -= period) {
    reserve(boundary - margin, 2 * margin);
  }
}

}  // namespace urr::capture
