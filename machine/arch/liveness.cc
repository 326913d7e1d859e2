#include "machine/arch/liveness.h"

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/Target/TargetMachine.h>

namespace optswarm::machine {

Liveness::Registers Liveness::registers_of(const llvm::MachineFunction& function) {
  Registers registers;
  for (const auto& [role, name] : architecture_of(function).scratch_registers())
    registers.emplace_back(role, register_named(function, name));
  return registers;
}

Liveness::Liveness(const llvm::MachineFunction& function)
    : architecture_(architecture_of(function)), registers_(registers_of(function)) {
  const llvm::MachineRegisterInfo& info = function.getRegInfo();
  const llvm::BitVector unsaved = function.getFrameInfo().getPristineRegs(function);
  for (const auto& [bit, one] : registers_) {
    if (info.isReserved(one) || unsaved[one]) always_ |= bit;
    for (const llvm::MCPhysReg* kept = info.getCalleeSavedRegs(); *kept != 0; ++kept)
      always_ |= *kept == one && bit != kLink ? bit : 0;
  }
  llvm::DenseMap<const llvm::MachineBasicBlock*, Scratch> at_start;
  for (bool changed = true; std::exchange(changed, false);) {
    for (const llvm::MachineBasicBlock& block : llvm::reverse(function)) {
      Scratch live = 0;
      for (const llvm::MachineBasicBlock* next : block.successors()) live |= at_start.lookup(next);
      for (const llvm::MachineInstr& instruction : llvm::reverse(block)) {
        const Effect effect = effect_of(instruction);
        before_[&instruction] = live = (live & ~effect.writes) | effect.reads;
      }
      changed |= std::exchange(at_start[&block], live) != live;
    }
  }
}

Liveness::Effect Liveness::effect_of(const llvm::MachineInstr& instruction) const {
  Effect effect;
  if (instruction.isDebugInstr() || (instruction.isCFIInstruction() &&
                                     !instruction.getMF()->getFunction().needsUnwindTableEntry()))
    return effect;
  if ((instruction.getFlag(llvm::MachineInstr::FrameSetup) &&
       architecture_.prologue_keeps_link(instruction.getMF()->getFunction())) ||
      (instruction.isReturn() && !architecture_.restores_link(instruction)))
    effect.reads = kLink;
  const llvm::TargetRegisterInfo& info = *instruction.getMF()->getSubtarget().getRegisterInfo();
  for (const llvm::MachineOperand& operand : instruction.operands()) {
    for (const auto& [bit, one] : registers_) {
      if (operand.isRegMask() && operand.clobbersPhysReg(one)) effect.writes |= bit;
      if (!operand.isReg() || !operand.getReg() || !info.regsOverlap(operand.getReg(), one))
        continue;
      // What writes a part of a register, or only claims to write it, passes the rest on.
      const bool writes = operand.isDef() && !instruction.isMetaInstruction() &&
                          info.isSubRegisterEq(operand.getReg(), one);
      (writes ? effect.writes : effect.reads) |= bit;
    }
  }
  if (instruction.getMF()->getSubtarget().getInstrInfo()->isPredicated(instruction))
    effect.reads |= effect.writes;
  return effect;
}

void Liveness::hand_on(Scratch needed, llvm::MachineInstr& instruction) {
  for (const auto& [bit, one] : registers_of(*instruction.getMF())) {
    if ((needed & bit) != 0)
      llvm::MachineInstrBuilder(*instruction.getMF(), instruction)
          .addReg(one, llvm::RegState::Implicit);
  }
}

}  // namespace optswarm::machine
