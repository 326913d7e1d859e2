#include "machine/units.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>

#include "machine/atomic_loops.h"
#include "machine/debug_info.h"

namespace optswarm::machine {
namespace {

using Role = Unit::Role;
using Place = llvm::MachineBasicBlock::iterator;

constexpr int kLiteral = 4;

/// The word that it loads from among the code, if a stub can have a copy of that; or null.
const llvm::Constant* literal_of(const llvm::MachineInstr& instruction) {
  const llvm::MachineFunction& function = *instruction.getMF();
  if (!architecture_of(function).loads_literal(instruction)) return nullptr;
  const auto* operand =
      llvm::find_if(instruction.operands(), std::mem_fn(&llvm::MachineOperand::isCPI));
  const llvm::Constant* value =
      operand != instruction.operands_end() ? constant_of(*operand) : nullptr;
  return value != nullptr && function.getDataLayout().getTypeAllocSize(value->getType()) == kLiteral
             ? value
             : nullptr;
}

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
    } else if (operand.isCPI() && literal_of(instruction) != nullptr) {
      add(reinterpret_cast<uintptr_t>(literal_of(instruction)));
      add(operand.getOffset());
    } else {
      return false;
    }
    add(operand.getTargetFlags());
  }
  return instruction.getPreInstrSymbol() == nullptr &&
         instruction.getPostInstrSymbol() == nullptr && instruction.getPCSections() == nullptr;
}

/// An unwinder looks for a stub's return address in the usual register. It looks there for the
/// function's own too, unless the prologue saves it, and even on a path that never returns.
Scratch needed_by_unwinder(const llvm::MachineFunction& function) {
  for (const ScratchRegister& scratch : architecture_of(function).scratch_registers()) {
    if (scratch.role == kLink &&
        llvm::none_of(function.getFrameInfo().getCalleeSavedInfo(), [&](const auto& saved) {
          return saved.getReg() == register_named(function, scratch.name);
        }))
      return kOtherLink | kLink;
  }
  return kOtherLink;
}

/// Reads one function.
class Reader {
 public:
  Reader(llvm::MachineFunction& function, const Sizes& sizes, llvm::StringMap<uint32_t>& tokens)
      : architecture_(architecture_of(function)),
        sizes_(sizes),
        tokens_(tokens),
        liveness_(function),
        atomic_(blocks_of_atomic_loops(function)),
        unwinds_(architecture_.unwinds_anywhere(function.getFunction())),
        for_unwinder_(function.getFunction().hasUWTable() ? needed_by_unwinder(function) : 0),
        closed_(!can_outline(function)),
        stack_pointer_(register_named(function, architecture_.stack_pointer())) {
    for (const llvm::MachineBasicBlock& block : function) {
      for (const llvm::MachineInstr& instruction : block) {
        if (const llvm::Constant* literal = literal_of(instruction)) ++loads_[literal];
      }
    }
  }

  /// Moves `place` to the unit's last instruction.
  Unit read(Place& place) {
    Unit unit{.first = &*place,
              .last = &*place,
              .bytes = static_cast<uint8_t>(sizes_.bytes(*place)),
              .live = liveness_.before(*place)};
    unit.stub_bytes = unit.bytes;
    unit.live |= for_unwinder_;
    std::string key;
    if (closed_ || atomic_.contains(place->getParent()) || !spell(*place, key)) return unit;
    unit.role = read_idiom(place, unit, key) ? Role::kPlain : role_of(unit);
    if (unit.role == Role::kBarrier) return unit;
    if (const llvm::Constant* literal = literal_of(*unit.first)) {
      // The word goes with its last load. In a stub it needs padding half of the time.
      unit.bytes += loads_.lookup(literal) == 1 ? kLiteral : 0;
      unit.stub_bytes += kLiteral + 1;
    }
    if (unit.role == Role::kPlain) unit.touched = liveness_.touched(*unit.first);
    unit.moves_stack =
        !architecture_.calls_push() && unit.first->definesRegister(stack_pointer_, nullptr);
    unit.token = tokens_.try_emplace(key, tokens_.size() + 1).first->second;
    return unit;
  }

 private:
  bool read_idiom(Place& place, Unit& unit, std::string& key) const {
    const std::optional<Idiom> idiom = architecture_.idiom_at(*place, sizes_);
    if (!idiom) return false;
    spell(*idiom->result, key);
    unit.bytes = idiom->bytes;
    unit.stub_bytes = idiom->stub_bytes;
    place = unit.last = idiom->last;
    return true;
  }

  [[nodiscard]] Role role_of(const Unit& unit) const {
    const llvm::MachineInstr& instruction = *unit.first;
    const llvm::TargetRegisterInfo* info = instruction.getMF()->getSubtarget().getRegisterInfo();
    if (unit.bytes == 0 || instruction.isBundled() || instruction.isNotDuplicable())
      return Role::kBarrier;
    if (architecture_.is_tied_to_place(instruction)) return Role::kBarrier;
    // A stub that leaves the function would need the function's rules for unwinding.
    if (is_exit(instruction))
      return architecture_.calls_push() || unwinds_ ? Role::kBarrier : Role::kExit;
    if (instruction.isCall()) {
      const bool on_stack = llvm::any_of(instruction.explicit_operands(), [&](const auto& one) {
        return one.isReg() && one.getReg() == stack_pointer_;
      });
      // Where calls go through a register, so may a tail call whose callee is very far.
      const bool needs_temporary = !architecture_.calls_push() && (unit.live & kVeneers) != 0;
      return as_tail_call(instruction) == nullptr || on_stack || needs_temporary ? Role::kBarrier
                                                                                 : Role::kCall;
    }
    if (instruction.isTerminator() || instruction.isPseudo() ||
        instruction.hasUnmodeledSideEffects())
      return Role::kBarrier;
    const bool shapes_frame = instruction.getFlag(llvm::MachineInstr::FrameSetup) ||
                              instruction.getFlag(llvm::MachineInstr::FrameDestroy) ||
                              instruction.modifiesRegister(stack_pointer_, info);
    // Under a pushed return address, the stack pointer is another.
    if (architecture_.calls_push() ? shapes_frame || instruction.readsRegister(stack_pointer_, info)
                                   : shapes_frame && unwinds_)
      return Role::kBarrier;
    return Role::kPlain;
  }

  const Architecture& architecture_;
  const Sizes& sizes_;
  llvm::StringMap<uint32_t>& tokens_;
  Liveness liveness_;
  Blocks atomic_;
  bool unwinds_;
  Scratch for_unwinder_;
  bool closed_;
  llvm::MCRegister stack_pointer_;
  /// How often the function loads each literal.
  llvm::DenseMap<const llvm::Constant*, int> loads_;
};

}  // namespace

bool can_outline(llvm::MachineFunction& function) {
  // A stub cannot tell which registers its callers still need.
  return !function.getName().starts_with(kStubName) &&
         architecture_of(function).can_outline(function);
}

const llvm::MCInstrDesc* as_tail_call(const llvm::MachineInstr& call) {
  return opcode_named(*call.getMF(), architecture_of(*call.getMF()).tail_call_for(call));
}

Text text_of(const Functions& functions) {
  Text text;
  llvm::StringMap<uint32_t> tokens;
  llvm::DenseMap<const llvm::Function*, int> starts;
  const Sizes sizes(*functions.front());
  int offset = 0;
  for (llvm::MachineFunction* function : functions) {
    starts[&function->getFunction()] = offset;
    Reader reader(*function, sizes, tokens);
    for (llvm::MachineBasicBlock& block : *function) {
      for (Place place = block.begin(); place != block.end(); ++place) {
        if (place->isDebugInstr() || is_only_for_debugger(*place) || place->isKill() ||
            place->isImplicitDef())
          continue;
        Unit& unit = text.units.emplace_back(reader.read(place));
        unit.offset = offset;
        offset += sizes.shrinks(*unit.first) ? 3 : unit.bytes;
      }
      text.units.emplace_back();
    }
    text.ends.push_back(offset);
  }
  for (Unit& unit : text.units) {
    if (unit.token == 0 || !sizes.shrinks(*unit.first)) continue;
    const auto callee = starts.find(callee_of(*unit.first));
    if (callee != starts.end() && std::abs(callee->second - unit.offset) < kNear) unit.bytes = 2;
  }
  return text;
}

}  // namespace optswarm::machine
