#pragma once

#include "support/ids.hpp"

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#endif
#endif

namespace urr {

#ifdef ASAN_POISON_MEMORY_REGION
inline constexpr bool has_red_zones = true;
/// Makes AddressSanitizer report any use of these spare bytes of a block on the heap.
inline void mark_red_zone(Bytes spare) {
  ASAN_POISON_MEMORY_REGION(spare.data(), spare.size());
}
#else
inline constexpr bool has_red_zones = false;
inline void mark_red_zone(Bytes /*spare*/) {}
#endif

}  // namespace urr
