#include "compiler/guards/stock_outliner.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/TargetParser/Triple.h>

#include "compiler/ir/compat.h"
#include "machine/reserved.h"

namespace optswarm {
namespace {

bool may_have_exclusive_loop(const llvm::Function& function, const llvm::Triple& triple) {
  if (!triple.isThumb() && !triple.isARM() && !triple.isAArch64()) return false;
  const llvm::StringRef features = function.getFnAttribute("target-features").getValueAsString();
  const bool has_instructions = features.contains("+lse") || features.contains("+outline-atomics");
  const llvm::DataLayout& layout = function.getDataLayout();
  return llvm::any_of(llvm::instructions(function), [&](const llvm::Instruction& one) {
    if (!one.isAtomic() || llvm::isa<llvm::FenceInst>(one)) return false;
    llvm::Type* type = one.getAccessType();
    if (layout.getTypeSizeInBits(type) > layout.getPointerSizeInBits()) return true;
    if (const auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&one)) {
      using enum llvm::AtomicRMWInst::BinOp;
      return !has_instructions ||
             !llvm::is_contained({Xchg, Add, Sub, And, Or, Xor}, update->getOperation());
    }
    return llvm::isa<llvm::AtomicCmpXchgInst>(one) && !has_instructions;
  });
}

bool may_be_unwound_on_arm(const llvm::Function& function, const llvm::Triple& triple) {
  return (triple.isThumb() || triple.isARM()) &&
         llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& one) {
           const auto* call = llvm::dyn_cast<llvm::CallBase>(&one);
           return call != nullptr && !call->doesNotThrow();
         });
}

}  // namespace

std::vector<const llvm::Function*> unfit_for_stock_outliner(const llvm::Module& module) {
  const llvm::Triple triple = triple_of(module);
  const machine::RegisterNames reserved = machine::reserved_registers(module);
  const bool all = triple.isRISCV() && (reserved.contains("x5") || reserved.contains("x6"));
  std::vector<const llvm::Function*> unfit;
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration() && (all || may_have_exclusive_loop(function, triple) ||
                                      may_be_unwound_on_arm(function, triple)))
      unfit.push_back(&function);
  }
  return unfit;
}

void restrain_stock_outliner(llvm::Module& module) {
  for (const llvm::Function* function : unfit_for_stock_outliner(module))
    const_cast<llvm::Function*>(function)->addFnAttr("nooutline");
}

}  // namespace optswarm
