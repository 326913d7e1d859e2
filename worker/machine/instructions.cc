#include "worker/machine/instructions.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

#include <map>

#include "worker/machine/packing.h"

namespace optswarm::machine {
namespace {

constexpr int kRiscVCall = 4;
/// Stands for an address, so that it takes four bytes.
constexpr int64_t kSomeAddress = 0x12345678;

bool is_direct_riscv_call(llvm::StringRef name) {
  return name == "PseudoCALL" || name == "PseudoTAIL" || name == "PseudoCALLReg";
}

}  // namespace

Isa isa_of(const llvm::TargetMachine& machine, const llvm::TargetSubtargetInfo& target) {
  const llvm::Triple& triple = machine.getTargetTriple();
  if (!triple.isOSBinFormatELF() || machine.getCodeModel() == llvm::CodeModel::Large)
    return Isa::kOther;
  if (triple.getArch() == llvm::Triple::x86_64 && !triple.isX32()) return Isa::kX86;
  if ((triple.isThumb() || triple.isARM()) && has_feature(target, "thumb-mode") &&
      has_feature(target, "thumb2"))
    return Isa::kThumb2;
  return triple.isRISCV() && (has_feature(target, "c") || has_feature(target, "zca")) ? Isa::kRiscV
                                                                                      : Isa::kOther;
}

bool has_feature(const llvm::TargetSubtargetInfo& target, llvm::StringRef name) {
  const auto all = target.getAllProcessorFeatures();
  const auto* found = llvm::lower_bound(all, name);
  return found != all.end() && name == found->Key && target.hasFeature(found->Value);
}

llvm::StringRef name_of(const llvm::MachineInstr& instruction) {
  return instruction.getMF()->getSubtarget().getInstrInfo()->getName(instruction.getOpcode());
}

const llvm::MCInstrDesc* opcode_named(const llvm::MachineFunction& function, llvm::StringRef name) {
  static thread_local std::map<const llvm::Target*, llvm::StringMap<unsigned>> tables;
  const llvm::TargetInstrInfo& info = *function.getSubtarget().getInstrInfo();
  llvm::StringMap<unsigned>& table = tables[&function.getTarget().getTarget()];
  if (table.empty()) {
    for (unsigned opcode = 0; opcode < info.getNumOpcodes(); ++opcode)
      table[info.getName(opcode)] = opcode;
  }
  const auto found = table.find(name);
  return found != table.end() ? &info.get(found->second) : nullptr;
}

llvm::MCRegister register_named(const llvm::MachineFunction& function, llvm::StringRef name) {
  static thread_local std::map<const llvm::Target*, llvm::StringMap<llvm::MCRegister>> tables;
  const llvm::TargetRegisterInfo& info = *function.getSubtarget().getRegisterInfo();
  llvm::StringMap<llvm::MCRegister>& table = tables[&function.getTarget().getTarget()];
  if (table.empty()) {
    for (unsigned number = 1; number < info.getNumRegs(); ++number)
      table[info.getName(number)] = number;
  }
  return table.lookup(name);
}

const llvm::Function* callee_of(const llvm::MachineInstr& instruction) {
  for (const llvm::MachineOperand& operand : instruction.operands()) {
    if (instruction.isCall() && operand.isGlobal())
      return llvm::dyn_cast<llvm::Function>(operand.getGlobal());
  }
  return nullptr;
}

const llvm::MCCFIInstruction* directive_of(const llvm::MachineInstr& instruction) {
  if (!instruction.isCFIInstruction()) return nullptr;
  return &instruction.getMF()->getFrameInstructions()[instruction.getOperand(0).getCFIIndex()];
}

void forget_call(llvm::MachineInstr& instruction) {
#if LLVM_VERSION_MAJOR >= 20
  if (instruction.shouldUpdateAdditionalCallInfo())
    instruction.getMF()->eraseAdditionalCallInfo(&instruction);
#else
  if (instruction.shouldUpdateCallSiteInfo()) instruction.getMF()->eraseCallSiteInfo(&instruction);
#endif
}

llvm::MachineInstrBuilder add(llvm::MachineBasicBlock& block,
                              llvm::MachineBasicBlock::iterator before, llvm::StringRef opcode,
                              const llvm::DebugLoc& line) {
  return BuildMI(block, before, line, *opcode_named(*block.getParent(), opcode));
}

void erase(llvm::MachineInstr& instruction) {
  forget_call(instruction);
  instruction.eraseFromParent();
}

Ruler::Ruler(const llvm::MachineFunction& function) : function_(function), isa_(isa_of(function)) {
  const llvm::TargetMachine& machine = function.getTarget();
  if (isa_ == Isa::kX86) {
    encoder_.reset(
        machine.getTarget().createMCCodeEmitter(*machine.getMCInstrInfo(), function.getContext()));
  }
}

int Ruler::bytes(const llvm::MachineInstr& instruction) const {
  if (instruction.isMetaInstruction()) return 0;
  if (isa_ == Isa::kX86) return encoded_bytes(instruction);
  if (isa_ == Isa::kRiscV && instruction.isCall())
    return is_direct_riscv_call(name_of(instruction)) ? kRiscVCall : 2;
  if (isa_ == Isa::kRiscV && name_of(instruction) == "PseudoRET") return 2;
  return static_cast<int>(function_.getSubtarget().getInstrInfo()->getInstSizeInBytes(instruction));
}

bool Ruler::shrinks(const llvm::MachineInstr& instruction) const {
  if (!instruction.isCall()) return false;
  if (isa_ == Isa::kThumb2) {
    return name_of(instruction) == "tTAILJMPdND" && is_packed(callee_of(instruction)) &&
           is_packed(&instruction.getMF()->getFunction());
  }
  return name_of(instruction) == "PseudoTAIL" ||
         (name_of(instruction) == "PseudoCALL" &&
          function_.getTarget().getTargetTriple().isArch32Bit());
}

int Ruler::encoded_bytes(const llvm::MachineInstr& instruction) const {
  if (instruction.isCall() && instruction.isReturn()) return 5;
  if (instruction.isPseudo() || !llvm::isTargetSpecificOpcode(instruction.getOpcode())) return 0;
  llvm::MCInst plain;
  plain.setOpcode(instruction.getOpcode());
  for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
    if (operand.isRegMask()) continue;
    plain.addOperand(operand.isReg() ? llvm::MCOperand::createReg(operand.getReg())
                                     : llvm::MCOperand::createImm(operand.isImm() ? operand.getImm()
                                                                                  : kSomeAddress));
  }
  // The assembly printer takes the form with a one-byte constant where there is one.
  llvm::StringRef name = name_of(instruction);
  name.consume_back("32");
  if (name.ends_with("i") && plain.size() > 0) {
    const llvm::MCOperand& last = plain.getOperand(plain.size() - 1);
    const llvm::MCInstrDesc* shorter = opcode_named(function_, (name + "8").str());
    if (shorter != nullptr && last.isImm() && llvm::isInt<8>(last.getImm()))
      plain.setOpcode(shorter->getOpcode());
  }
  llvm::SmallVector<char, 16> code;
  llvm::SmallVector<llvm::MCFixup, 2> fixups;
  encoder_->encodeInstruction(plain, code, fixups, function_.getSubtarget());
  return static_cast<int>(code.size());
}

}  // namespace optswarm::machine
