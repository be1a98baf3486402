#include <llvm-c/Target.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include <array>

#include "adapters/translate/compiler/target.hpp"
#include "adapters/translate/compiler/tools.hpp"
#include "adapters/translate/targets.hpp"

URR_EMBED(urr_cuda_builtins, URR_CUDA_BUILTINS)

namespace urr::translate {
namespace {

/// Those that LLVM 19 knows.
constexpr std::array<unsigned, 8> architectures{70, 72, 75, 80, 86, 87, 89, 90};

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

  std::vector<std::unique_ptr<llvm::Module>> load_vendor_libraries(
      llvm::LLVMContext& context) const override {
    std::vector<std::unique_ptr<llvm::Module>> libraries;
    const std::string math =
        find_tool("URR_LIBDEVICE", "share/libdevice.10.bc",
                  {"/usr/local/cuda/nvvm/libdevice", "/usr/lib/nvidia-cuda-toolkit/libdevice"});
    libraries.push_back(load_library(math, context));
    return libraries;
  }

  bool driver_provides(std::string_view function) const override {
    return function == "vprintf" || function == "__assertfail";
  }

  llvm::Type* aggregate_pointer(llvm::LLVMContext& context) const override {
    return llvm::PointerType::get(context, flat_space);
  }

  void pass_aggregate(llvm::Argument& argument, llvm::Type* bytes) const override {
    argument.addAttr(llvm::Attribute::getWithByValType(argument.getContext(), bytes));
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
    if (max_threads != 0) annotate("maxntidx", max_threads);
  }

  bool reads_active_lanes(const llvm::CallBase& call) const override {
    return call.getCalledOperand()->getName() == "llvm.nvvm.activemask";
  }

  bool reads_group_property(const llvm::CallBase& call) const override {
    const llvm::StringRef name = call.getCalledOperand()->getName();
    return name.starts_with("llvm.nvvm.read.ptx.sreg.") && name.contains("ctaid");
  }

  std::string emit(llvm::Module& module, std::uint32_t parameter_bytes) const override {
    split_unaligned_byte_loads(module);
    Machine chosen = machine();
    // Older PTX suits older drivers, but allows only 4 KiB of parameters.
    if (parameter_bytes > 4096) chosen.features = "+ptx81";
    return generate_code(module, chosen, CodeKind::assembly);
  }

 private:
  Machine machine() const override {
    return {"nvptx64-nvidia-cuda", "sm_" + std::to_string(architecture_), "+ptx78"};
  }

  std::string_view builtins() const override { return urr_cuda_builtins(); }

  unsigned architecture_;
};

}  // namespace

std::unique_ptr<Target> make_cuda_target(const std::string& name) {
  const unsigned wanted = cuda_architecture(name);
  return std::make_unique<CudaTarget>(*(std::ranges::upper_bound(architectures, wanted) - 1));
}

}  // namespace urr::translate
