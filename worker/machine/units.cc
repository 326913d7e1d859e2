#include "worker/machine/units.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/TargetLowering.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>

#include "worker/machine/atomic_loops.h"

namespace optswarm::machine {
namespace {

using Role = Unit::Role;
using Place = llvm::MachineBasicBlock::iterator;

/// What an unwind table spends on a push and its pop.
constexpr int kAdjustmentBytes = 6;

/// Adds what the assembler reads of an instruction. Returns false if that differs from place to
/// place.
bool spell(const llvm::MachineInstr& instruction, std::string& key) {
  const auto add = [&](auto value) {
    key.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  add(instruction.getOpcode());
  for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
    if (operand.isRegMask()) continue;
    add(operand.getType());
    if (operand.isReg()) {
      add(operand.getReg().id());
    } else if (operand.isImm()) {
      add(operand.getImm());
    } else if (operand.isGlobal() && !operand.getGlobal()->isThreadLocal()) {
      add(reinterpret_cast<uintptr_t>(operand.getGlobal()));
      add(operand.getOffset());
    } else if (operand.isSymbol()) {
      key.append(operand.getSymbolName()).push_back('\0');
      add(operand.getOffset());
    } else if (operand.isMCSymbol() && instruction.isCall()) {
      add(reinterpret_cast<uintptr_t>(operand.getMCSymbol()));
    } else {
      return false;
    }
    add(operand.getTargetFlags());
  }
  return instruction.getPreInstrSymbol() == nullptr &&
         instruction.getPostInstrSymbol() == nullptr && instruction.getPCSections() == nullptr;
}

/// Whether an x86 function may keep data below its stack pointer, where a call would write.
bool uses_red_zone(llvm::MachineFunction& function) {
  if (function.getSubtarget().getInstrInfo()->isFunctionSafeToOutlineFrom(function, true))
    return false;
  const llvm::MachineFrameInfo& frame = function.getFrameInfo();
  return llvm::any_of(llvm::seq(0, frame.getObjectIndexEnd()),
                      [&](int object) { return !frame.isDeadObjectIndex(object); });
}

/// Reads one function.
class Reader {
 public:
  Reader(llvm::MachineFunction& function, const Ruler& ruler, llvm::StringMap<uint32_t>& tokens)
      : ruler_(ruler),
        tokens_(tokens),
        liveness_(function),
        atomic_(blocks_of_atomic_loops(function)),
        is_x86_(isa_of(function) == Isa::kX86),
        is_thumb_(isa_of(function) == Isa::kThumb2),
        unwinds_(function.getFunction().hasUWTable()),
        closed_(!can_outline(function)),
        stack_pointer_(register_named(function, is_x86_     ? "RSP"
                                                : is_thumb_ ? "SP"
                                                            : "X2")),
        counter_(register_named(function, "PC")),
        condition_(register_named(function, "ITSTATE")) {}

  /// Moves `place` to the unit's last instruction.
  Unit read(Place& place) {
    Unit unit{.first = &*place,
              .last = &*place,
              .bytes = static_cast<uint8_t>(ruler_.bytes(*place)),
              .live = liveness_.before(*place)};
    unit.stub_bytes = unit.bytes;
    std::string key;
    if (closed_ || atomic_.contains(place->getParent()) || !spell(*place, key)) return unit;
    unit.role = is_x86_ && read_constant(place, unit, key) ? Role::kPlain : role_of(unit);
    if (unit.role == Role::kBarrier) return unit;
    if (unit.role == Role::kPlain) unit.touched = liveness_.touched(*unit.first);
    unit.moves_stack = !is_x86_ && unit.first->definesRegister(stack_pointer_, nullptr);
    unit.token = tokens_.try_emplace(key, tokens_.size() + 1).first->second;
    return unit;
  }

 private:
  /// A push of a constant and a pop, perhaps with directives for the unwinder. A stub has a move.
  bool read_constant(Place& place, Unit& unit, std::string& key) const {
    if (name_of(*place) != "PUSH64i32" || !place->getOperand(0).isImm()) return false;
    const Place end = place->getParent()->end();
    const auto adjusts = [&](Place at, int by) {
      const llvm::MCCFIInstruction* directive = at != end ? directive_of(*at) : nullptr;
      return directive != nullptr &&
             directive->getOperation() == llvm::MCCFIInstruction::OpAdjustCfaOffset &&
             directive->getOffset() == by;
    };
    const bool directed = adjusts(std::next(place), 8);
    const Place pop = std::next(place, directed ? 2 : 1);
    if (pop == end || name_of(*pop) != "POP64r" || (directed && !adjusts(std::next(pop), -8)))
      return false;
    spell(*pop, key);
    unit.bytes += ruler_.bytes(*pop) + (directed ? kAdjustmentBytes : 0);
    unit.stub_bytes = place->getOperand(0).getImm() < 0 ? 7 : 5;
    place = directed ? std::next(pop) : pop;
    unit.last = &*place;
    return true;
  }

  /// For Thumb. A later pass rewrites a comparison with zero, and the code before a jump table.
  [[nodiscard]] bool is_tied_to_place(const llvm::MachineInstr& instruction) const {
    const llvm::Function* callee = callee_of(instruction);
    return instruction.getMF()->getSubtarget().getInstrInfo()->isPredicated(instruction) ||
           instruction.readsRegister(counter_, nullptr) ||
           instruction.readsRegister(condition_, nullptr) ||
           instruction.definesRegister(condition_, nullptr) ||
           instruction.getFlag(llvm::MachineInstr::FrameSetup) ||
           (name_of(instruction) == "tCMPi8" && instruction.getOperand(1).getImm() == 0) ||
           (callee != nullptr && callee->hasExternalWeakLinkage()) ||
           llvm::any_of(instruction.getParent()->terminators(), [](const llvm::MachineInstr& one) {
             return one.isIndirectBranch() && !one.isReturn();
           });
  }

  [[nodiscard]] Role role_of(const Unit& unit) const {
    const llvm::MachineInstr& instruction = *unit.first;
    const llvm::TargetRegisterInfo* info = instruction.getMF()->getSubtarget().getRegisterInfo();
    if (unit.bytes == 0 || instruction.isBundled() || instruction.isNotDuplicable())
      return Role::kBarrier;
    if (is_thumb_ && is_tied_to_place(instruction)) return Role::kBarrier;
    // A stub that leaves the function would need the function's rules for unwinding.
    if (instruction.isReturn()) return is_x86_ || unwinds_ ? Role::kBarrier : Role::kExit;
    if (instruction.isCall()) {
      const bool on_stack = llvm::any_of(instruction.explicit_operands(), [&](const auto& one) {
        return one.isReg() && one.getReg() == stack_pointer_;
      });
      // A tail call may overwrite t1 or r12 if its callee is very far.
      const bool needs_temporary = !is_x86_ && (unit.live & kTemporary) != 0;
      return as_tail_call(instruction) == nullptr || on_stack || needs_temporary ? Role::kBarrier
                                                                                 : Role::kCall;
    }
    if (instruction.isTerminator() || instruction.isPseudo() || name_of(instruction) == "AUIPC" ||
        instruction.hasUnmodeledSideEffects())
      return Role::kBarrier;
    const bool shapes_frame = instruction.getFlag(llvm::MachineInstr::FrameSetup) ||
                              instruction.getFlag(llvm::MachineInstr::FrameDestroy) ||
                              instruction.modifiesRegister(stack_pointer_, info);
    if (is_x86_ ? shapes_frame || instruction.readsRegister(stack_pointer_, info)
                : shapes_frame && unwinds_)
      return Role::kBarrier;
    return Role::kPlain;
  }

  const Ruler& ruler_;
  llvm::StringMap<uint32_t>& tokens_;
  Liveness liveness_;
  Blocks atomic_;
  bool is_x86_;
  bool is_thumb_;
  bool unwinds_;
  bool closed_;
  llvm::MCRegister stack_pointer_;
  /// Thumb's.
  llvm::MCRegister counter_;
  llvm::MCRegister condition_;
};

}  // namespace

bool can_outline(llvm::MachineFunction& function) {
  const auto has = [&](const char* feature) {
    return has_feature(function.getSubtarget(), feature);
  };
  // A stub cannot tell which registers its callers still need.
  if (function.getName().starts_with(kStubName)) return false;
  if (isa_of(function) == Isa::kX86) return !uses_red_zone(function);
  // Thumb's loop and vector instructions come in blocks, and Zicfilp's tail calls overwrite t2.
  if (isa_of(function) == Isa::kThumb2) return !has("lob") && !has("mve");
  return has("relax") &&
         llvm::none_of(
             std::array{"experimental-zicfilp", "experimental-zicfiss", "zicfilp", "zicfiss"}, has);
}

const llvm::MCInstrDesc* as_tail_call(const llvm::MachineInstr& call) {
  return opcode_named(*call.getMF(), llvm::StringSwitch<llvm::StringRef>(name_of(call))
                                         .Case("CALL64pcrel32", "TAILJMPd64")
                                         .Case("CALL64m", "TAILJMPm64")
                                         .Case("CALL64r", "TAILJMPr64")
                                         .Case("tBL", "tTAILJMPdND")
                                         .Case("tBLXr", "tTAILJMPr")
                                         .Case("PseudoCALL", "PseudoTAIL")
                                         .Case("PseudoCALLIndirect", "PseudoTAILIndirect")
                                         .Default(""));
}

Text text_of(const Functions& functions) {
  Text text;
  llvm::StringMap<uint32_t> tokens;
  llvm::DenseMap<const llvm::Function*, int> starts;
  const Ruler ruler(*functions.front());
  int offset = 0;
  for (llvm::MachineFunction* function : functions) {
    starts[&function->getFunction()] = offset;
    Reader reader(*function, ruler, tokens);
    for (llvm::MachineBasicBlock& block : *function) {
      for (Place place = block.begin(); place != block.end(); ++place) {
        if (place->isDebugInstr() || place->isKill() || place->isImplicitDef()) continue;
        Unit& unit = text.units.emplace_back(reader.read(place));
        unit.offset = offset;
        offset += ruler.shrinks(*unit.first) ? 3 : unit.bytes;
      }
      text.units.emplace_back();
    }
    text.ends.push_back(offset);
  }
  for (Unit& unit : text.units) {
    if (unit.token == 0 || !ruler.shrinks(*unit.first)) continue;
    const auto callee = starts.find(callee_of(*unit.first));
    if (callee != starts.end() && std::abs(callee->second - unit.offset) < kNear) unit.bytes = 2;
  }
  return text;
}

}  // namespace optswarm::machine
