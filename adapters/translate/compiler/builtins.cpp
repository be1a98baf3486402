#include "adapters/translate/compiler/builtins.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <cstdlib>

#include "adapters/translate/compiler/target.hpp"

namespace urr::translate {
namespace {

using llvm::dyn_cast;
using llvm::StringRef;
using llvm::Type;
using llvm::Value;

bool can_return(Type* given, Type* wanted) {
  return given == wanted || (given->isIntegerTy() && wanted->isIntegerTy()) ||
         (given->isPointerTy() && wanted->isPointerTy());
}

Value* call_function(llvm::IRBuilder<>& builder, const llvm::Function& function,
                     llvm::ArrayRef<Value*> arguments, Type* result) {
  llvm::Module& module = *builder.GetInsertBlock()->getModule();
  Value* value = builder.CreateCall(
      module.getOrInsertFunction(function.getName(), function.getFunctionType()), arguments);
  if (value->getType() == result) return value;
  if (result->isPointerTy()) return builder.CreateAddrSpaceCast(value, result);
  // In a vector, true has every bit set.
  return builder.CreateIntCast(value, result, value->getType()->isIntegerTy(1));
}

/// The library takes ids, distances and bit counts as 32 bits, where SPIR-V allows any width.
void narrow_operands(BuiltinCall& call) {
  auto& arguments = call.arguments;
  const StringRef name = call.name;
  std::size_t first = arguments.size();
  if (name == "GroupBroadcast" && arguments.size() == 3) {
    Value* id = arguments.pop_back_val();
    const auto* vector = dyn_cast<llvm::FixedVectorType>(id->getType());
    for (unsigned i = 0; i < 3; ++i) {
      if (i >= (vector != nullptr ? vector->getNumElements() : 1)) {
        arguments.push_back(call.builder.getInt32(0));
      } else {
        arguments.push_back(vector != nullptr ? call.builder.CreateExtractElement(id, i) : id);
      }
    }
    first = 2;
  } else if (name.starts_with("GroupNonUniformShuffle") || name == "GroupNonUniformBroadcast" ||
             name == "GroupNonUniformRotate" || name == "GroupNonUniformBallotBitExtract") {
    first = 2;
  } else if (name.starts_with("GroupNonUniform")) {
    first = 3;
  } else if (name.starts_with("BitField") && first >= 2) {
    first -= 2;
  }
  for (std::size_t i = first; i < arguments.size(); ++i) {
    if (arguments[i]->getType()->isIntegerTy()) {
      arguments[i] = call.builder.CreateZExtOrTrunc(arguments[i], call.builder.getInt32Ty());
    }
  }
}

StringRef without_vendor(StringRef name) {
  for (const char* suffix : {"KHR", "EXT", "INTEL"}) name.consume_back(suffix);
  return name;
}

/// Splits _Z3fooii into "foo" and "ii". A plain name has no second part.
std::pair<StringRef, StringRef> split_mangled(StringRef symbol) {
  StringRef rest = symbol;
  std::size_t size = 0;
  if (!rest.consume_front("_Z") || rest.consumeInteger(10, size)) return {symbol, {}};
  return {rest.take_front(size), rest.substr(size)};
}

Value* lower_builtin(llvm::CallInst& instruction, const Library& library) {
  llvm::IRBuilder<> builder(&instruction);
  auto [name, parameters] = split_mangled(instruction.getCalledFunction()->getName());
  BuiltinCall call{builder, library, {}, {}, parameters, {}, instruction.getType()};
  for (Value* argument : instruction.args()) {
    call.arguments.push_back(
        argument->getType()->isPointerTy()
            ? builder.CreateAddrSpaceCast(argument, builder.getPtrTy(flat_space))
            : argument);
  }

  if (name.consume_front("__devicelib_")) {
    if (Value* value = library.call(builder, without_vendor(name), call.arguments, call.result)) {
      return value;
    }
    return name.consume_back("f") ? library.call(builder, name, call.arguments, call.result)
                                  : nullptr;
  }
  if (name == "printf" || name == "__spirv_ocl_printf") return lower_printf(call);
  if (name.consume_front("__spirv_ocl_")) {
    call.name = name.split("_R").first;
  } else if (name.consume_front("__spirv_")) {
    call.name = without_vendor(name.split('_').first);
    call.modifiers = name.split('_').second;
  } else {
    return nullptr;
  }
  if (Value* value = lower_to_instructions(call)) return value;
  narrow_operands(call);
  return library.call(builder, call.name, call.arguments, call.result);
}

void replace(llvm::Instruction& instruction, Value* value) {
  if (!instruction.getType()->isVoidTy()) instruction.replaceAllUsesWith(value);
  instruction.eraseFromParent();
}

std::string describe(const llvm::Function& missing) {
  const StringRef name = split_mangled(missing.getName()).first;
  if (name.starts_with("__spirv_") || name.starts_with("__devicelib_")) {
    return "builtin " + name.str();
  }
  return "function " + llvm::demangle(missing.getName()) + ", which no module defines";
}

void lower_call(llvm::CallInst& call, const Library& library) {
  if (call.isInlineAsm()) return replace_as_unsupported(call, "inline assembly");
  const llvm::Function* callee = call.getCalledFunction();
  if (callee == nullptr || !callee->isDeclaration()) return;
  switch (callee->getIntrinsicID()) {
    case llvm::Intrinsic::not_intrinsic:
      if (Value* value = lower_builtin(call, library)) return replace(call, value);
      return replace_as_unsupported(call, describe(*callee));
    // Hints for Intel's devices, which would only hold the optimiser back.
    case llvm::Intrinsic::annotation:
    case llvm::Intrinsic::ptr_annotation:
    case llvm::Intrinsic::var_annotation:
    case llvm::Intrinsic::arithmetic_fence: return replace(call, call.getArgOperand(0));
    default: return;
  }
}

void lower_instruction(llvm::Instruction& instruction, const Library& library) {
  if (llvm::isa<llvm::FPMathOperator>(instruction)) {
    // icpx allows fast math by default. Every device fuses a multiply and an add; the other
    // liberties would only take this one's results further from the recorded ones.
    llvm::FastMathFlags flags;
    flags.setAllowContract(instruction.hasAllowContract());
    instruction.copyFastMathFlags(flags);
  }
  if (auto* call = dyn_cast<llvm::CallInst>(&instruction)) return lower_call(*call, library);
  if (instruction.getOpcode() == llvm::Instruction::FRem) {
    // The GPU back ends compute x - trunc(x / y) * y, which is inexact.
    llvm::IRBuilder<> builder(&instruction);
    if (Value* exact =
            library.call(builder, "fmod", {instruction.getOperand(0), instruction.getOperand(1)},
                         instruction.getType())) {
      replace(instruction, exact);
    }
  }
}

}  // namespace

Library::Library(const llvm::Module& builtins) {
  llvm::ItaniumPartialDemangler demangler;
  for (const llvm::Function& function : builtins) {
    const std::string symbol = function.getName().str();
    if (!symbol.starts_with("_ZN3urr8builtins") || function.hasLocalLinkage() ||
        demangler.partialDemangle(symbol.c_str())) {
      continue;
    }
    char* name = demangler.getFunctionBaseName(nullptr, nullptr);
    functions_[name].push_back(&function);
    std::free(name);
  }
}

const llvm::Function* Library::find(StringRef name, llvm::ArrayRef<Type*> parameters,
                                    Type* result) const {
  const auto overloads = functions_.find(name);
  if (overloads == functions_.end()) return nullptr;
  const llvm::Function* found = nullptr;
  for (const llvm::Function* function : overloads->second) {
    if (function->getFunctionType()->params() != parameters) continue;
    if (function->getReturnType() == result) return function;
    if (can_return(function->getReturnType(), result)) found = function;
  }
  return found;
}

Value* Library::call(llvm::IRBuilder<>& builder, StringRef name, llvm::ArrayRef<Value*> arguments,
                     Type* result) const {
  llvm::SmallVector<Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  if (const auto* whole = find(name, types, result)) {
    return call_function(builder, *whole, arguments, result);
  }

  const auto* shape = dyn_cast<llvm::FixedVectorType>(result);
  if (shape == nullptr) return nullptr;
  for (Type*& type : types) type = type->getScalarType();
  Type* component = result->getScalarType();
  const llvm::Function* scalar = find(name, types, component);
  if (scalar == nullptr) return nullptr;

  // A pointer is a second result: a vector of the same type, or of int.
  const bool writes_int = name == "frexp" || name == "remquo" || name == "lgamma_r";
  Type* written = writes_int ? builder.getInt32Ty() : component;
  Value* vector = llvm::PoisonValue::get(result);
  for (unsigned i = 0; i < shape->getNumElements(); ++i) {
    llvm::SmallVector<Value*> parts;
    for (Value* argument : arguments) {
      if (argument->getType()->isVectorTy()) {
        parts.push_back(builder.CreateExtractElement(argument, i));
      } else if (argument->getType()->isPointerTy()) {
        parts.push_back(builder.CreateConstInBoundsGEP1_32(written, argument, i));
      } else {
        parts.push_back(argument);
      }
    }
    vector =
        builder.CreateInsertElement(vector, call_function(builder, *scalar, parts, component), i);
  }
  return vector;
}

void replace_as_unsupported(llvm::CallInst& call, const std::string& cause) {
  llvm::IRBuilder<> builder(&call);
  builder.CreateCall(
      call.getModule()->getOrInsertFunction(unsupported_prefix.str() + cause, builder.getVoidTy()));
  replace(call,
          call.getType()->isVoidTy() ? nullptr : llvm::Constant::getNullValue(call.getType()));
}

void lower_builtins(llvm::Module& module, const Library& library) {
  std::vector<llvm::Instruction*> instructions;
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      instructions.push_back(&instruction);
    }
  }
  for (llvm::Instruction* instruction : instructions) lower_instruction(*instruction, library);
  // A leftover import could otherwise be bound to a library's function of the same name.
  for (llvm::Function& function : llvm::make_early_inc_range(module)) {
    if (function.isDeclaration() && function.use_empty()) function.eraseFromParent();
  }
}

}  // namespace urr::translate
