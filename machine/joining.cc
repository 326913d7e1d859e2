#include "machine/joining.h"

#include <map>

namespace optswarm::machine {
namespace {

bool may_join(const llvm::MachineFunction& code) {
  const llvm::Function& function = code.getFunction();
  return function.hasLocalLinkage() && !function.hasComdat() && !function.hasSection() &&
         function.needsUnwindTableEntry() && !function.hasPersonalityFn() &&
         code.getTarget().getUniqueSectionNames() && !code.hasBBSections();
}

/// Equal for functions that the linker may find to be the same.
size_t fingerprint_of(const llvm::MachineFunction& function) {
  llvm::hash_code hash(0);
  for (const llvm::MachineBasicBlock& block : function) {
    for (const llvm::MachineInstr& one : block) {
      if (one.isMetaInstruction()) continue;
      hash = llvm::hash_combine(hash, one.getOpcode());
      for (const llvm::MachineOperand& operand : one.explicit_operands()) {
        if (!operand.isMBB() && !operand.isRegMask()) hash = llvm::hash_combine(hash, operand);
      }
    }
  }
  return hash;
}

}  // namespace

void put_in_joined_section(const Functions& functions) {
  std::map<size_t, Functions> alike;
  for (llvm::MachineFunction* function : functions) {
    if (may_join(*function)) alike[fingerprint_of(*function)].push_back(function);
  }
  for (const auto& [fingerprint, same] : alike) {
    if (same.size() == 1) same[0]->getFunction().setSection(kJoinedSection);
  }
}

}  // namespace optswarm::machine
