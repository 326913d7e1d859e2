#include "compiler/gcc/boundaries.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include "compiler/ir/compat.h"

namespace optswarm::gcc {
namespace {

/// As much as a search may add to a frame by default.
constexpr uint64_t kLargestInlinedFrame = 64;
/// A longer function is inlined at most once, so its accesses find no partner.
constexpr unsigned kLongestAccessor = 20;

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

bool has_frame_that_matters(const llvm::Function& function) {
  const llvm::StringRef features = function.getFnAttribute("target-features").getValueAsString();
  const bool has_fpu = features.contains("+vfp2sp") || features.contains("+f,");
  const auto is_float = [](const llvm::Value* value) {
    return value->getType()->isFPOrFPVectorTy();
  };
  uint64_t bytes = 0;
  for (const llvm::Instruction& one : llvm::instructions(function)) {
    if (const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&one)) {
      const auto size = variable->getAllocationSize(function.getDataLayout());
      bytes += size ? size->getKnownMinValue() : kLargestInlinedFrame + 1;
    }
    const llvm::Function* callee = callee_of(one);
    if ((callee != nullptr && (callee->getIntrinsicID() == llvm::Intrinsic::returnaddress ||
                               callee->getIntrinsicID() == llvm::Intrinsic::frameaddress)) ||
        (has_fpu && (is_float(&one) || llvm::any_of(one.operand_values(), is_float))))
      return true;
  }
  return bytes > kLargestInlinedFrame;
}

/// For `*(uint32_t*)bytes`, which one `ldr` reads at any address, and `ldrd` does not.
void assume_no_alignment(llvm::Function& function) {
  for (llvm::Instruction& one : llvm::instructions(function)) {
    const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&one);
    if (pointer == nullptr || one.isAtomic() || !llvm::getLoadStoreType(&one)->isIntegerTy(32) ||
        !llvm::isa<llvm::Argument>(llvm::getUnderlyingObject(pointer)))
      continue;
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&one)) load->setAlignment(llvm::Align(1));
    if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&one)) store->setAlignment(llvm::Align(1));
  }
}

}  // namespace

void keep_calls_apart(llvm::Module& unit, const llvm::StringSet<>& in_other_units) {
  for (llvm::Function& function : unit) {
    if (!function.hasExternalLinkage() || function.isDeclaration() ||
        !in_other_units.contains(function.getName()) ||
        function.hasFnAttribute(llvm::Attribute::AlwaysInline))
      continue;
    if (llvm::any_of(with_callees(function),
                     [](const auto* one) { return has_frame_that_matters(*one); })) {
      function.addFnAttr(llvm::Attribute::NoInline);
    } else if (triple_of(unit).isThumb() && function.getInstructionCount() <= kLongestAccessor &&
               !function.getFnAttribute("target-features")
                    .getValueAsString()
                    .contains("+strict-align")) {
      assume_no_alignment(function);
    }
  }
}

void forget_builtins(llvm::Module& unit, const llvm::StringSet<>& names) {
  const llvm::TargetLibraryInfoImpl library(triple_of(unit));
  for (const llvm::StringRef name : names.keys()) {
    llvm::LibFunc unused{};
    if (!library.getLibFunc(name, unused)) continue;
    for (llvm::Function& function : unit) {
      if (!function.isDeclaration()) function.addFnAttr(("no-builtin-" + name).str());
    }
    llvm::Function* function = unit.getFunction(name);
    if (function == nullptr || !function->isDeclaration()) continue;
    forget_effects(*function);
    function->addFnAttr(llvm::Attribute::NoBuiltin);
  }
}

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
          if (llvm::isa<llvm::CallBase>(one) && llvm::cast<llvm::CallBase>(one).isIndirectCall())
            return true;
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
