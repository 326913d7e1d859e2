#include "check/proof/literals.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/CodeGen/MachineConstantPool.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/MC/MCSymbol.h>

#include "system/error.h"

namespace optswarm::proof {
namespace {

constexpr llvm::StringLiteral kEntry = "CONSTPOOL_ENTRY";
/// Each reads one word at its second operand, and makes no use of that address.
constexpr std::array<llvm::StringRef, 3> kLoads{"tLDRpci", "t2LDRpci", "VLDRS"};
constexpr int64_t kWord = 4;

bool is_entry(const llvm::MachineInstr& one) {
  return one.getMF()->getSubtarget().getInstrInfo()->getName(one.getOpcode()) == kEntry;
}

Literals::Value value_of(const llvm::MachineInstr& entry) {
  const llvm::MachineConstantPoolEntry& constant =
      entry.getMF()->getConstantPool()->getConstants().at(entry.getOperand(1).getIndex());
  const int64_t bytes = entry.getOperand(2).getImm();
  if (constant.isMachineConstantPoolEntry()) return {constant.Val.MachineCPVal, bytes, false};
  return {constant.Val.ConstVal, bytes, true};
}

void for_each_instruction(const llvm::MachineFunction& function,
                          llvm::function_ref<void(const llvm::MachineInstr&)> visit) {
  for (const llvm::MachineBasicBlock& block : function) llvm::for_each(block.instrs(), visit);
}

/// Whether both load a word, and differ at most in where from.
bool load_alike(const Instruction& was, Instruction is) {
  if (!llvm::is_contained(kLoads, was.name) || is.operands.size() < 2) return false;
  is.operands[1] = was.operands[1];
  return was == is;
}

}  // namespace

Literals::Literals(llvm::ArrayRef<llvm::MachineFunction*> functions) {
  std::map<std::pair<const llvm::MachineFunction*, int64_t>, Value> by_number;
  llvm::StringMap<Value> by_label;
  for (const llvm::MachineFunction* function : functions) {
    for_each_instruction(*function, [&](const llvm::MachineInstr& one) {
      if (!is_entry(one)) return;
      by_number[{function, one.getOperand(0).getImm()}] = value_of(one);
      if (const llvm::MCSymbol* label = one.getPreInstrSymbol())
        by_label[label->getName()] = value_of(one);
    });
  }
  for (const llvm::MachineFunction* function : functions) {
    for_each_instruction(*function, [&](const llvm::MachineInstr& one) {
      if (is_entry(one)) return;
      for (const llvm::MachineOperand& operand : one.operands()) {
        if ((!operand.isCPI() && !operand.isSymbol()) || operand.getOffset() != 0) continue;
        if (operand.isCPI() && by_number.contains({function, operand.getIndex()}))
          values_[&one] = by_number.at({function, operand.getIndex()});
        if (operand.isSymbol() && by_label.contains(operand.getSymbolName()))
          values_[&one] = by_label.at(operand.getSymbolName());
      }
    });
  }
}

std::optional<Literals::Value> Literals::named_by(const Instruction& instruction) const {
  const auto found = values_.find(instruction.origin);
  return found != values_.end() ? std::optional(found->second) : std::nullopt;
}

void prove_literals(const Code& before, const Literals& old, const Code& after,
                    const Literals& now) {
  if (before.blocks.size() != after.blocks.size()) fail("its blocks have changed");
  for (const auto& [first, second] : llvm::zip(before.blocks, after.blocks)) {
    auto is = second.instructions.begin();
    for (const Instruction& was : first.instructions) {
      const bool has_ended = is == second.instructions.end();
      if (was.name == kEntry) {
        if (!has_ended && is->name == kEntry && is->operands == was.operands) ++is;
        continue;
      }
      const auto value = old.named_by(was);
      const bool may_move = value && value->is_plain && value->bytes == kWord;
      if (has_ended || (was != *is && !(may_move && load_alike(was, *is))))
        fail("block {} has changed", first.number);
      if (value != now.named_by(*is++))
        fail("a load in block {} finds another value", first.number);
    }
    if (first.number != second.number || is != second.instructions.end())
      fail("block {} has changed", first.number);
  }
}

}  // namespace optswarm::proof
