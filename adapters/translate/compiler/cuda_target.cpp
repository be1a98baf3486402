#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/MemoryBuffer.h>

#include <array>
#include <charconv>

#include "adapters/translate/client.hpp"
#include "adapters/translate/compiler/target.hpp"
#include "adapters/translate/compiler/tools.hpp"

asm(".pushsection .rodata\n"
    ".balign 16\n"
    "urr_cuda_builtins: .incbin \"" URR_CUDA_BUILTINS
    "\"\n"
    "urr_cuda_builtins_end:\n"
    ".popsection");
extern "C" const char urr_cuda_builtins[];
extern "C" const char urr_cuda_builtins_end[];

namespace urr::translate {
namespace {

constexpr const char* triple = "nvptx64-nvidia-cuda";
/// Those that LLVM 19 knows and that schedule each thread by itself, as the sub-groups need.
constexpr std::array<unsigned, 8> architectures{70, 72, 75, 80, 86, 87, 89, 90};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

std::unique_ptr<llvm::Module> load_lazily(std::unique_ptr<llvm::MemoryBuffer> buffer,
                                          llvm::LLVMContext& context) {
  const std::string name = buffer->getBufferIdentifier().str();
  auto module = llvm::getOwningLazyBitcodeModule(std::move(buffer), context);
  if (!module) throw TranslationError(name + ": " + llvm::toString(module.takeError()));
  return std::move(*module);
}

/// LLVM 19 loads 16 bytes with one aligned instruction, whatever their alignment is.
void split_unaligned_byte_loads(llvm::Module& module) {
  llvm::Type* byte = llvm::Type::getInt8Ty(module.getContext());
  for (llvm::Function& function : module) {
    for (auto& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
      if (load == nullptr || load->getType() != llvm::FixedVectorType::get(byte, 16) ||
          load->getAlign() >= 16) {
        continue;
      }
      llvm::IRBuilder<> builder(load);
      const auto half = [&](unsigned offset) {
        return builder.CreateAlignedLoad(
            llvm::FixedVectorType::get(byte, 8),
            builder.CreateConstGEP1_32(byte, load->getPointerOperand(), offset), load->getAlign(),
            load->isVolatile());
      };
      llvm::Value* low = half(0);
      load->replaceAllUsesWith(
          builder.CreateShuffleVector(low, half(8), llvm::to_vector(llvm::seq(0, 16))));
      load->eraseFromParent();
    }
  }
}

class CudaTarget final : public Target {
 public:
  explicit CudaTarget(unsigned architecture) : architecture_(architecture) {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  }

  std::uint32_t warp_size() const override { return 32; }
  // PTX allows 48 KiB, and the collectives' scratch takes up to 8.
  std::uint32_t max_static_local_bytes() const override { return 39 * 1024; }

  void adopt(llvm::Module& module) const override {
    const Owned<LLVMTargetDataRef> layout(LLVMCreateTargetDataLayout(machine(0).get()),
                                          LLVMDisposeTargetData);
    module.setTargetTriple(triple);
    LLVMSetModuleDataLayout(llvm::wrap(&module), layout.get());
  }

  std::unique_ptr<llvm::Module> load_builtins(llvm::LLVMContext& context) const override {
    const llvm::StringRef bytes(urr_cuda_builtins, urr_cuda_builtins_end - urr_cuda_builtins);
    return load_lazily(llvm::MemoryBuffer::getMemBuffer(bytes, "builtins", false), context);
  }

  std::vector<std::unique_ptr<llvm::Module>> load_vendor_libraries(
      llvm::LLVMContext& context) const override {
    const std::string path = find_tool("URR_LIBDEVICE", URR_LIBDEVICE);
    auto buffer = llvm::MemoryBuffer::getFile(path);
    if (!buffer) throw TranslationError(path + ": " + buffer.getError().message());
    std::vector<std::unique_ptr<llvm::Module>> libraries;
    libraries.push_back(load_lazily(std::move(*buffer), context));
    return libraries;
  }

  bool driver_provides(std::string_view function) const override {
    return function == "vprintf" || function == "__assertfail";
  }

  llvm::Type* aggregate_pointer(llvm::LLVMContext& context) const override {
    return llvm::PointerType::get(context, flat_space);
  }

  void pass_aggregate(llvm::Argument& argument, std::uint32_t size,
                      std::uint32_t alignment) const override {
    llvm::LLVMContext& context = argument.getContext();
    argument.addAttr(llvm::Attribute::getWithByValType(
        context, llvm::ArrayType::get(llvm::Type::getInt8Ty(context), size)));
    argument.addAttr(llvm::Attribute::getWithAlignment(context, llvm::Align(alignment)));
  }

  void mark_entry(llvm::Function& entry, std::uint32_t max_threads) const override {
    llvm::LLVMContext& context = entry.getContext();
    const auto annotate = [&](const char* key, std::uint32_t value) {
      auto* number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value);
      entry.getParent()
          ->getOrInsertNamedMetadata("nvvm.annotations")
          ->addOperand(llvm::MDNode::get(
              context, {llvm::ValueAsMetadata::get(&entry), llvm::MDString::get(context, key),
                        llvm::ConstantAsMetadata::get(number)}));
    };
    annotate("kernel", 1);
    // The driver compares only the product of the three sizes, so this serves every shape.
    if (max_threads != 0 && max_threads <= 1024) annotate("maxntidx", max_threads);
  }

  bool reads_active_lanes(const llvm::CallBase& call) const override {
    return call.getCalledOperand()->getName() == "llvm.nvvm.activemask";
  }

  bool reads_group_property(const llvm::CallBase& call) const override {
    const llvm::StringRef name = call.getCalledOperand()->getName();
    return name.starts_with("llvm.nvvm.read.ptx.sreg.") && name.contains("ctaid");
  }

  void run_passes(llvm::Module& module, const std::string& pipeline) const override {
    const Owned<LLVMPassBuilderOptionsRef> options(LLVMCreatePassBuilderOptions(),
                                                   LLVMDisposePassBuilderOptions);
    LLVMPassBuilderOptionsSetLoopVectorization(options.get(), 0);
    LLVMPassBuilderOptionsSetLoopInterleaving(options.get(), 0);
    if (LLVMErrorRef error =
            LLVMRunPasses(llvm::wrap(&module), pipeline.c_str(), machine(0).get(), options.get())) {
      throw TranslationError(llvm::toString(llvm::unwrap(error)));
    }
  }

  std::string emit(llvm::Module& module, std::uint32_t parameter_bytes) const override {
    split_unaligned_byte_loads(module);
    char* message = nullptr;
    LLVMMemoryBufferRef buffer = nullptr;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine(parameter_bytes).get(), llvm::wrap(&module),
                                            LLVMAssemblyFile, &message, &buffer) != 0) {
      throw TranslationError(message);
    }
    return std::unique_ptr<llvm::MemoryBuffer>(llvm::unwrap(buffer))->getBuffer().str();
  }

 private:
  Owned<LLVMTargetMachineRef> machine(std::uint32_t parameter_bytes) const {
    LLVMTargetRef target = nullptr;
    char* message = nullptr;
    if (LLVMGetTargetFromTriple(triple, &target, &message) != 0) throw TranslationError(message);
    // Older PTX suits older drivers, but allows only 4 KiB of parameters.
    const char* version = parameter_bytes > 4096 ? "+ptx81" : "+ptx78";
    const std::string processor = "sm_" + std::to_string(architecture_);
    return {
        LLVMCreateTargetMachine(target, triple, processor.c_str(), version,
                                LLVMCodeGenLevelAggressive, LLVMRelocDefault, LLVMCodeModelDefault),
        LLVMDisposeTargetMachine};
  }

  unsigned architecture_;
};

}  // namespace

std::unique_ptr<Target> make_target(const std::string& name) {
  constexpr std::string_view prefix = "cuda:sm_";
  unsigned wanted = 0;
  if (name.starts_with(prefix)) {
    const char* end = name.data() + name.size();
    const std::string_view suffix(std::from_chars(name.data() + prefix.size(), end, wanted).ptr,
                                  end);
    if (!suffix.empty() && suffix != "a" && suffix != "f") wanted = 0;
  }
  if (wanted < architectures.front()) {
    throw TranslationError("cannot translate for \"" + name +
                           "\"; the targets are cuda:sm_NN, from cuda:sm_70 on");
  }
  return std::make_unique<CudaTarget>(*(std::ranges::upper_bound(architectures, wanted) - 1));
}

}  // namespace urr::translate
