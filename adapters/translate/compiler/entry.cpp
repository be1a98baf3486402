#include "adapters/translate/compiler/entry.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <bit>

#include "adapters/translate/compiler/convergence.hpp"
#include "adapters/translate/compiler/flatten.hpp"

namespace urr::translate {
namespace {

using llvm::dyn_cast;
using llvm::Type;
using llvm::Value;

constexpr llvm::StringLiteral state_query = "urr_state";
constexpr llvm::StringLiteral sub_group_query = "urr_sub_group_size";
constexpr llvm::StringLiteral scratch_query = "urr_scratch";
constexpr llvm::StringLiteral busy_query = "urr_scratch_may_be_busy";

// library/work_items.hpp asserts the same of its side.
constexpr unsigned state_bytes = 128;
static_assert(sizeof(HiddenArguments) == 56);

constexpr std::uint32_t max_work_group_size = 1024;
constexpr std::uint32_t max_sub_group_size = 64;
// The parameters start at a multiple of 16 only, so more would shift them.
constexpr std::uint64_t max_parameter_alignment = 16;
constexpr unsigned local_alignment = 128;

/// An execution mode's operands, or zeros. Missing ones of a mode that is there are 1.
std::array<std::uint32_t, 3> execution_mode(const llvm::Function& kernel, const char* name) {
  const llvm::MDNode* node = kernel.getMetadata(name);
  if (node == nullptr) return {};
  std::array<std::uint32_t, 3> values{1, 1, 1};
  for (unsigned i = 0; i < std::min(node->getNumOperands(), 3U); ++i) {
    if (const auto* number = llvm::mdconst::dyn_extract<llvm::ConstantInt>(node->getOperand(i))) {
      values[i] = number->getZExtValue();
    }
  }
  return values;
}

/// Zero if the kernel does not bound its work-groups, or only beyond what the device can run.
std::uint32_t max_threads(const llvm::Function& source, const Kernel& kernel) {
  auto size = kernel.required_work_group_size;
  if (size[0] == 0) size = execution_mode(source, "max_work_group_size");
  if (std::ranges::max(size) > max_work_group_size) return 0;
  if (kernel.sub_groups_by_row) size[0] = llvm::alignTo(size[0], kernel.sub_group_size);
  const std::uint32_t threads = size[0] * size[1] * size[2];
  return threads <= max_work_group_size ? threads : 0;
}

std::uint32_t choose_sub_group_size(const llvm::Function& source, const Request& request,
                                    const Target& target) {
  // -1 and -2 stand for the named sizes "automatic" and "primary".
  const auto required =
      static_cast<std::int32_t>(execution_mode(source, "intel_reqd_sub_group_size")[0]);
  if (required > 0) return required;
  const auto recorded = request.sub_group_sizes.find(source.getName().str());
  const bool known = recorded != request.sub_group_sizes.end() && recorded->second != 0;
  return known ? recorded->second : target.warp_size();
}

bool is_plain_scalar(const Type* type) {
  return type->isIntegerTy(32) || type->isIntegerTy(64) || type->isFloatTy() || type->isDoubleTy();
}

std::vector<llvm::CallInst*> calls_to(llvm::StringRef name, llvm::Function& caller) {
  std::vector<llvm::CallInst*> calls;
  const llvm::Function* callee = caller.getParent()->getFunction(name);
  for (llvm::Instruction& instruction : llvm::instructions(caller)) {
    auto* call = dyn_cast<llvm::CallInst>(&instruction);
    if (call != nullptr && call->getCalledOperand() == callee) calls.push_back(call);
  }
  return calls;
}

void answer(const std::vector<llvm::CallInst*>& calls, Value* value) {
  for (llvm::CallInst* call : calls) {
    call->replaceAllUsesWith(value);
    call->eraseFromParent();
  }
}

/// Answers "no" for each collective that no other, nor itself in a loop, can come before.
void answer_busy_queries(llvm::Function& entry) {
  const std::vector<llvm::CallInst*> queries = calls_to(busy_query, entry);
  llvm::SmallVector<llvm::BasicBlock*> pending;
  for (llvm::CallInst* query : queries) llvm::append_range(pending, successors(query->getParent()));
  llvm::SmallPtrSet<const llvm::BasicBlock*, 32> after;
  while (!pending.empty()) {
    llvm::BasicBlock* block = pending.pop_back_val();
    if (after.insert(block).second) llvm::append_range(pending, successors(block));
  }
  for (llvm::CallInst* query : queries) {
    const bool busy = !after.insert(query->getParent()).second;
    answer({query}, llvm::ConstantInt::getBool(entry.getContext(), busy));
  }
}

void add_local_variables(Value* value, llvm::SetVector<llvm::GlobalVariable*>& variables) {
  if (auto* variable = dyn_cast<llvm::GlobalVariable>(value)) {
    if (variable->getAddressSpace() == local_space && variable->hasInitializer()) {
      variables.insert(variable);
    }
  } else if (llvm::isa<llvm::ConstantExpr, llvm::ConstantAggregate>(value)) {
    for (Value* operand : llvm::cast<llvm::Constant>(value)->operands()) {
      add_local_variables(operand, variables);
    }
  }
}

llvm::GlobalVariable* make_local_array(llvm::Module& module, const char* name, std::uint64_t size,
                                       unsigned alignment) {
  Type* type = llvm::ArrayType::get(Type::getInt8Ty(module.getContext()), size);
  auto* variable = new llvm::GlobalVariable(
      module, type, false,
      size == 0 ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage,
      size == 0 ? nullptr : llvm::UndefValue::get(type), name, nullptr,
      llvm::GlobalValue::NotThreadLocal, local_space);
  variable->setAlignment(llvm::Align(alignment));
  return variable;
}

/// What the body takes for a parameter of the entry.
Value* unpack(llvm::IRBuilder<>& builder, llvm::Argument& given, const llvm::Argument& wanted,
              Parameter::Kind kind, llvm::GlobalVariable* dynamic_local) {
  Type* type = wanted.getType();
  if (kind == Parameter::Kind::local) {
    Value* offset = builder.CreateZExt(&given, builder.getInt64Ty());
    return builder.CreateAddrSpaceCast(builder.CreateInBoundsPtrAdd(dynamic_local, offset), type);
  }
  if (kind == Parameter::Kind::pointer) return builder.CreateAddrSpaceCast(&given, type);
  if (is_plain_scalar(type)) return &given;
  const llvm::MaybeAlign alignment = given.getParamAlign();
  if (!wanted.hasByValAttr()) return builder.CreateAlignedLoad(type, &given, alignment);

  // The body may write to its struct, and may count on more alignment than parameters have.
  Type* contents = wanted.getParamByValType();
  const llvm::DataLayout& layout = builder.GetInsertBlock()->getDataLayout();
  llvm::BasicBlock& start = builder.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::AllocaInst* copy = llvm::IRBuilder<>(&start, start.begin()).CreateAlloca(contents);
  copy->setAlignment(std::max(copy->getAlign(), wanted.getParamAlign().valueOrOne()));
  builder.CreateMemCpy(copy, copy->getAlign(), &given, alignment,
                       layout.getTypeAllocSize(contents));
  return builder.CreateAddrSpaceCast(copy, type);
}

}  // namespace

bool is_answered_by_entry(const llvm::Function& function) {
  const llvm::StringRef name = function.getName();
  return name == state_query || name == sub_group_query || name == scratch_query ||
         name == busy_query;
}

EntryBuilder::EntryBuilder(llvm::Module& module, const Target& target, const Request& request)
    : module_(module),
      target_(target),
      request_(request),
      dynamic_local_(make_local_array(module, dynamic_local_name, 0, local_alignment)) {
  std::vector<const Value*> pending;
  for (const llvm::Function& function : module) {
    if (is_answered_by_entry(function)) pending.push_back(&function);
  }
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == local_space) pending.push_back(&variable);
  }
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const llvm::User* user : value->users()) {
      if (const auto* instruction = dyn_cast<llvm::Instruction>(user)) {
        const llvm::Function* function = instruction->getFunction();
        if (dependents_.insert(function).second) pending.push_back(function);
      } else if (!llvm::isa<llvm::GlobalValue>(user)) {
        pending.push_back(user);
      }
    }
  }
}

llvm::Function* EntryBuilder::declare(const llvm::Function& source, llvm::Function& body,
                                      Kernel& kernel) const {
  llvm::LLVMContext& context = module_.getContext();
  const llvm::DataLayout& layout = module_.getDataLayout();
  struct Aggregate {
    std::size_t index;
    std::uint64_t size;
    std::uint64_t alignment;
  };
  std::vector<Type*> types;
  std::vector<Aggregate> aggregates;
  std::uint64_t end = 0;
  // A null type makes it an aggregate.
  const auto add = [&](Type* type, std::uint64_t size, std::uint64_t alignment) {
    size = std::max<std::uint64_t>(size, 1);
    if (type == nullptr) aggregates.push_back({types.size(), size, alignment});
    types.push_back(type != nullptr ? type : target_.aggregate_pointer(context));
    const std::uint64_t offset = llvm::alignTo(end, alignment);
    end = offset + size;
    return static_cast<std::uint32_t>(offset);
  };

  for (const llvm::Argument& argument : body.args()) {
    Type* original = source.getArg(argument.getArgNo())->getType();
    if (original->isTargetExtTy()) {
      kernel.unsupported = "argument " + std::to_string(argument.getArgNo()) + " of type " +
                           original->getTargetExtName().str();
      return nullptr;
    }
    if (argument.hasByValAttr() || !original->isPointerTy()) {
      Type* type = argument.hasByValAttr() ? argument.getParamByValType() : argument.getType();
      const std::uint64_t size = layout.getTypeAllocSize(type);
      const std::uint64_t alignment = std::clamp<std::uint64_t>(
          std::max(layout.getABITypeAlign(type), argument.getParamAlign().valueOrOne()).value(), 4,
          max_parameter_alignment);
      Type* passed = is_plain_scalar(argument.getType()) ? type : nullptr;
      kernel.parameters.push_back(
          {Parameter::Kind::value, add(passed, size, alignment), static_cast<std::uint32_t>(size)});
    } else if (original->getPointerAddressSpace() == spir_local) {
      kernel.parameters.push_back(
          {Parameter::Kind::local, add(Type::getInt32Ty(context), 4, 4), 4});
    } else {
      Type* pointer = llvm::PointerType::get(context, global_space);
      kernel.parameters.push_back({Parameter::Kind::pointer, add(pointer, 8, 8), 8});
    }
  }
  kernel.hidden_offset = add(nullptr, sizeof(HiddenArguments), alignof(HiddenArguments));
  if (end > max_parameter_bytes) {
    kernel.unsupported = std::to_string(end) + " bytes of arguments, where the device takes " +
                         std::to_string(max_parameter_bytes);
    return nullptr;
  }

  auto* entry =
      llvm::Function::Create(llvm::FunctionType::get(Type::getVoidTy(context), types, false),
                             llvm::GlobalValue::ExternalLinkage, "", module_);
  entry->setConvergent();
  entry->setDoesNotThrow();
  for (const Aggregate& aggregate : aggregates) {
    llvm::Argument& argument = *entry->getArg(aggregate.index);
    target_.pass_aggregate(argument,
                           llvm::ArrayType::get(Type::getInt8Ty(context), aggregate.size));
    argument.addAttr(llvm::Attribute::getWithAlignment(context, llvm::Align(aggregate.alignment)));
  }
  // On the entry, these let loads go through the read-only cache.
  for (unsigned i = 0; i < body.arg_size(); ++i) {
    if (kernel.parameters[i].kind == Parameter::Kind::pointer && body.getArg(i)->hasNoAliasAttr()) {
      entry->addParamAttr(i, llvm::Attribute::NoAlias);
    }
  }
  return entry;
}

void EntryBuilder::inline_dependents(llvm::Function& entry) const {
  // Each call has the functions that it was inlined through, so that recursion ends.
  using Chain = llvm::SmallVector<const llvm::Function*, 8>;
  std::vector<std::pair<llvm::CallBase*, Chain>> pending;
  for (llvm::Instruction& instruction : llvm::instructions(entry)) {
    if (auto* call = dyn_cast<llvm::CallBase>(&instruction)) pending.emplace_back(call, Chain{});
  }
  while (!pending.empty()) {
    auto [call, chain] = std::move(pending.back());
    pending.pop_back();
    const llvm::Function* callee = call->getCalledFunction();
    if (!dependents_.contains(callee) || llvm::is_contained(chain, callee)) continue;
    chain.push_back(callee);
    llvm::InlineFunctionInfo info;
    if (!llvm::InlineFunction(*call, info).isSuccess()) continue;
    for (llvm::CallBase* inner : info.InlinedCallSites) pending.emplace_back(inner, chain);
  }
}

/// Returns how many bytes it moved to the start of dynamic shared memory.
std::uint32_t EntryBuilder::place_local_variables(llvm::Function& entry) const {
  llvm::SetVector<llvm::GlobalVariable*> variables;
  for (llvm::Instruction& instruction : llvm::instructions(entry)) {
    for (Value* operand : instruction.operands()) add_local_variables(operand, variables);
  }
  const llvm::DataLayout& layout = module_.getDataLayout();
  std::vector<std::uint64_t> offsets;
  std::uint64_t end = 0;
  for (const llvm::GlobalVariable* variable : variables) {
    offsets.push_back(llvm::alignTo(end, layout.getPreferredAlign(variable)));
    end = offsets.back() + layout.getTypeAllocSize(variable->getValueType());
  }
  if (end <= max_static_local_bytes) return 0;

  llvm::IRBuilder<> builder(module_.getContext());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    llvm::Constant* variable = variables[i];
    llvm::convertUsersOfConstantsToInstructions(variable, &entry);
    variable->replaceUsesWithIf(builder.CreatePtrAdd(dynamic_local_, builder.getInt64(offsets[i])),
                                [&](const llvm::Use& use) {
                                  const auto* user = dyn_cast<llvm::Instruction>(use.getUser());
                                  return user != nullptr && user->getFunction() == &entry;
                                });
  }
  return std::min<std::uint64_t>(end, UINT32_MAX);
}

llvm::Function* EntryBuilder::build(const llvm::Function& source, llvm::Function& body,
                                    Kernel& kernel) {
  llvm::Function* entry = declare(source, body, kernel);
  if (entry == nullptr) return nullptr;
  kernel.required_work_group_size = execution_mode(source, "reqd_work_group_size");
  kernel.sub_group_size = choose_sub_group_size(source, request_, target_);

  llvm::LLVMContext& context = module_.getContext();
  auto* first = llvm::BasicBlock::Create(context, "", entry);
  auto* run = llvm::BasicBlock::Create(context, "", entry);
  auto* leave = llvm::BasicBlock::Create(context, "", entry);
  llvm::IRBuilder<> builder(first);
  Type* flat = builder.getPtrTy(flat_space);
  Value* state = builder.CreateAddrSpaceCast(
      builder.CreateAlloca(llvm::ArrayType::get(builder.getInt64Ty(), state_bytes / 8)), flat);
  const auto& required = kernel.required_work_group_size;
  llvm::CallInst* start =
      builder.CreateCall(module_.getFunction(start_function),
                         {state, builder.CreateAddrSpaceCast(entry->getArg(body.arg_size()), flat),
                          builder.getInt32(0), builder.getInt32(required[0]),
                          builder.getInt32(required[1]), builder.getInt32(required[2])});
  llvm::BranchInst* guard = builder.CreateCondBr(start, run, leave);

  builder.SetInsertPoint(run);
  std::vector<Value*> arguments;
  arguments.reserve(body.arg_size());
  for (unsigned i = 0; i < body.arg_size(); ++i) {
    arguments.push_back(unpack(builder, *entry->getArg(i), *body.getArg(i),
                               kernel.parameters[i].kind, dynamic_local_));
  }
  builder.CreateCall(&body, arguments);
  builder.CreateBr(leave);
  builder.SetInsertPoint(leave);
  builder.CreateRetVoid();

  dependents_.insert(&body);
  inline_dependents(*entry);
  kernel.reserved_local_bytes = place_local_variables(*entry);

  const auto sub_group_queries = calls_to(sub_group_query, *entry);
  if (!std::has_single_bit(kernel.sub_group_size) || kernel.sub_group_size > max_sub_group_size) {
    if (!sub_group_queries.empty()) {
      kernel.unsupported = "a sub-group size of " + std::to_string(kernel.sub_group_size);
      entry->eraseFromParent();
      return nullptr;
    }
    kernel.sub_group_size = target_.warp_size();
  }
  kernel.sub_groups_by_row =
      request_.sub_group_layout == SubGroupLayout::by_row && !sub_group_queries.empty();
  std::uint32_t narrowest_piece = target_.warp_size();
  if (kernel.sub_groups_by_row) {
    start->setArgOperand(2, builder.getInt32(kernel.sub_group_size));
    // Shorter rows than 3 are never padded, and so share whole warps.
    narrowest_piece = std::min(4U, kernel.sub_group_size);
  }
  answer(sub_group_queries, builder.getInt32(kernel.sub_group_size));
  answer(calls_to(state_query, *entry), state);
  answer_busy_queries(*entry);
  if (const auto queries = calls_to(scratch_query, *entry); !queries.empty()) {
    auto* scratch =
        make_local_array(module_, "urr_slots", 8 * max_work_group_size / narrowest_piece, 16);
    answer(queries, builder.CreateAddrSpaceCast(scratch, flat));
  }
  // Its constant operands must fold away before anything else looks at the state.
  llvm::InlineFunctionInfo info;
  llvm::InlineFunction(*start, info);

  if (!sub_group_queries.empty()) mark_guard(*guard);
  target_.mark_entry(*entry, max_threads(source, kernel));
  return entry;
}

}  // namespace urr::translate
