#pragma once

namespace urr::capture {

/// Keeps later mappings away from addresses whose low 32 bits are near zero. Such an address reads
/// like two small integers, say 32570 and 32571 in an array of indexes, and replay would take
/// those for a pointer into the allocation. Reserves address space, but no memory.
void fence_off_ambiguous_addresses();

}  // namespace urr::capture
