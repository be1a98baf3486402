// Searches for the NaNs that hardware and C++ make, which have no payload or a full one.
#pragma once

#include "replay/board.hpp"

namespace urr::replay {

/// The next even offset, from `start` on, of the upper two bytes of what may be such a NaN; or the
/// size.
std::uint64_t next_possible_nan(Bytes bytes, std::uint64_t start, bool with_halves);

/// The first call, among a trace's first records, to which the host gave a NaN of this type as
/// data; or none.
CallId first_to_supply_nan(trace::Reader& reader, std::uint64_t records, ElementType type,
                           Board& board);

}  // namespace urr::replay
