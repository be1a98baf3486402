#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/TargetParser.h>

#include <array>

#include "adapters/translate/compiler/target.hpp"
#include "adapters/translate/compiler/tools.hpp"
#include "adapters/translate/process.hpp"
#include "adapters/translate/targets.hpp"

URR_EMBED(urr_hip_builtins, URR_HIP_BUILTINS)

namespace urr::translate {
namespace {

constexpr unsigned constant_space = 4;
constexpr unsigned private_space = 5;

/// Version 4 is the newest that every ROCm 5 loads. With it LLVM also reserves a stack for
/// recursion, which version 5 leaves to a setting of the runtime that defaults to 1 KiB.
constexpr unsigned code_object_version = 400;

/// LLVM would make each copy in the flat space, where no variable can lie.
void copy_arguments_in_callee(llvm::Function& function) {
  for (llvm::Argument& argument : function.args()) {
    if (!argument.hasByValAttr()) continue;
    llvm::Type* type = argument.getParamByValType();
    llvm::IRBuilder<> builder(&function.getEntryBlock().front());
    llvm::AllocaInst* copy = builder.CreateAlloca(type, flat_space);
    copy->setAlignment(std::max(copy->getAlign(), argument.getParamAlign().valueOrOne()));
    argument.replaceAllUsesWith(builder.CreateAddrSpaceCast(copy, argument.getType()));
    builder.CreateMemCpy(copy, copy->getAlign(), &argument, llvm::Align(1),
                         function.getDataLayout().getTypeAllocSize(type));
    for (const auto kind : {llvm::Attribute::ByVal, llvm::Attribute::Alignment,
                            llvm::Attribute::ReadNone, llvm::Attribute::WriteOnly}) {
      argument.removeAttr(kind);
    }
    function.removeFnAttr(llvm::Attribute::Memory);
  }
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    for (unsigned i = 0; call != nullptr && i < call->arg_size(); ++i) {
      if (!call->getAttributes().hasParamAttr(i, llvm::Attribute::ByVal)) continue;
      call->removeParamAttr(i, llvm::Attribute::ByVal);
      call->removeParamAttr(i, llvm::Attribute::Alignment);
      call->removeFnAttr(llvm::Attribute::Memory);
    }
  }
}

void make_private(llvm::AllocaInst& flat) {
  llvm::IRBuilder<> builder(&flat);
  llvm::AllocaInst* variable =
      builder.CreateAlloca(flat.getAllocatedType(), private_space, flat.getArraySize());
  variable->setAlignment(flat.getAlign());
  // A mark on the flat pointer would keep an array out of registers.
  for (llvm::User* user : llvm::make_early_inc_range(flat.users())) {
    auto* mark = llvm::dyn_cast<llvm::LifetimeIntrinsic>(user);
    if (mark == nullptr) continue;
    llvm::IRBuilder<>(mark).CreateIntrinsic(mark->getIntrinsicID(), {variable->getType()},
                                            {mark->getArgOperand(0), variable});
    mark->eraseFromParent();
  }
  flat.replaceAllUsesWith(builder.CreateAddrSpaceCast(variable, flat.getType()));
  flat.eraseFromParent();
}

/// LLVM 19 multiplies by an approximate reciprocal. The float quotient rounds to the right half.
void widen_half_divisions(llvm::Function& function) {
  for (auto& division : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (division.getOpcode() != llvm::Instruction::FDiv ||
        !division.getType()->getScalarType()->isHalfTy()) {
      continue;
    }
    llvm::IRBuilder<> builder(&division);
    llvm::Type* wide = division.getType()->getWithNewType(builder.getFloatTy());
    llvm::Value* x = builder.CreateFPExt(division.getOperand(0), wide);
    llvm::Value* y = builder.CreateFPExt(division.getOperand(1), wide);
    division.replaceAllUsesWith(
        builder.CreateFPTrunc(builder.CreateFDiv(x, y), division.getType()));
    division.eraseFromParent();
  }
}

bool may_call_itself(const llvm::Function& function) {
  llvm::SmallPtrSet<const llvm::Function*, 16> seen;
  llvm::SmallVector<const llvm::Function*> pending{&function};
  while (!pending.empty()) {
    for (const llvm::Instruction& instruction : llvm::instructions(*pending.pop_back_val())) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call == nullptr) continue;
      const llvm::Function* callee = call->getCalledFunction();
      if (callee == nullptr || callee == &function) return true;
      if (seen.insert(callee).second) pending.push_back(callee);
    }
  }
  return false;
}

class HipTarget final : public Target {
 public:
  explicit HipTarget(const std::string& name)
      : processor_(hip_processor(name)), warp_size_(translate::warp_size(name)) {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    // LLVM would spend the kernel's local memory on private arrays, and index them by sizes that it
    // reads from the dispatch packet in host memory.
    constexpr std::array options{"urr-translate", "-disable-promote-alloca-to-lds"};
    LLVMParseCommandLineOptions(options.size(), options.data(), "");
  }

  std::uint32_t warp_size() const override { return warp_size_; }

  std::vector<std::unique_ptr<llvm::Module>> load_vendor_libraries(
      llvm::LLVMContext& context) const override {
    const std::filesystem::path math =
        find_tool("URR_OCML", "share/ocml.bc",
                  {"/opt/rocm/amdgcn/bitcode", "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"});
    std::vector<std::unique_ptr<llvm::Module>> libraries;
    libraries.push_back(load_library(math, context));
    libraries.push_back(load_library(math.parent_path() / "ockl.bc", context));
    libraries.push_back(make_settings(context));
    return libraries;
  }

  bool driver_provides(std::string_view /*function*/) const override { return false; }

  llvm::Type* aggregate_pointer(llvm::LLVMContext& context) const override {
    return llvm::PointerType::get(context, constant_space);
  }

  void pass_aggregate(llvm::Argument& argument, llvm::Type* bytes) const override {
    argument.addAttr(llvm::Attribute::getWithByRefType(argument.getContext(), bytes));
  }

  void mark_entry(llvm::Function& entry, std::uint32_t max_threads) const override {
    entry.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
    entry.addFnAttr("uniform-work-group-size", "true");
    entry.addFnAttr("amdgpu-flat-work-group-size",
                    "1," + std::to_string(max_threads != 0 ? max_threads : 1024));
  }

  // The lanes of a wave meet again where their paths do, so the hardware's answer is the right one.
  bool reads_active_lanes(const llvm::CallBase& /*call*/) const override { return false; }

  bool reads_group_property(const llvm::CallBase& call) const override {
    return call.getCalledOperand()->getName().starts_with("llvm.amdgcn.workgroup.id.");
  }

  void prepare(llvm::Module& module) const override {
    std::vector<llvm::AllocaInst*> flat;
    for (llvm::Function& function : module) {
      if (function.isDeclaration()) continue;
      copy_arguments_in_callee(function);
      for (llvm::Instruction& instruction : llvm::instructions(function)) {
        auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
        if (variable && variable->getAddressSpace() != private_space) flat.push_back(variable);
      }
    }
    for (llvm::AllocaInst* variable : flat) make_private(*variable);
    // The runtime finds these by name, and binds none of them to another code object's.
    for (llvm::GlobalObject& object : module.global_objects()) {
      if (!object.isDeclaration() && !object.hasLocalLinkage()) {
        object.setVisibility(llvm::GlobalValue::ProtectedVisibility);
      }
    }
  }

  std::string emit(llvm::Module& module, std::uint32_t /*parameter_bytes*/) const override {
    // Until now an entry may have called something undefined, and so asked for every implicit
    // argument. One of them, the buffer for printing, makes a launch fail without PCIe atomics.
    run_passes(module, "amdgpu-attributor");
    for (llvm::Function& function : module) {
      widen_half_divisions(function);
      // LLVM's own proof fails on most GPU intrinsics, and then each work-item gets 16 KiB of
      // stack.
      if (!function.isDeclaration() && !may_call_itself(function)) function.setDoesNotRecurse();
    }
    const std::string object = generate_code(module, machine(), CodeKind::object);
    // The linker tells its flavour by the name that it is started with, unless it is told.
    const std::string linker = find_tool(
        "URR_LLD", "bin/ld.lld", {"/usr/lib/llvm-19/bin", "/opt/rocm/llvm/bin", "/usr/bin"});
    const ProcessResult linked = run_process({linker, "-flavor", "gnu", "-shared", "--no-undefined",
                                              "--threads=1", "/dev/stdin", "-o", "-"},
                                             std::as_bytes(std::span(object)));
    if (linked.status != 0) throw TranslationError("the code does not link: " + linked.errors);
    return {reinterpret_cast<const char*>(linked.output.data()), linked.output.size()};
  }

 private:
  Machine machine() const override {
    return {"amdgcn-amd-amdhsa", processor_,
            warp_size_ == 64 ? "+wavefrontsize64" : "+wavefrontsize32"};
  }

  std::string_view builtins() const override { return urr_hip_builtins(); }

  /// The constants by which ROCm's libraries learn the GPU, and that no accuracy may be given up.
  std::unique_ptr<llvm::Module> make_settings(llvm::LLVMContext& context) const {
    auto settings = std::make_unique<llvm::Module>("settings", context);
    settings->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", code_object_version);
    const auto define = [&](const std::string& name, unsigned bits, unsigned value) {
      llvm::Type* type = llvm::Type::getIntNTy(context, bits);
      settings->insertGlobalVariable(new llvm::GlobalVariable(
          type, true, llvm::GlobalValue::LinkOnceODRLinkage, llvm::ConstantInt::get(type, value),
          "__oclc_" + name, llvm::GlobalValue::NotThreadLocal, constant_space));
    };
    const llvm::AMDGPU::IsaVersion isa = llvm::AMDGPU::getIsaVersion(processor_);
    define("ISA_version", 32, isa.Major * 1000 + isa.Minor * 100 + isa.Stepping);
    define("ABI_version", 32, code_object_version);
    define("wavefrontsize64", 8, warp_size_ == 64);
    define("wavefrontsize_log2", 32, llvm::Log2_32(warp_size_));
    define("correctly_rounded_sqrt32", 8, 1);
    for (const char* liberty : {"unsafe_math_opt", "finite_only_opt", "daz_opt"}) {
      define(liberty, 8, 0);
    }
    return settings;
  }

  std::string processor_;
  std::uint32_t warp_size_;
};

}  // namespace

std::unique_ptr<Target> make_hip_target(const std::string& name) {
  return std::make_unique<HipTarget>(name);
}

}  // namespace urr::translate
