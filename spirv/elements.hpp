// Finds the types of the numbers that a kernel reads and writes through each pointer.
//
// Pointer types say little, as compilers cast them freely. So a computed value counts with its own
// type, and data that is only moved with the type by which its array is indexed. Where an access's
// place in its record is unknown it counts for every place, so that an integer among floats leaves
// them all untyped, and is never taken for a float.
#pragma once

#include "spirv/frame.hpp"
#include "spirv/memory.hpp"

namespace urr::spirv {

/// For a settled analysis. Throws Undecidable, and then leaves the kernel's elements unknown.
void find_elements(const Module& module, const Frame& root, Progress& progress, Kernel& kernel);

}  // namespace urr::spirv
