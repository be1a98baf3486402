// Wraps each kernel in the entry that the driver launches, with the layout that launch.hpp fills.
#pragma once

#include <llvm/ADT/SmallPtrSet.h>

#include "adapters/translate/client.hpp"
#include "adapters/translate/compiler/target.hpp"

namespace llvm {
class GlobalVariable;
}  // namespace llvm

namespace urr::translate {

/// The library's functions that every entry calls, and that are answered by the entry.
inline constexpr const char* start_function = "urr_start";
bool is_answered_by_entry(const llvm::Function& function);

class EntryBuilder {
 public:
  /// The module must have the builtin library linked in.
  EntryBuilder(llvm::Module& module, const Target& target, const Request& request);

  /// `source` is the kernel as read from the SPIR-V, and `body` its flattened copy. Fills in all
  /// of `kernel` but its name and symbol. Null if it sets kernel.unsupported.
  llvm::Function* build(const llvm::Function& source, llvm::Function& body, Kernel& kernel);

 private:
  llvm::Function* declare(const llvm::Function& source, llvm::Function& body, Kernel& kernel) const;
  void inline_dependents(llvm::Function& entry) const;
  std::uint32_t place_local_variables(llvm::Function& entry) const;

  llvm::Module& module_;
  const Target& target_;
  const Request& request_;
  llvm::GlobalVariable* dynamic_local_;
  /// Those that need an answer from the entry or use local variables, and their callers.
  llvm::SmallPtrSet<const llvm::Function*, 32> dependents_;
};

/// The variable that stands for dynamic shared memory, which the driver defines.
inline constexpr const char* dynamic_local_name = "urr_dynamic_local";

}  // namespace urr::translate
