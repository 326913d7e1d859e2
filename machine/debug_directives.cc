#include "machine/debug_directives.h"

#include <llvm/MC/MCAsmInfo.h>
#include <llvm/Target/TargetMachine.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {
namespace {

bool would_differ(llvm::MachineFunction& function) {
  const llvm::Function& source = function.getFunction();
  // Arm has the directives with or without -g. Those for a signed return address are not rewritten.
  return has_choices(source) && has_architecture(function) && !source.needsUnwindTableEntry() &&
         !source.hasFnAttribute("sign-return-address") &&
         function.getTarget().getMCAsmInfo()->getExceptionHandlingType() ==
             llvm::ExceptionHandling::DwarfCFI;
}

struct DropDirectives final : llvm::MachineFunctionPass {
  static inline char id = 0;
  DropDirectives() : MachineFunctionPass(id) {}
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (!would_differ(function)) return false;
    for (llvm::MachineBasicBlock& block : function) {
      for (llvm::MachineInstr& one : llvm::make_early_inc_range(block)) {
        if (one.isCFIInstruction()) one.eraseFromParent();
      }
    }
    return true;
  }
};

}  // namespace

llvm::Pass* drop_debug_directives() { return new DropDirectives; }

}  // namespace optswarm::machine
