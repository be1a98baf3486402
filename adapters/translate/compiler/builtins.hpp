// Replaces a module's calls to SPIR-V builtins, mostly by calls into the builtin library.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/IRBuilder.h>

#include <string>

namespace urr::translate {

/// Finds the functions in urr::builtins by their name and parameter types.
class Library {
 public:
  explicit Library(const llvm::Module& builtins);

  /// Calls the function that takes these arguments. If there is none, but one takes their
  /// components, calls that for each component. Null if there is neither.
  llvm::Value* call(llvm::IRBuilder<>& builder, llvm::StringRef name,
                    llvm::ArrayRef<llvm::Value*> arguments, llvm::Type* result) const;

 private:
  const llvm::Function* find(llvm::StringRef name, llvm::ArrayRef<llvm::Type*> parameters,
                             llvm::Type* result) const;

  llvm::StringMap<llvm::SmallVector<const llvm::Function*>> functions_;
};

/// A call to a builtin, such as _Z33__spirv_ConvertFToS_Rint4_sat_rteDv4_f.
struct BuiltinCall {
  llvm::IRBuilder<>& builder;
  const Library& library;
  /// "ConvertFToS": without the prefix, and without a suffix KHR, EXT or INTEL.
  llvm::StringRef name;
  /// "Rint4_sat_rte"
  llvm::StringRef modifiers;
  /// "Dv4_f"
  llvm::StringRef mangled_parameters;
  /// With every pointer made flat.
  llvm::SmallVector<llvm::Value*> arguments;
  llvm::Type* result;
};

/// The builtins that are best written as a few instructions, for any type. Null for the others.
/// Where the builtin returns nothing, any other value means that it is done.
llvm::Value* lower_to_instructions(BuiltinCall& call);
llvm::Value* lower_printf(BuiltinCall& call);

/// Afterwards the module needs the builtin library to be linked in.
void lower_builtins(llvm::Module& module, const Library& library);

/// Whatever cannot be translated becomes a call to an undefined function whose name is this
/// prefix and the cause. A kernel is unsupported if it can still reach one after optimisation.
inline constexpr llvm::StringLiteral unsupported_prefix = "unsupported: ";
void replace_as_unsupported(llvm::CallInst& call, const std::string& cause);

}  // namespace urr::translate
