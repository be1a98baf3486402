// Finds out what a kernel does with pointers, by tracing where each value comes from.
//
// The analysis ignores the order of instructions, and repeats them until nothing new is learnt.
// It treats each call site as a copy of the callee, and keeps the fields of private and local
// objects apart, since compilers pass arguments through both. Integers are traced like pointers,
// because icpx loads the pointers in a by-value argument as integers. It assumes what C++ does:
// indexing a pointer never leads into another allocation.
#pragma once

#include <cstdint>

#include "spirv/kernels.hpp"
#include "spirv/module.hpp"

namespace urr::spirv {

/// Whether an imported function is the device's or the compiler's. Those touch only what their
/// arguments point to; another module's function could do anything.
bool is_library_function(std::string_view name);

/// Narrows the "may" answers of `kernel`, whose parameters have their kinds and sizes. Code that
/// it cannot see through, or that needs more than `step_limit` steps, leaves them all true.
/// Returns the number of steps taken.
std::uint64_t trace_pointers(const Module& module, const Function& entry, std::uint64_t step_limit,
                             Kernel& kernel);

}  // namespace urr::spirv
