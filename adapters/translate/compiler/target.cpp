#include "adapters/translate/compiler/target.hpp"

#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/MemoryBuffer.h>

#include "adapters/translate/client.hpp"
#include "adapters/translate/targets.hpp"

namespace urr::translate {
namespace {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

Owned<LLVMTargetMachineRef> create(const Machine& machine) {
  LLVMTargetRef target = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(machine.triple, &target, &message) != 0) {
    throw TranslationError(message);
  }
  return {
      LLVMCreateTargetMachine(target, machine.triple, machine.processor.c_str(), machine.features,
                              LLVMCodeGenLevelAggressive, LLVMRelocDefault, LLVMCodeModelDefault),
      LLVMDisposeTargetMachine};
}

std::unique_ptr<llvm::Module> load_lazily(std::unique_ptr<llvm::MemoryBuffer> buffer,
                                          llvm::LLVMContext& context) {
  const std::string name = buffer->getBufferIdentifier().str();
  auto module = llvm::getOwningLazyBitcodeModule(std::move(buffer), context);
  if (!module) throw TranslationError(name + ": " + llvm::toString(module.takeError()));
  return std::move(*module);
}

}  // namespace

void Target::adopt(llvm::Module& module) const {
  const Owned<LLVMTargetDataRef> layout(LLVMCreateTargetDataLayout(create(machine()).get()),
                                        LLVMDisposeTargetData);
  module.setTargetTriple(machine().triple);
  LLVMSetModuleDataLayout(llvm::wrap(&module), layout.get());
}

std::unique_ptr<llvm::Module> Target::load_builtins(llvm::LLVMContext& context) const {
  return load_lazily(llvm::MemoryBuffer::getMemBuffer(builtins(), "builtins", false), context);
}

void Target::run_passes(llvm::Module& module, const std::string& pipeline) const {
  const Owned<LLVMPassBuilderOptionsRef> options(LLVMCreatePassBuilderOptions(),
                                                 LLVMDisposePassBuilderOptions);
  LLVMPassBuilderOptionsSetLoopVectorization(options.get(), 0);
  LLVMPassBuilderOptionsSetLoopInterleaving(options.get(), 0);
  if (LLVMErrorRef error = LLVMRunPasses(llvm::wrap(&module), pipeline.c_str(),
                                         create(machine()).get(), options.get())) {
    throw TranslationError(llvm::toString(llvm::unwrap(error)));
  }
}

std::unique_ptr<llvm::Module> load_library(const std::string& path, llvm::LLVMContext& context) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer) throw TranslationError(path + ": " + buffer.getError().message());
  return load_lazily(std::move(*buffer), context);
}

std::string generate_code(llvm::Module& module, const Machine& machine, CodeKind kind) {
  char* message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(
          create(machine).get(), llvm::wrap(&module),
          kind == CodeKind::object ? LLVMObjectFile : LLVMAssemblyFile, &message, &buffer) != 0) {
    throw TranslationError(message);
  }
  return std::unique_ptr<llvm::MemoryBuffer>(llvm::unwrap(buffer))->getBuffer().str();
}

std::unique_ptr<Target> make_target(const std::string& name) {
  if (const std::string why = why_no_target(name); !why.empty()) throw TranslationError(why);
  return hip_processor(name).empty() ? make_cuda_target(name) : make_hip_target(name);
}

}  // namespace urr::translate
