#include "adapters/translate/compiler/flatten.hpp"

#include <llvm/IR/AttributeMask.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "adapters/translate/compiler/target.hpp"

namespace urr::translate {
namespace {

using llvm::cast;
using llvm::dyn_cast;

class Flattener final : public llvm::ValueMapTypeRemapper, public llvm::ValueMaterializer {
 public:
  explicit Flattener(llvm::Module& destination) : destination_(destination) {}

  llvm::Constant* map(const llvm::Constant* constant) {
    return llvm::MapValue(constant, values_, llvm::RF_None, this, this);
  }

  /// Copies the bodies and initialisers of everything mapped so far, and of what those need.
  void finish() {
    while (!pending_.empty()) {
      const auto [from, to] = pending_.pop_back_val();
      if (auto* function = dyn_cast<llvm::Function>(from)) {
        copy_body(*function, *cast<llvm::Function>(to));
      } else {
        auto* variable = cast<llvm::GlobalVariable>(to);
        variable->setInitializer(variable->getAddressSpace() == local_space
                                     ? llvm::UndefValue::get(variable->getValueType())
                                     : map(cast<llvm::GlobalVariable>(from)->getInitializer()));
      }
    }
    // An intrinsic's name spells the address spaces of its operands.
    for (llvm::Function& function : llvm::make_early_inc_range(destination_)) {
      if (const auto renamed = llvm::Intrinsic::remangleIntrinsicFunction(&function)) {
        function.replaceAllUsesWith(*renamed);
        function.eraseFromParent();
      }
    }
    if (auto* units = destination_.getNamedMetadata("llvm.dbg.cu")) units->eraseFromParent();
  }

  llvm::Type* remapType(llvm::Type* type) override {
    if (llvm::Type* known = types_.lookup(type)) return known;
    llvm::Type* mapped = map_type(type);
    types_[type] = mapped;
    return mapped;
  }

  llvm::Value* materialize(llvm::Value* value) override {
    if (auto* function = dyn_cast<llvm::Function>(value)) return declare(*function);
    if (auto* variable = dyn_cast<llvm::GlobalVariable>(value)) return declare(*variable);
    if (auto* alias = dyn_cast<llvm::GlobalAlias>(value)) return map(alias->getAliasee());
    if (llvm::isa<llvm::ConstantTargetNone>(value)) {
      return llvm::Constant::getNullValue(remapType(value->getType()));
    }
    auto* expression = dyn_cast<llvm::ConstantExpr>(value);
    if (expression == nullptr || expression->getOpcode() != llvm::Instruction::AddrSpaceCast) {
      return nullptr;
    }
    return as_type_of(*value, map(expression->getOperand(0)));
  }

 private:
  llvm::Type* map_type(llvm::Type* type) {
    llvm::LLVMContext& context = type->getContext();
    // Events, images and the like are handles.
    if (type->isTargetExtTy()) return llvm::PointerType::get(context, flat_space);
    if (type->isPointerTy()) {
      const unsigned space = type->getPointerAddressSpace();
      const bool flat = space == spir_private || space == spir_local || space == spir_generic;
      return llvm::PointerType::get(context, flat ? flat_space : global_space);
    }
    llvm::SmallVector<llvm::Type*> parts;
    for (llvm::Type* part : type->subtypes()) parts.push_back(remapType(part));
    if (llvm::ArrayRef(parts) == type->subtypes()) return type;
    if (type->isArrayTy()) return llvm::ArrayType::get(parts[0], type->getArrayNumElements());
    if (auto* vector = dyn_cast<llvm::VectorType>(type)) {
      return llvm::VectorType::get(parts[0], vector->getElementCount());
    }
    if (auto* function = dyn_cast<llvm::FunctionType>(type)) {
      return llvm::FunctionType::get(parts[0], llvm::ArrayRef(parts).drop_front(),
                                     function->isVarArg());
    }
    return llvm::StructType::get(context, parts, cast<llvm::StructType>(type)->isPacked());
  }

  llvm::Constant* as_type_of(const llvm::Value& original, llvm::Constant* pointer) {
    llvm::Type* type = remapType(original.getType());
    if (pointer->isNullValue()) return llvm::Constant::getNullValue(type);
    return llvm::ConstantExpr::getPointerBitCastOrAddrSpaceCast(pointer, type);
  }

  static llvm::GlobalValue::LinkageTypes linkage(const llvm::GlobalObject& original) {
    return original.isDeclaration() ? llvm::GlobalValue::ExternalLinkage
                                    : llvm::GlobalValue::InternalLinkage;
  }

  /// A definition gets a prefix, so that it cannot take the name of a library's function.
  static std::string name(const llvm::GlobalObject& original) {
    return (original.isDeclaration() ? "" : "spirv_") + original.getName().str();
  }

  llvm::Constant* declare(llvm::Function& original) {
    auto* copy =
        llvm::Function::Create(cast<llvm::FunctionType>(remapType(original.getFunctionType())),
                               linkage(original), flat_space, name(original), &destination_);
    if (!original.isDeclaration()) pending_.emplace_back(&original, copy);
    return as_type_of(original, copy);
  }

  llvm::Constant* declare(llvm::GlobalVariable& original) {
    auto* copy = new llvm::GlobalVariable(
        destination_, remapType(original.getValueType()), original.isConstant(), linkage(original),
        nullptr, name(original), nullptr, llvm::GlobalValue::NotThreadLocal,
        original.getAddressSpace() == spir_local ? local_space : global_space);
    copy->setAlignment(original.getAlign());
    if (!original.isDeclaration()) pending_.emplace_back(&original, copy);
    return as_type_of(original, copy);
  }

  void copy_body(llvm::Function& from, llvm::Function& to) {
    for (llvm::Argument& argument : from.args())
      values_[&argument] = to.getArg(argument.getArgNo());
    llvm::SmallVector<llvm::ReturnInst*> returns;
    llvm::CloneFunctionInto(&to, &from, values_, llvm::CloneFunctionChangeType::DifferentModule,
                            returns, "", nullptr, this, this);
    to.setCallingConv(llvm::CallingConv::C);
    to.setVisibility(llvm::GlobalValue::DefaultVisibility);
    to.clearMetadata();
    // A program built with -O0 has these everywhere, and a GPU pays dearly for each call.
    llvm::AttributeMask unoptimised;
    unoptimised.addAttribute(llvm::Attribute::NoInline).addAttribute(llvm::Attribute::OptimizeNone);
    to.removeFnAttrs(unoptimised);
    for (unsigned i = 0; i < to.arg_size(); ++i) {
      for (const auto kind : {llvm::Attribute::ByVal, llvm::Attribute::StructRet}) {
        if (!to.hasParamAttribute(i, kind)) continue;
        llvm::Type* type = remapType(to.getParamAttribute(i, kind).getValueAsType());
        to.removeParamAttr(i, kind);
        to.addParamAttr(i, llvm::Attribute::get(to.getContext(), kind, type));
      }
    }
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(to))) {
      if (auto* call = dyn_cast<llvm::CallInst>(&instruction)) {
        call->setCallingConv(llvm::CallingConv::C);
        call->removeFnAttrs(unoptimised);
      } else if (llvm::isa<llvm::AddrSpaceCastInst>(instruction) &&
                 instruction.getType() == instruction.getOperand(0)->getType()) {
        instruction.replaceAllUsesWith(instruction.getOperand(0));
        instruction.eraseFromParent();
      }
    }
  }

  llvm::Module& destination_;
  llvm::ValueToValueMapTy values_;
  llvm::DenseMap<llvm::Type*, llvm::Type*> types_;
  llvm::SmallVector<std::pair<llvm::GlobalObject*, llvm::GlobalObject*>> pending_;
};

}  // namespace

std::vector<llvm::GlobalObject*> copy_flattened(std::span<llvm::GlobalObject* const> roots,
                                                llvm::Module& destination) {
  Flattener flattener(destination);
  std::vector<llvm::GlobalObject*> copies;
  for (const llvm::GlobalObject* root : roots) {
    copies.push_back(cast<llvm::GlobalObject>(flattener.map(root)->stripPointerCasts()));
  }
  flattener.finish();
  return copies;
}

}  // namespace urr::translate
