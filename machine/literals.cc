#include "machine/literals.h"

#include <llvm/CodeGen/MachineConstantPool.h>
#include <llvm/MC/MCContext.h>
#include <llvm/Target/TargetLoweringObjectFile.h>

#include <map>

namespace optswarm::machine {
namespace {

constexpr int kWord = 4;

/// A copy of a constant among the code. Offsets are such that no distance is ever longer.
struct Literal {
  llvm::MachineInstr* entry = nullptr;
  int offset = 0;
  /// What names it, in order; and where the first and the last of those lie.
  std::vector<llvm::MachineOperand*> uses{};
  int first_use = 0;
  int last_use = 0;
  /// Later padding in its function would grow without it, and LLVM may have counted on none.
  bool is_pinned = false;
};

/// Null unless it is one word that means the same in any function.
const llvm::Constant* value_of(const llvm::MachineInstr& entry) {
  const llvm::MachineConstantPoolEntry& constant =
      entry.getMF()->getConstantPool()->getConstants()[entry.getOperand(1).getIndex()];
  const bool is_plain =
      !constant.isMachineConstantPoolEntry() && entry.getOperand(2).getImm() == kWord;
  return is_plain ? constant.Val.ConstVal : nullptr;
}

class Sharer {
 public:
  explicit Sharer(const llvm::MachineFunction& any)
      : packing_(architecture_of(any).packing().value()), sizes_(any) {}

  void read(llvm::MachineFunction& function) {
    // By the number that their uses know them by.
    std::map<int64_t, Literal> own;
    std::vector<int64_t> in_order;
    pad(alignment_of(function));
    for (llvm::MachineBasicBlock& block : function) {
      pad(block.getAlignment());
      if (block.getAlignment() > kWord) {
        for (const int64_t number : in_order) own[number].is_pinned = true;
      }
      for (llvm::MachineInstr& instruction : block) {
        if (name_of(instruction) == packing_.literal) {
          Literal& literal = own[in_order.emplace_back(instruction.getOperand(0).getImm())];
          literal.entry = &instruction;
          literal.offset = offset_;
        } else {
          for (llvm::MachineOperand& operand : instruction.operands()) {
            if (operand.isCPI()) note_use(operand, own[operand.getIndex()]);
          }
        }
        // The assembler may widen a short jump to another function.
        offset_ +=
            std::max(sizes_.bytes(instruction), callee_of(instruction) != nullptr ? kWord : 0);
      }
    }
    for (const int64_t number : in_order) literals_.push_back(std::move(own[number]));
  }

  void share() {
    std::map<std::pair<const llvm::MCSection*, const llvm::Constant*>, const Literal*> nearest;
    // Each copy that goes brings the earlier loads nearer to all that follows it.
    int removed = 0;
    for (Literal& literal : llvm::reverse(literals_)) {
      const llvm::Constant* value = value_of(*literal.entry);
      if (value == nullptr) continue;
      const llvm::MachineFunction& function = *literal.entry->getMF();
      const llvm::TargetMachine& machine = function.getTarget();
      const Literal*& host = nearest[{
          machine.getObjFileLowering()->SectionForGlobal(&function.getFunction(), machine), value}];
      if (host != nullptr && can_use(literal, host->offset - removed)) {
        redirect(literal, *host->entry);
        removed += kWord;
      } else {
        literal.offset += removed;
        host = &literal;
      }
    }
  }

 private:
  void pad(llvm::Align alignment) {
    offset_ += std::max(0, static_cast<int>(alignment.value()) - 2);
  }

  void note_use(llvm::MachineOperand& use, Literal& literal) const {
    if (literal.uses.empty()) literal.first_use = offset_;
    literal.last_use = offset_;
    literal.uses.push_back(&use);
  }

  [[nodiscard]] bool can_use(const Literal& literal, int host) const {
    const auto loads = [&](const llvm::MachineOperand* use) {
      // For an unwind directive, Arm's printer looks a frame's size up in the function's own pool.
      return use->getOffset() == 0 && !use->getParent()->getFlag(llvm::MachineInstr::FrameSetup) &&
             llvm::is_contained(packing_.literal_loads, name_of(*use->getParent()));
    };
    return !literal.is_pinned && !literal.uses.empty() && literal.last_use < literal.offset &&
           host - literal.first_use <= packing_.literal_reach && llvm::all_of(literal.uses, loads);
  }

  static void redirect(const Literal& literal, llvm::MachineInstr& host) {
    llvm::MachineFunction& function = *literal.entry->getMF();
    if (host.getPreInstrSymbol() == nullptr) {
      host.setPreInstrSymbol(
          *host.getMF(), function.getContext().getOrCreateSymbol(
                             ".Lliteral" + llvm::Twine(host.getMF()->getFunctionNumber()) + "_" +
                             llvm::Twine(host.getOperand(0).getImm())));
    }
    // Arm's printer takes a label only by its name.
    const char* label = function.createExternalSymbolName(host.getPreInstrSymbol()->getName());
    for (llvm::MachineOperand* use : literal.uses) use->ChangeToES(label);
    llvm::MachineBasicBlock& pool = *literal.entry->getParent();
    literal.entry->eraseFromParent();
    // Code after a pool has been measured with its padding.
    if (pool.empty() && &pool == &function.back()) pool.setAlignment(llvm::Align(1));
  }

  Packing packing_;
  Sizes sizes_;
  int offset_ = 0;
  /// In the order of their addresses.
  std::vector<Literal> literals_;
};

}  // namespace

void share_literals(const Functions& functions) {
  std::optional<Sharer> sharer;
  for (llvm::MachineFunction* function : functions) {
    if (!is_packed(&function->getFunction())) continue;
    if (!sharer) sharer.emplace(*function);
    sharer->read(*function);
  }
  if (sharer) sharer->share();
}

}  // namespace optswarm::machine
