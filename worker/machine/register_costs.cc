#include "worker/machine/register_costs.h"

#include <llvm/ADT/StringMap.h>

namespace optswarm::machine {
namespace {

using enum ShortForm::Needs;

/// Holds for these opcodes if their first constant is a multiple of `step` from `least` to `most`.
struct Rule {
  const char* opcodes;
  ShortForm::Needs needs;
  int least = INT_MIN;
  int most = INT_MAX;
  int step = 1;
};
using Rules = llvm::StringMap<std::vector<Rule>>;

Rules by_opcode(std::initializer_list<Rule> rules) {
  Rules table;
  for (const Rule& rule : rules) {
    for (const llvm::StringRef opcode : llvm::split(rule.opcodes, ' '))
      table[opcode].push_back(rule);
  }
  return table;
}

/// The first that holds counts.
const Rules& rules_for(Isa isa) {
  static const Rules thumb = by_opcode({
      {"t2LDRi12 t2STRi12", kShort, 0, 124, 4},
      {"t2LDRHi12 t2STRHi12", kShort, 0, 62, 2},
      {"t2LDRBi12 t2STRBi12", kShort, 0, 31},
      {"t2LDRs t2STRs t2LDRHs t2STRHs t2LDRBs t2STRBs t2LDRSBs t2LDRSHs", kShort, 0, 0},
      {"t2UXTB t2UXTH t2SXTB t2SXTH", kShort, 0, 0},
      {"t2MOVi t2CMPri", kShort, 0, 255},
      {"t2RSBri", kShort, 0, 0},
      {"t2ADDri t2SUBri", kShort, 0, 7},
      {"t2ADDri t2SUBri", kBoth, 0, 255},
      {"t2LDRpci t2LEApcrel t2LSLri t2LSRri t2ASRri t2SUBrr t2MVNr t2TSTrr t2REV t2REV16", kShort},
      {"t2ADDrr", kEither},
      {"t2ANDrr t2ORRrr t2EORrr t2BICrr t2MUL t2LSLrr t2LSRrr t2ASRrr t2ADCrr t2SBCrr", kBoth},
  });
  static const Rules riscv = by_opcode({
      {"LW SW", kShort, 0, 124, 4},
      {"LD SD", kShort, 0, 248, 8},
      {"ADDI ADDIW", kSame, -32, 31},
      {"ANDI", kBoth, -32, 31},
      {"ADD SLLI", kSame},
      {"SRLI SRAI SUB AND OR XOR ADDW SUBW", kBoth},
  });
  return isa == Isa::kThumb2 ? thumb : riscv;
}

/// x86 needs a prefix to name r8 to r15, unless the instruction has one anyway for 64 bits.
std::optional<ShortForm> x86_form(const llvm::MachineInstr& instruction) {
  ShortForm form{.bytes = 1};
  if (name_of(instruction).contains("64") && !name_of(instruction).starts_with("LEA64_32"))
    return std::nullopt;
  size_t count = 0;
  for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
    if (operand.isReg() && operand.getReg().isVirtual() && count < form.registers.size() &&
        !llvm::is_contained(form.registers, operand.getReg()))
      form.registers.at(count++) = operand.getReg();
  }
  return count > 0 ? std::optional(form) : std::nullopt;
}

}  // namespace

bool is_short_register(Isa isa, unsigned number) {
  return number / 8 == (isa == Isa::kRiscV ? 1 : 0);
}

std::optional<ShortForm> short_form(Isa isa, const llvm::MachineInstr& instruction) {
  if (instruction.isCopy()) {
    return ShortForm{
        .registers = {instruction.getOperand(0).getReg(), instruction.getOperand(1).getReg()},
        .needs = kSame,
        .bytes = isa == Isa::kX86 ? 3 : 2};
  }
  if (!llvm::isTargetSpecificOpcode(instruction.getOpcode())) return std::nullopt;
  if (isa == Isa::kX86) return x86_form(instruction);
  const llvm::StringRef name = name_of(instruction);
  const auto is_zero = [&](llvm::Register one) {
    return isa == Isa::kRiscV && one.isPhysical() &&
           instruction.getMF()->getSubtarget().getRegisterInfo()->getEncodingValue(one) == 0;
  };
  if ((name == "BEQ" || name == "BNE") && is_zero(instruction.getOperand(1).getReg()))
    return ShortForm{.registers = {instruction.getOperand(0).getReg()}};
  const auto rules = rules_for(isa).find(name);
  if (rules == rules_for(isa).end()) return std::nullopt;

  ShortForm form{.commutes = instruction.isCommutable()};
  std::optional<int64_t> constant;
  bool on_stack = false;
  size_t count = 0;
  for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
    if (operand.isImm()) constant = operand.getImm();
    if (constant || count == form.registers.size()) break;
    if (operand.isReg() && !is_zero(operand.getReg())) {
      form.registers.at(count++) = operand.getReg();
    } else if ((isa == Isa::kThumb2 || name == "ADDI") && (operand.isFI() || operand.isCPI())) {
      on_stack = true;
    } else {
      return std::nullopt;
    }
  }
  // Short forms reach further from sp and pc, with whole words.
  if (on_stack) {
    const bool words = name.contains("LDRi") || name.contains("STRi") || name.contains("pc") ||
                       name == "t2ADDri" || name == "ADDI";
    return words ? std::optional(form) : std::nullopt;
  }
  if (name.ends_with("s") && instruction.getOperand(3).isImm())
    constant = instruction.getOperand(3).getImm();
  for (const Rule& rule : rules->second) {
    const int64_t value = constant.value_or(0);
    if (value < rule.least || value > rule.most || value % rule.step != 0) continue;
    form.needs = rule.needs;
    return form;
  }
  return std::nullopt;
}

}  // namespace optswarm::machine
