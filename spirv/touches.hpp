// Keeps the list of what a launch touches short.
#pragma once

#include "spirv/footprint.hpp"

namespace urr::spirv {

/// Joins it with one of the same base and mode if that loses nothing, or if there are many.
void add_touch(std::vector<Touch>& touches, const Touch& touch);

/// A write of the very same bytes stands for both.
void drop_overwritten_reads(std::vector<Touch>& touches);

}  // namespace urr::spirv
