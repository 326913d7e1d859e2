#include "compiler/gcc/boundaries.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

namespace optswarm::gcc {
namespace {

const llvm::Function* callee_of(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  return call != nullptr ? llvm::dyn_cast<llvm::Function>(call->getCalledOperand()) : nullptr;
}

/// The function, and those of its unit that it calls.
llvm::SetVector<const llvm::Function*> with_callees(const llvm::Function& function) {
  llvm::SetVector<const llvm::Function*> all;
  all.insert(&function);
  for (size_t i = 0; i < all.size(); ++i) {
    for (const llvm::Instruction& one : llvm::instructions(all[i])) {
      if (const llvm::Function* callee = callee_of(one)) all.insert(callee);
    }
  }
  return all;
}

void add_barrier_before(llvm::Instruction& place) {
  llvm::IRBuilder<>(&place).CreateFence(llvm::AtomicOrdering::SequentiallyConsistent,
                                        llvm::SyncScope::SingleThread);
}

/// What passes had found out of the function, and of its callers, no longer holds.
void forget_effects(llvm::Function& function) {
  if (!function.hasFnAttribute(llvm::Attribute::Memory) && !function.hasNoSync()) return;
  function.removeFnAttr(llvm::Attribute::Memory);
  function.removeFnAttr(llvm::Attribute::NoSync);
  for (llvm::User* user : function.users()) {
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(user)) forget_effects(*call->getFunction());
  }
}

void surround(llvm::Function& function) {
  add_barrier_before(*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  for (llvm::BasicBlock& block : function) {
    // After a call, it would keep that from being a jump.
    const auto* call = llvm::dyn_cast_or_null<llvm::CallInst>(block.back().getPrevNode());
    if (llvm::isa<llvm::ReturnInst>(block.back()) && (call == nullptr || !call->isTailCall()))
      add_barrier_before(block.back());
  }
}

}  // namespace

void add_barriers(llvm::Module& unit, const llvm::StringSet<>& in_other_units) {
  llvm::DenseSet<const llvm::Function*> touching;
  for (const llvm::Function& function : unit) {
    if (llvm::any_of(llvm::instructions(function), std::mem_fn(&llvm::Instruction::isVolatile)))
      touching.insert(&function);
  }
  const auto touches = [&](const llvm::Function* one) { return touching.contains(one); };
  for (llvm::Function& function : unit) {
    if (function.isDeclaration() || function.hasFnAttribute(llvm::Attribute::Naked)) continue;
    if (function.hasExternalLinkage() && in_other_units.contains(function.getName()) &&
        !touching.empty() && llvm::any_of(with_callees(function), touches)) {
      surround(function);
      forget_effects(function);
    }
    for (auto cycle = llvm::scc_begin(&function); !cycle.isAtEnd(); ++cycle) {
      if (!cycle.hasCycle()) continue;
      for (llvm::BasicBlock* block : *cycle) {
        const auto call = llvm::find_if(*block, [&](const llvm::Instruction& one) {
          const llvm::Function* callee = callee_of(one);
          return callee != nullptr && llvm::any_of(with_callees(*callee), [&](const auto* reached) {
                   return reached->isDeclaration() && in_other_units.contains(reached->getName());
                 });
        });
        if (call == block->end()) continue;
        add_barrier_before(*call);
        forget_effects(function);
      }
    }
  }
}

std::vector<std::string> called_at_start(const llvm::Module& unit,
                                         const std::set<std::string>& entries) {
  std::vector<std::string> called;
  const llvm::Function* main = unit.getFunction("main");
  for (const llvm::Function& function : unit) {
    const bool starts =
        entries.contains(function.getName().str()) ||
        (main != nullptr && llvm::any_of(llvm::instructions(function),
                                         [&](const auto& one) { return callee_of(one) == main; }));
    if (!starts) continue;
    for (const llvm::Function* callee : with_callees(function)) {
      if (callee->isDeclaration()) called.push_back(callee->getName().str());
    }
  }
  return called;
}

void loosen_script_symbols(llvm::Module& module, const llvm::StringSet<>& defined) {
  llvm::Type* nothing = llvm::ArrayType::get(llvm::Type::getInt8Ty(module.getContext()), 0);
  for (llvm::GlobalVariable& variable : llvm::make_early_inc_range(module.globals())) {
    if (!variable.isDeclaration() || defined.contains(variable.getName())) continue;
    auto* loose = new llvm::GlobalVariable(module, nothing, /*isConstant=*/false,
                                           variable.getLinkage(), nullptr, "", &variable);
    loose->copyAttributesFrom(&variable);
    loose->takeName(&variable);
    variable.replaceAllUsesWith(loose);
    variable.eraseFromParent();
  }
}

}  // namespace optswarm::gcc
