// SPIR-V's non-uniform instructions, which SYCL uses for every shuffle, act on the work-items that
// reach them. The hardware can only say which lanes happen to run together, and after a loop or a
// branch that may be fewer. So wherever all work-items provably arrive, all are taken.
#pragma once

#include "adapters/translate/compiler/target.hpp"

namespace llvm {
class BranchInst;
}  // namespace llvm

namespace urr::translate {

/// Before optimisation: this branch of an entry sends away only threads that are no work-items.
void mark_guard(llvm::BranchInst& guard);

/// After optimisation: answers "all" to the queries of the active lanes in uniform control flow,
/// and removes the marks. True if it changed the module.
bool settle_active_lanes(llvm::Module& module, const Target& target);

}  // namespace urr::translate
