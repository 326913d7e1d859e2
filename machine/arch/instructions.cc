#include "machine/arch/instructions.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/CodeGen/MachineConstantPool.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/Target/TargetMachine.h>

#include <map>

namespace optswarm::machine {

bool has_feature(const llvm::TargetSubtargetInfo& target, llvm::StringRef name) {
  const auto all = target.getAllProcessorFeatures();
  const auto* found = llvm::lower_bound(all, name);
  return found != all.end() && name == found->Key && target.hasFeature(found->Value);
}

llvm::StringRef features_of(const llvm::Function& function) {
  return function.getFnAttribute("target-features").getValueAsString();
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
    if ((instruction.isCall() || instruction.isBranch()) && operand.isGlobal())
      return llvm::dyn_cast<llvm::Function>(operand.getGlobal());
  }
  return nullptr;
}

bool is_exit(const llvm::MachineInstr& instruction) {
  return instruction.isReturn() ||
         (instruction.isUnconditionalBranch() && callee_of(instruction) != nullptr);
}

const llvm::Constant* constant_of(const llvm::MachineOperand& operand) {
  const llvm::MachineConstantPoolEntry& entry =
      operand.getParent()->getMF()->getConstantPool()->getConstants().at(operand.getIndex());
  return entry.isMachineConstantPoolEntry() ? nullptr : entry.Val.ConstVal;
}

const llvm::MCCFIInstruction* directive_of(const llvm::MachineInstr& instruction) {
  if (!instruction.isCFIInstruction()) return nullptr;
  return &instruction.getMF()->getFrameInstructions()[instruction.getOperand(0).getCFIIndex()];
}

llvm::Align alignment_of(const llvm::MachineFunction& function) {
  return std::max(function.getAlignment(), function.getFunction().getAlign().valueOrOne());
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

void copy_operands(const llvm::MachineInstr& original, const llvm::MachineInstrBuilder& copy,
                   unsigned skipped) {
  for (llvm::MachineOperand operand : llvm::drop_begin(original.explicit_operands(), skipped)) {
    // The name may live in a function that is freed before the copy is printed.
    if (operand.isSymbol()) {
      const int64_t offset = operand.getOffset();
      operand = llvm::MachineOperand::CreateES(
          copy->getMF()->createExternalSymbolName(operand.getSymbolName()),
          operand.getTargetFlags());
      operand.setOffset(offset);
    }
    if (operand.isCPI()) {
      llvm::MachineFunction& function = *copy->getMF();
      const llvm::Constant* value = constant_of(operand);
      operand.setIndex(static_cast<int>(function.getConstantPool()->getConstantPoolIndex(
          value, function.getDataLayout().getPrefTypeAlign(value->getType()))));
    }
    if (!operand.isRegMask()) copy.add(operand);
  }
}

}  // namespace optswarm::machine
