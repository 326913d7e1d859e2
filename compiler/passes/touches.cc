#include "compiler/passes/touches.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

namespace optswarm {
namespace {

std::vector<llvm::AllocaInst*> variables_of(llvm::Function& function) {
  std::vector<llvm::AllocaInst*> variables;
  for (llvm::Instruction& one : function.getEntryBlock()) {
    auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&one);
    if (variable != nullptr && variable->isStaticAlloca()) variables.push_back(variable);
  }
  return variables;
}

void align_frame(llvm::Function& function) {
  for (llvm::AllocaInst* variable : variables_of(function))
    variable->setAlignment(std::max(variable->getAlign(), llvm::Align(4)));
  for (llvm::Instruction& one : llvm::instructions(function)) {
    llvm::Value* address = llvm::getLoadStorePointerOperand(&one);
    if (address == nullptr || !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(address)))
      continue;
    const llvm::Align known = llvm::getKnownAlignment(address, function.getDataLayout());
    const auto raise = [&](auto* access) {
      if (access != nullptr && access->isSimple())
        access->setAlignment(std::max(access->getAlign(), known));
    };
    raise(llvm::dyn_cast<llvm::LoadInst>(&one));
    raise(llvm::dyn_cast<llvm::StoreInst>(&one));
  }
}

void gather_constants(llvm::Function& function) {
  std::vector<llvm::PHINode*> joins;
  for (llvm::BasicBlock& block : function) {
    if (!block.isEHPad()) llvm::append_range(joins, llvm::make_pointer_range(block.phis()));
  }
  for (llvm::PHINode* join : joins) {
    llvm::MapVector<llvm::Value*, llvm::SetVector<llvm::BasicBlock*>> sources;
    for (const auto& [value, from] : llvm::zip(join->incoming_values(), join->blocks())) {
      if (llvm::isa<llvm::ConstantInt, llvm::ConstantPointerNull>(value.get()) &&
          llvm::isa<llvm::BranchInst, llvm::SwitchInst>(from->getTerminator()))
        sources[value.get()].insert(from);
    }
    for (const auto& [constant, blocks] : sources) {
      if (blocks.size() < 2) continue;
      llvm::BasicBlock* made =
          llvm::SplitBlockPredecessors(join->getParent(), blocks.getArrayRef(), "");
      // The code generator would remove an empty block, but leaves a cast of a constant alone.
      join->setIncomingValueForBlock(made,
                                     new llvm::BitCastInst(constant, constant->getType(), "",
                                                           made->getTerminator()->getIterator()));
    }
  }
}

}  // namespace

std::vector<llvm::AllocaInst*> order_frame(llvm::Function& function) {
  std::vector<llvm::AllocaInst*> variables = variables_of(function);
  std::ranges::stable_sort(variables, {}, [&](const llvm::AllocaInst* variable) {
    const auto bytes = variable->getAllocationSize(function.getDataLayout())->getKnownMinValue();
    return static_cast<double>(bytes) / (variable->getNumUses() + 1);
  });
  llvm::BasicBlock& entry = function.getEntryBlock();
  for (llvm::AllocaInst* variable : variables) {
    if (variable != &entry.front()) variable->moveBefore(entry, entry.begin());
  }
  return variables;
}

void touch_up(llvm::Module& module) {
  for (llvm::Function& function : module) {
    const auto asks_for = [&](llvm::StringRef touch) {
      const bool asks = function.hasFnAttribute(touch);
      if (asks) function.removeFnAttr(touch);
      return asks && !function.isDeclaration();
    };
    if (asks_for(kOrderFrame)) order_frame(function);
    if (asks_for(kAlignFrame)) align_frame(function);
    if (asks_for(kGatherConstants)) gather_constants(function);
  }
}

}  // namespace optswarm
