// Moves IR from SPIR's address spaces to a GPU's.
#pragma once

#include <span>
#include <vector>

namespace llvm {
class GlobalObject;
class Module;
}  // namespace llvm

namespace urr::translate {

/// SPIR's numbers. The two after spir_generic are Intel's, for device and host USM.
enum SpirSpace : unsigned { spir_private, spir_global, spir_constant, spir_local, spir_generic };

/// Copies the roots, and all that they refer to, into `destination`. Returns the roots' copies.
///
/// Private, local and generic pointers become flat, and so stay 64 bits wide on every target: no
/// struct changes its layout. The optimiser finds their real spaces again. Other pointers become
/// global. Variables stay in local memory, or else go to global memory.
std::vector<llvm::GlobalObject*> copy_flattened(std::span<llvm::GlobalObject* const> roots,
                                                llvm::Module& destination);

}  // namespace urr::translate
