#include "adapters/translate/compiler/compile.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>

#include <set>

#include "adapters/translate/compiler/builtins.hpp"
#include "adapters/translate/compiler/convergence.hpp"
#include "adapters/translate/compiler/entry.hpp"
#include "adapters/translate/compiler/flatten.hpp"
#include "adapters/translate/compiler/source.hpp"
#include "adapters/translate/compiler/target.hpp"
#include "adapters/translate/process.hpp"

namespace urr::translate {
namespace {

using llvm::dyn_cast;
using Kernels = std::span<llvm::Function* const>;

/// The name by which the host reaches a variable, from its HostAccessINTEL decoration.
std::string host_access_name(const llvm::GlobalVariable& variable) {
  // The extension's draft, which icpx still emits, had another number.
  constexpr std::array<std::uint64_t, 2> host_access{6147, 6188};
  const llvm::MDNode* decorations = variable.getMetadata("spirv.Decorations");
  if (decorations == nullptr) return {};
  for (const llvm::MDOperand& operand : decorations->operands()) {
    const auto* decoration = dyn_cast<llvm::MDNode>(operand);
    if (decoration == nullptr || decoration->getNumOperands() != 3) continue;
    const auto* kind = llvm::mdconst::dyn_extract<llvm::ConstantInt>(decoration->getOperand(0));
    const auto* name = dyn_cast<llvm::MDString>(decoration->getOperand(2));
    if (kind != nullptr && name != nullptr &&
        llvm::is_contained(host_access, kind->getZExtValue())) {
      return name->getString().str();
    }
  }
  return {};
}

bool is_device_global(const llvm::GlobalVariable& variable) {
  if (variable.isDeclaration() || variable.getName().starts_with("llvm.")) return false;
  if (!host_access_name(variable).empty()) return true;
  return variable.getAddressSpace() == spir_global && !variable.isConstant() && variable.hasName();
}

/// Gives a value a name that every assembler takes, close to `wanted`, and returns it.
std::string rename(llvm::GlobalValue& value, llvm::StringRef wanted) {
  std::string name = wanted.str();
  for (char& letter : name) letter = llvm::isAlnum(letter) ? letter : '_';
  // The prefix keeps clear of PTX's own words and of the driver's functions.
  if (!name.starts_with("_Z") && !name.starts_with("urr_")) name.insert(0, "urr_");
  value.setName("");
  const llvm::Module& module = *value.getParent();
  std::string unique = name;
  for (int i = 1; module.getNamedValue(unique) != nullptr; ++i) {
    unique = name + "_" + std::to_string(i);
  }
  value.setName(unique);
  return unique;
}

void link_library(llvm::Module& module, std::unique_ptr<llvm::Module> library,
                  const Target& target) {
  target.adopt(*library);
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded)) {
    throw TranslationError("a library of builtins does not link");
  }
}

void link_builtins(llvm::Module& module, const Target& target) {
  llvm::LLVMContext& context = module.getContext();
  auto builtins = target.load_builtins(context);
  lower_builtins(module, Library(*builtins));
  module.getOrInsertFunction(start_function,
                             builtins->getFunction(start_function)->getFunctionType());
  link_library(module, std::move(builtins), target);
  for (auto& library : target.load_vendor_libraries(context)) {
    link_library(module, std::move(library), target);
  }

  if (llvm::Function* marker = module.getFunction("urr_unsupported")) {
    for (llvm::User* user : llvm::make_early_inc_range(marker->users())) {
      auto& call = *llvm::cast<llvm::CallInst>(user);
      llvm::StringRef cause;
      llvm::getConstantStringInfo(call.getArgOperand(0), cause);
      replace_as_unsupported(call, cause.str());
    }
  }
  for (llvm::GlobalObject& object : module.global_objects()) {
    if (object.isDeclaration()) continue;
    object.setLinkage(llvm::GlobalValue::InternalLinkage);
    object.setComdat(nullptr);
    auto* function = dyn_cast<llvm::Function>(&object);
    if (function == nullptr) continue;
    // SPIR-V does not say which functions hold a barrier; LLVM takes this off those that don't.
    function->setConvergent();
    function->setDoesNotThrow();
    // LLVM inlines no function whose caller differs in these.
    for (const char* attribute : {"target-cpu", "target-features", "no-builtins"}) {
      function->removeFnAttr(attribute);
    }
  }
}

/// Empty if the driver can supply this undefined function or variable.
std::string why_missing(const llvm::GlobalValue& value, const Target& target) {
  llvm::StringRef name = value.getName();
  if (name.consume_front(unsupported_prefix)) return name.str();
  if (name.starts_with("llvm.") || name == dynamic_local_name || target.driver_provides(name)) {
    return {};
  }
  const auto* function = dyn_cast<llvm::Function>(&value);
  if (function != nullptr && is_answered_by_entry(*function)) {
    return "a work-item or group function that is reached by recursion or through a pointer";
  }
  return (function != nullptr ? "function " : "variable ") + llvm::demangle(name) +
         ", which no module defines";
}

/// All that the entry can reach and that is undefined, as one text.
std::string find_missing(const llvm::Function& entry, const Target& target) {
  std::set<std::string> causes;
  llvm::SmallPtrSet<const llvm::Value*, 32> seen;
  std::vector<const llvm::Constant*> pending{&entry};
  const auto visit_operands = [&](const llvm::User& user) {
    for (const llvm::Value* operand : user.operands()) {
      const auto* constant = dyn_cast<llvm::Constant>(operand);
      if (constant != nullptr && seen.insert(constant).second) pending.push_back(constant);
    }
  };
  while (!pending.empty()) {
    const llvm::Constant* constant = pending.back();
    pending.pop_back();
    if (const auto* global = dyn_cast<llvm::GlobalValue>(constant);
        global && global->isDeclaration()) {
      causes.insert(why_missing(*global, target));
    } else if (const auto* function = dyn_cast<llvm::Function>(constant)) {
      for (const llvm::Instruction& instruction : llvm::instructions(function)) {
        visit_operands(instruction);
      }
    } else {
      visit_operands(*constant);
    }
  }
  causes.erase("");
  return llvm::join(causes, "; ");
}

/// A device global may point to something undefined, which would keep the whole code from loading.
void drop_missing(llvm::Module& module, const Target& target) {
  for (llvm::GlobalObject& object : llvm::make_early_inc_range(module.global_objects())) {
    if (!object.isDeclaration() || why_missing(object, target).empty()) continue;
    object.replaceAllUsesWith(llvm::Constant::getNullValue(object.getType()));
    object.eraseFromParent();
  }
}

void verify(const llvm::Module& module) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module, &stream)) throw TranslationError(problems);
}

Bundle generate(llvm::Module& source, Kernels kernels, const Request& request,
                const Target& target) {
  std::vector<llvm::GlobalObject*> roots(kernels.begin(), kernels.end());
  for (llvm::GlobalVariable& variable : source.globals()) {
    if (is_device_global(variable)) roots.push_back(&variable);
  }
  llvm::Module module("urr", source.getContext());
  target.adopt(module);
  const std::vector<llvm::GlobalObject*> copies = copy_flattened(roots, module);
  link_builtins(module, target);
  verify(module);
  // With its variables in registers, a function sheds the branches that its constant arguments
  // rule out as it is inlined. So an entry is left with only the queries that it really makes.
  target.run_passes(module, "function(sroa,early-cse,simplifycfg)");

  EntryBuilder entries(module, target, request);
  Bundle bundle{.target = request.target};
  for (std::size_t i = kernels.size(); i < roots.size(); ++i) {
    auto& variable = *llvm::cast<llvm::GlobalVariable>(copies[i]);
    variable.setLinkage(llvm::GlobalValue::ExternalLinkage);
    variable.setConstant(false);
    variable.setExternallyInitialized(true);
    const std::string linkage_name = roots[i]->getName().str();
    const std::string name = host_access_name(*llvm::cast<llvm::GlobalVariable>(roots[i]));
    bundle.globals.push_back({name.empty() ? linkage_name : name, linkage_name,
                              rename(variable, linkage_name),
                              module.getDataLayout().getTypeAllocSize(variable.getValueType())});
  }
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    Kernel& kernel = bundle.kernels.emplace_back(Kernel{.name = kernels[i]->getName().str()});
    if (auto* entry = entries.build(*kernels[i], *llvm::cast<llvm::Function>(copies[i]), kernel)) {
      kernel.symbol = rename(*entry, kernel.name);
    }
  }
  target.prepare(module);
  verify(module);
  target.run_passes(module, "globaldce,default<O3>");
  if (settle_active_lanes(module, target)) {
    target.run_passes(module,
                      "function(instcombine<no-verify-fixpoint>,jump-threading,simplifycfg,adce)");
  }

  std::uint32_t parameter_bytes = 0;
  for (Kernel& kernel : bundle.kernels) {
    if (kernel.unsupported.empty()) {
      llvm::Function* entry = module.getFunction(kernel.symbol);
      kernel.unsupported = find_missing(*entry, target);
      if (!kernel.unsupported.empty()) entry->eraseFromParent();
    }
    if (kernel.unsupported.empty()) {
      parameter_bytes =
          std::max<std::uint32_t>(parameter_bytes, kernel.hidden_offset + sizeof(HiddenArguments));
    } else {
      kernel = {.name = kernel.name, .unsupported = kernel.unsupported};
    }
  }
  drop_missing(module, target);
  target.run_passes(module, "globaldce");
  for (llvm::GlobalObject& object : module.global_objects()) {
    if (object.hasLocalLinkage()) rename(object, object.getName());
  }
  bundle.code = target.emit(module, parameter_bytes);
  return bundle;
}

std::vector<llvm::Function*> select_kernels(llvm::Module& source, const Request& request) {
  const std::set<std::string_view> wanted(request.kernels.begin(), request.kernels.end());
  std::vector<llvm::Function*> kernels;
  for (llvm::Function& function : source) {
    if (function.getCallingConv() == llvm::CallingConv::SPIR_KERNEL && !function.isDeclaration() &&
        (wanted.empty() || wanted.contains(function.getName()))) {
      kernels.push_back(&function);
    }
  }
  return kernels;
}

/// LLVM ends the process on much that it cannot compile, so each attempt runs in a child.
class Attempts {
 public:
  Attempts(llvm::Module& source, const Request& request, const Target& target)
      : source_(source), request_(request), target_(target) {}

  Bundle compile(std::vector<llvm::Function*> kernels) {
    ProcessResult result = attempt(kernels);
    if (result.status != 0) {
      // If no kernel is to blame, there is no point in looking for one.
      if (const ProcessResult bare = attempt({}); bare.status != 0)
        throw TranslationError(cause(bare));
      find_failures(kernels, result);
      std::erase_if(kernels, [&](const llvm::Function* kernel) {
        return llvm::is_contained(llvm::map_range(failures_, std::mem_fn(&Kernel::name)),
                                  kernel->getName());
      });
      result = attempt(kernels);
      if (result.status != 0) throw TranslationError(cause(result));
    }
    Bundle bundle = parse_bundle(result.output);
    bundle.kernels.insert(bundle.kernels.end(), failures_.begin(), failures_.end());
    return bundle;
  }

 private:
  ProcessResult attempt(Kernels kernels) const {
    return run_forked([&] { return serialize(generate(source_, kernels, request_, target_)); });
  }

  static std::string cause(const ProcessResult& result) {
    std::string first_line = result.errors.substr(0, result.errors.find('\n'));
    if (!first_line.empty()) return first_line;
    return "the compiler ended with status " + std::to_string(result.status.value_or(-1));
  }

  void find_failures(Kernels kernels, const ProcessResult& result) {
    if (result.status == 0 || kernels.empty()) return;
    if (kernels.size() == 1) {
      failures_.push_back({.name = kernels[0]->getName().str(),
                           .unsupported = "code that LLVM cannot compile (" + cause(result) + ")"});
      return;
    }
    for (const Kernels half :
         {kernels.first(kernels.size() / 2), kernels.subspan(kernels.size() / 2)}) {
      find_failures(half, attempt(half));
    }
  }

  llvm::Module& source_;
  const Request& request_;
  const Target& target_;
  std::vector<Kernel> failures_;
};

}  // namespace

Bundle compile(const Request& request) {
  const std::unique_ptr<Target> target = make_target(request.target);
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> source = read_source(context, request.modules);
  return Attempts(*source, request, *target).compile(select_kernels(*source, request));
}

std::set<std::string> list_unresolved(const Request& request) {
  const std::unique_ptr<Target> target = make_target(request.target);
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> source = read_source(context, request.modules);
  const std::vector<llvm::Function*> kernels = select_kernels(*source, request);
  llvm::Module module("urr", context);
  target->adopt(module);
  copy_flattened(std::vector<llvm::GlobalObject*>(kernels.begin(), kernels.end()), module);
  lower_builtins(module, Library(*target->load_builtins(context)));
  verify(module);
  std::set<std::string> causes;
  for (const llvm::Function& function : module) {
    if (llvm::StringRef name = function.getName(); name.consume_front(unsupported_prefix)) {
      causes.insert(name.str());
    }
  }
  return causes;
}

}  // namespace urr::translate
