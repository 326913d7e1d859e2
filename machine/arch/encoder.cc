#include "machine/arch/encoder.h"

#include <llvm/MC/MCInst.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/Endian.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>

namespace optswarm::machine {

llvm::StringRef rule_set_of(const llvm::MachineFunction& function) {
  const llvm::Triple& triple = function.getTarget().getTargetTriple();
  if (triple.getArch() == llvm::Triple::riscv32) return "rv32";
  if (!triple.isThumb() && !triple.isARM()) return "";
  return has_feature(function.getSubtarget(), "thumb2") ? "thumb2" : "thumb1";
}

Encoder::Encoder(const llvm::MachineFunction& any) {
  static std::once_flag once;
  std::call_once(once, llvm::InitializeAllDisassemblers);
  const llvm::TargetMachine& machine = any.getTarget();
  emitter_.reset(
      machine.getTarget().createMCCodeEmitter(*machine.getMCInstrInfo(), any.getContext()));
  disassembler_.reset(
      machine.getTarget().createMCDisassembler(any.getSubtarget(), any.getContext()));
}

std::optional<uint32_t> Encoder::encode(const llvm::MachineInstr& instruction) const {
  if (instruction.isPseudo() || instruction.isVariadic() || instruction.isCall())
    return std::nullopt;
  llvm::MCInst plain;
  plain.setOpcode(instruction.getOpcode());
  for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
    if (operand.isReg()) {
      plain.addOperand(llvm::MCOperand::createReg(operand.getReg()));
    } else if (operand.isImm() || (operand.isMBB() && instruction.isConditionalBranch())) {
      plain.addOperand(llvm::MCOperand::createImm(operand.isImm() ? operand.getImm() : 0));
    } else {
      return std::nullopt;
    }
  }
  llvm::SmallVector<char, 8> bytes;
  llvm::SmallVector<llvm::MCFixup, 2> fixups;
  emitter_->encodeInstruction(plain, bytes, fixups, instruction.getMF()->getSubtarget());
  if (bytes.size() != 2 && bytes.size() != 4) return std::nullopt;
  bytes.resize(4);
  return llvm::support::endian::read32le(bytes.data());
}

llvm::MachineInstr* Encoder::add(uint32_t code, const Spot& spot,
                                 const llvm::MachineInstr& like) const {
  std::array<uint8_t, 4> bytes{};
  llvm::support::endian::write32le(bytes.data(), code);
  llvm::MCInst plain;
  uint64_t size = 0;
  if (disassembler_->getInstruction(plain, size, bytes, 0, llvm::nulls()) !=
      llvm::MCDisassembler::Success)
    return nullptr;
  const llvm::MCInstrDesc& description =
      like.getMF()->getSubtarget().getInstrInfo()->get(plain.getOpcode());
  if (plain.size() != description.getNumOperands()) return nullptr;
  const llvm::MachineInstrBuilder made = BuildMI(spot.block, spot.before, spot.line, description);
  for (const auto [place, operand] : llvm::enumerate(plain)) {
    if (description.isBranch() && like.getOperand(place).isMBB()) {
      made.add(like.getOperand(place));
    } else if (operand.isImm()) {
      made.addImm(operand.getImm());
    } else {
      const bool writes =
          place < description.getNumDefs() || description.operands()[place].isOptionalDef();
      made.addReg(operand.getReg(), llvm::getDefRegState(writes && operand.getReg()));
    }
  }
  return made;
}

}  // namespace optswarm::machine
