#include "machine/arch/short_forms.h"

#include <llvm/ADT/StringExtras.h>

namespace optswarm::machine {

ShortForm form_of_copy(const llvm::MachineInstr& copy, int bytes) {
  return {.registers = {copy.getOperand(0).getReg(), copy.getOperand(1).getReg()},
          .needs = ShortForm::Needs::kSame,
          .bytes = bytes};
}

ShortFormTable::ShortFormTable(std::initializer_list<Rule> rules) {
  for (const Rule& rule : rules) {
    for (const llvm::StringRef opcode : llvm::split(rule.opcodes, ' '))
      rules_[opcode].push_back(rule);
  }
}

std::optional<ShortFormTable::Operands> ShortFormTable::operands_of(
    const llvm::MachineInstr& instruction) const {
  if (!rules_.contains(name_of(instruction))) return std::nullopt;
  Operands found{.form = {.commutes = instruction.isCommutable()}};
  size_t count = 0;
  for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
    if (operand.isImm()) found.constant = operand.getImm();
    if (operand.isImm() || count == found.form.registers.size()) break;
    if (operand.isReg()) {
      found.form.registers.at(count++) = operand.getReg();
    } else if (operand.isFI() || operand.isCPI()) {
      found.has_slot = true;
    } else {
      return std::nullopt;
    }
  }
  return found;
}

std::optional<ShortForm> ShortFormTable::form_of(llvm::StringRef opcode, Operands operands) const {
  const int64_t value = operands.constant;
  for (const Rule& rule : rules_.at(opcode)) {
    if (value < rule.least || value > rule.most || value % rule.step != 0) continue;
    operands.form.needs = rule.needs;
    return operands.form;
  }
  return std::nullopt;
}

}  // namespace optswarm::machine
