#include "machine/arch/sizes.h"

#include <llvm/MC/MCInst.h>
#include <llvm/MC/TargetRegistry.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {

Sizes::Sizes(const llvm::MachineFunction& function)
    : function_(function), architecture_(architecture_of(function)) {}

int Sizes::bytes(const llvm::MachineInstr& instruction) const {
  return instruction.isMetaInstruction() ? 0 : architecture_.bytes(instruction, *this);
}

bool Sizes::shrinks(const llvm::MachineInstr& instruction) const {
  return (instruction.isCall() || is_exit(instruction)) && architecture_.shrinks(instruction);
}

int Sizes::reckoned(const llvm::MachineInstr& instruction) const {
  return static_cast<int>(function_.getSubtarget().getInstrInfo()->getInstSizeInBytes(instruction));
}

int Sizes::encoded(const llvm::MCInst& instruction) const {
  const llvm::TargetMachine& machine = function_.getTarget();
  if (!encoder_) {
    encoder_.reset(
        machine.getTarget().createMCCodeEmitter(*machine.getMCInstrInfo(), function_.getContext()));
  }
  llvm::SmallVector<char, 16> code;
  llvm::SmallVector<llvm::MCFixup, 2> fixups;
  encoder_->encodeInstruction(instruction, code, fixups, function_.getSubtarget());
  return static_cast<int>(code.size());
}

}  // namespace optswarm::machine
