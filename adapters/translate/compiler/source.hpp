// Reads SPIR-V into LLVM IR, in which builtins are calls to functions named __spirv_*.
#pragma once

#include <memory>
#include <span>

#include "adapters/translate/client.hpp"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace urr::translate {

/// Specialises each module and links them all. Throws TranslationError.
std::unique_ptr<llvm::Module> read_source(llvm::LLVMContext& context,
                                          std::span<const SourceModule> modules);

}  // namespace urr::translate
