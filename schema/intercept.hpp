#pragma once

#include "schema/native.hpp"

namespace urr::schema {

/// Called by every exported ur* function. A preloaded library that links urr_exports defines it,
/// and returns the result in the runtime's own numbering.
std::uint32_t intercept(Function function, Frame& frame);

}  // namespace urr::schema
