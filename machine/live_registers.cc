#include "machine/live_registers.h"

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>

#include <bit>

namespace optswarm::machine {
namespace {

/// A write of so many bits clears the rest of its register.
constexpr unsigned kClearingBits = 32;

}  // namespace

RegisterFile::RegisterFile(const llvm::MachineFunction& any)
    : info_(*any.getSubtarget().getRegisterInfo()),
      sets_(info_.getNumRegs()),
      replaces_(info_.getNumRegs()) {
  const GeneralRegisters general = architecture_of(any).general_registers();
  const llvm::TargetRegisterClass* all = *llvm::find_if(info_.regclasses(), [&](const auto* one) {
    return info_.getRegClassName(one) == general.class_name;
  });
  std::vector<RegisterSet> by_unit(info_.getNumRegUnits(), kOtherRegisters);
  const auto name = [&](llvm::MCRegister whole, RegisterSet set) {
    replaces_.set(whole.id());
    for (const auto unit : info_.regunits(whole)) by_unit[static_cast<unsigned>(unit)] = set;
  };
  for (const llvm::MCPhysReg whole : *all) {
    const int number = info_.getEncodingValue(whole);
    // x86's instruction pointer has the number of an earlier one.
    if (number >= kGeneralRegisters || wholes_.at(number)) continue;
    name(wholes_.at(number) = whole, RegisterSet{1} << number);
    for (const llvm::MCRegister part : info_.subregs(whole)) {
      const unsigned index = info_.getSubRegIndex(whole, part);
      if (info_.getSubRegIdxSize(index) == kClearingBits && info_.getSubRegIdxOffset(index) == 0)
        replaces_.set(part.id());
    }
  }
  if (!general.flags.empty()) name(register_named(any, general.flags), kConditionFlags);
  for (unsigned one = 1; one < info_.getNumRegs(); ++one) {
    for (const auto unit : info_.regunits(one)) sets_[one] |= by_unit[static_cast<unsigned>(unit)];
  }
}

int RegisterFile::number_of(llvm::Register one) const {
  const RegisterSet set = set_of(one);
  return std::has_single_bit(set) && set <= kAllGeneral ? std::countr_zero(set) : -1;
}

llvm::MCRegister RegisterFile::sibling(llvm::Register one, int number) const {
  const llvm::MCRegister own = wholes_.at(number_of(one));
  const llvm::MCRegister other = wholes_.at(number);
  if (!other || one.asMCReg() == own) return other;
  const unsigned index = info_.getSubRegIndex(own, one.asMCReg());
  return index != 0 ? info_.getSubReg(other, index) : llvm::MCRegister();
}

bool RegisterFile::writes_part(const llvm::MachineOperand& written) const {
  return !replaces_[written.getReg().id()];
}

RegisterSet RegisterFile::lost_by(const llvm::MachineOperand& mask) const {
  RegisterSet lost = kConditionFlags | kOtherRegisters;
  for (const llvm::MCRegister whole : wholes_)
    lost |= whole && mask.clobbersPhysReg(whole) ? set_of(whole) : 0;
  return lost;
}

Effect RegisterFile::effect_of(const llvm::MachineInstr& instruction) const {
  Effect effect;
  if (instruction.isMetaInstruction()) return effect;
  for (const llvm::MachineOperand& operand : instruction.operands()) {
    if (operand.isRegMask()) effect.writes |= lost_by(operand);
    if (!operand.isReg() || !operand.getReg()) continue;
    if (operand.isDef()) effect.writes |= set_of(operand.getReg());
    if (operand.isDef() ? writes_part(operand) : !operand.isUndef())
      effect.reads |= set_of(operand.getReg());
  }
  return effect;
}

LiveRegisters::LiveRegisters(const llvm::MachineFunction& function, const RegisterFile& file)
    : file_(file), architecture_(architecture_of(function)) {
  const auto named = [&](llvm::StringRef name) {
    return file.set_of(register_named(function, name));
  };
  for (const auto& [role, name] : architecture_.scratch_registers())
    link_ |= role == kLink ? named(name) : 0;
  results_ =
      named(architecture_.argument_registers()[0]) | named(architecture_.argument_registers()[1]);
  const llvm::MachineRegisterInfo& info = function.getRegInfo();
  for (const llvm::MCPhysReg* kept = info.getCalleeSavedRegs(); *kept != 0; ++kept)
    preserved_ |= file.set_of(*kept);
  RegisterSet saved = 0;
  for (const auto& one : function.getFrameInfo().getCalleeSavedInfo())
    saved |= file.set_of(one.getReg());
  untouchable_ |= preserved_ & ~saved;
  preserved_ &= ~link_;
  const llvm::Register any = register_named(function, architecture_.argument_registers()[0]);
  for (int number = 0; number < kGeneralRegisters; ++number) {
    const llvm::MCRegister one = file.sibling(any, number);
    if (!one || info.isReserved(one)) untouchable_ |= RegisterSet{1} << number;
  }

  llvm::DenseMap<const llvm::MachineBasicBlock*, Effect> summaries;
  std::vector<Effect> effects;
  for (const llvm::MachineBasicBlock& block : llvm::reverse(function)) {
    Effect& all = summaries[&block];
    for (const llvm::MachineInstr& instruction : llvm::reverse(block.instrs())) {
      const Effect one = effects.emplace_back(effect_of(instruction));
      all = {(all.reads & ~one.writes) | one.reads, all.writes | one.writes};
    }
  }
  const auto at_end_of = [&](const llvm::MachineBasicBlock& block) {
    RegisterSet live = 0;
    for (const llvm::MachineBasicBlock* next : block.successors()) live |= summaries[next].reads;
    return live;
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (const llvm::MachineBasicBlock& block : llvm::reverse(function)) {
      Effect& all = summaries[&block];
      const RegisterSet live = all.reads | (at_end_of(block) & ~all.writes);
      changed |= std::exchange(all.reads, live) != live;
    }
  }
  around_.reserve(effects.size());
  auto effect = effects.begin();
  for (const llvm::MachineBasicBlock& block : llvm::reverse(function)) {
    RegisterSet live = at_end_of(block);
    for (const llvm::MachineInstr& instruction : llvm::reverse(block.instrs())) {
      const RegisterSet later = std::exchange(live, (live & ~effect->writes) | effect->reads);
      around_[&instruction] = {live, later};
      ++effect;
    }
  }
}

Effect LiveRegisters::effect_of(const llvm::MachineInstr& instruction) const {
  Effect effect = file_.effect_of(instruction);
  // An unwinder may leave through a call, and a library's shared prologue is one too.
  if (instruction.isCall() && !instruction.isReturn()) effect.reads |= preserved_;
  if (instruction.isCall() && instruction.getFlag(llvm::MachineInstr::FrameSetup))
    effect.reads |= link_;
  if (instruction.isReturn()) {
    RegisterSet restored = 0;
    for (const llvm::MachineOperand& operand : instruction.all_defs())
      restored |= file_.set_of(operand.getReg());
    effect.reads |= preserved_ & ~restored;
    // A jump to a library's epilogue may not list the result, and Zcmp's `cm.popret` never does.
    if (instruction.isCall() || !instruction.isVariadic()) effect.reads |= results_;
    if (!architecture_.restores_link(instruction)) effect.reads |= link_;
  }
  // Some paths do not come to an instruction with a condition, or to one after a branch.
  if (instruction.isTerminator() || instruction.isBundled() ||
      instruction.getMF()->getSubtarget().getInstrInfo()->isPredicated(instruction))
    effect.writes = 0;
  return effect;
}

}  // namespace optswarm::machine
