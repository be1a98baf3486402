#include "adapters/translate/compiler/convergence.hpp"

#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

namespace urr::translate {
namespace {

using llvm::dyn_cast;
using llvm::Instruction;

constexpr llvm::StringLiteral guard_mark = "urr.is_work_item";

bool is_guard(const Instruction& instruction) {
  const auto* call = dyn_cast<llvm::CallInst>(&instruction);
  return call != nullptr && call->getCalledOperand()->getName() == guard_mark;
}

/// Finds the blocks of an entry that only some work-items may reach. It errs towards more.
class Divergence {
 public:
  Divergence(llvm::Function& entry, const Target& target) : joins_(entry) {
    for (const Instruction& instruction : llvm::instructions(entry)) {
      if (is_source(instruction, target)) mark(instruction);
    }
    while (!pending_.empty()) {
      const Instruction* varying = pending_.pop_back_val();
      if (varying->isTerminator()) mark_region(*varying->getParent());
      for (const llvm::User* user : varying->users()) mark(*llvm::cast<Instruction>(user));
    }
  }

  bool reached_by_all(const llvm::BasicBlock& block) const { return !partial_.contains(&block); }

 private:
  static bool is_source(const Instruction& instruction, const Target& target) {
    if (const auto* load = dyn_cast<llvm::LoadInst>(&instruction)) {
      // Without a race, all read the same at one address, unless that may be private memory.
      const auto* argument =
          dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(load->getPointerOperand()));
      const unsigned space = load->getPointerAddressSpace();
      return !load->isSimple() ||
             (argument == nullptr && space != global_space && space != local_space);
    }
    if (const auto* call = dyn_cast<llvm::CallBase>(&instruction)) {
      const bool arithmetic = llvm::isa<llvm::IntrinsicInst>(call) && call->doesNotAccessMemory() &&
                              !call->isConvergent() &&
                              !call->getCalledFunction()->isTargetIntrinsic();
      return !arithmetic && !target.reads_group_property(*call);
    }
    return instruction.isAtomic() || llvm::isa<llvm::AllocaInst>(instruction);
  }

  void mark(const Instruction& instruction) {
    if (!is_guard(instruction) && varying_.insert(&instruction).second) {
      pending_.push_back(&instruction);
    }
  }

  /// Marks all that lies between a varying branch and the block where its paths meet.
  void mark_region(const llvm::BasicBlock& fork) {
    const auto* node = joins_.getNode(&fork);
    const llvm::BasicBlock* join =
        node != nullptr && node->getIDom() != nullptr ? node->getIDom()->getBlock() : nullptr;
    llvm::SmallPtrSet<const llvm::BasicBlock*, 16> seen;
    llvm::SmallVector<const llvm::BasicBlock*> blocks(llvm::successors(&fork));
    while (!blocks.empty()) {
      const llvm::BasicBlock* block = blocks.pop_back_val();
      if (block == join || !seen.insert(block).second) continue;
      if (partial_.insert(block).second) {
        // A loop in here ends at another time for each work-item, so its values vary too.
        for (const Instruction& instruction : *block) mark(instruction);
      }
      llvm::append_range(blocks, llvm::successors(block));
    }
    if (join == nullptr) return;
    for (const llvm::PHINode& phi : join->phis()) mark(phi);
  }

  llvm::PostDominatorTree joins_;
  llvm::SmallPtrSet<const Instruction*, 32> varying_;
  llvm::SmallPtrSet<const llvm::BasicBlock*, 32> partial_;
  llvm::SmallVector<const Instruction*> pending_;
};

void settle(llvm::Function& entry, const Target& target) {
  const Divergence divergence(entry, target);
  for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(entry))) {
    auto* call = dyn_cast<llvm::CallInst>(&instruction);
    if (call == nullptr) continue;
    if (is_guard(*call)) {
      call->replaceAllUsesWith(call->getArgOperand(0));
      call->eraseFromParent();
    } else if (target.reads_active_lanes(*call) && divergence.reached_by_all(*call->getParent())) {
      call->replaceAllUsesWith(llvm::Constant::getAllOnesValue(call->getType()));
      call->eraseFromParent();
    }
  }
}

}  // namespace

void mark_guard(llvm::BranchInst& guard) {
  llvm::IRBuilder<> builder(&guard);
  llvm::CallInst* mark = builder.CreateCall(
      guard.getModule()->getOrInsertFunction(guard_mark, builder.getInt1Ty(), builder.getInt1Ty()),
      {guard.getCondition()});
  mark->setDoesNotAccessMemory();
  mark->setDoesNotThrow();
  mark->setCannotDuplicate();
  guard.setCondition(mark);
}

bool settle_active_lanes(llvm::Module& module, const Target& target) {
  llvm::Function* mark = module.getFunction(guard_mark);
  if (mark == nullptr) return false;
  while (!mark->use_empty()) {
    settle(*llvm::cast<Instruction>(mark->user_back())->getFunction(), target);
  }
  return true;
}

}  // namespace urr::translate
