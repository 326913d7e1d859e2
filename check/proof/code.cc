#include "check/proof/code.h"

#include <fmt/format.h>
#include <llvm/CodeGen/MachineConstantPool.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineJumpTableInfo.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/Function.h>
#include <llvm/Target/TargetMachine.h>

#include <algorithm>

namespace optswarm::proof {
namespace {

using Kind = Operand::Kind;

auto spelled(const Instruction& instruction) {
  return llvm::make_filter_range(instruction.operands, [](const Operand& operand) {
    return !operand.is_implicit && operand.kind != Kind::kMask;
  });
}

llvm::StringRef opcode_of(const llvm::MachineInstr& instruction) {
  return instruction.getMF()->getSubtarget().getInstrInfo()->getName(instruction.getOpcode());
}

std::string text_of(const Operand& operand, const Target& target) {
  switch (operand.kind) {
    case Kind::kRegister:
      return fmt::format(
          "{}{}{}", operand.is_implicit ? "implicit " : "", operand.is_def ? "=" : "",
          operand.is_virtual() ? fmt::format("%{}", llvm::Register(operand.reg()).id() << 1 >> 1)
          : operand.reg() != 0 ? target.name_of(operand.reg()).lower()
                               : "none");
    case Kind::kNumber:
      return std::to_string(operand.number);
    case Kind::kSymbol:
      return operand.symbol().str() +
             (operand.number != 0 ? fmt::format("{:+}", operand.number) : "");
    case Kind::kLabel:
      return fmt::format("label {}", operand.identity);
    case Kind::kBlock:
      return fmt::format("block {}", operand.number);
    case Kind::kMask:
      return "mask";
    case Kind::kLiteral:
      return fmt::format("literal {}", operand.identity);
    case Kind::kLocal:
      break;
  }
  return fmt::format("#{:04x}", static_cast<uint16_t>(operand.number));
}

}  // namespace

const Operand* Instruction::named() const {
  const auto found = std::ranges::find_if(operands, [](const Operand& operand) {
    return operand.kind == Kind::kSymbol || operand.kind == Kind::kLabel;
  });
  return found != operands.end() ? &*found : nullptr;
}

bool Instruction::goes_to(llvm::StringRef start) const {
  return is_call() && named() != nullptr && named()->symbol().starts_with(start);
}

bool Instruction::is_spelled_as(const Instruction& other) const {
  return description == other.description && llvm::equal(spelled(*this), spelled(other));
}

std::vector<size_t> Code::places() const {
  std::vector<size_t> places;
  for (size_t place = 0; place < blocks.size(); ++place) {
    places.resize(std::max<size_t>(places.size(), blocks[place].number + 1));
    places[blocks[place].number] = place;
  }
  return places;
}

std::string Code::text_of(const Instruction& instruction) const {
  std::string text = instruction.name.str();
  const char* separator = " ";
  for (const Operand& operand : instruction.operands)
    text += std::exchange(separator, ", ") + proof::text_of(operand, *target);
  return text;
}

std::string Code::listing() const {
  std::string text = name.str() + ":\n";
  for (const Block& block : blocks) {
    text += fmt::format("block {}:\n", block.number);
    for (const Instruction& instruction : block.instructions) {
      if (instruction.label != nullptr) text += fmt::format("label {}:\n", instruction.label);
      text += "  " + text_of(instruction) + "\n";
    }
  }
  return text;
}

llvm::StringRef CodeReader::name_of(const llvm::GlobalValue& global) {
  if (global.hasName()) return names_.save(global.getName());
  return names_.save(fmt::format("unnamed {}", static_cast<const void*>(&global)));
}

Operand CodeReader::read(const llvm::MachineOperand& operand,
                         const llvm::MachineFunction& function) {
  if (operand.isReg()) {
    return {.kind = Kind::kRegister,
            .is_def = operand.isDef(),
            .is_implicit = operand.isImplicit(),
            .is_undef = operand.isUndef(),
            .is_early = operand.isEarlyClobber(),
            .flags = operand.getSubReg(),
            .number = operand.getReg().id()};
  }
  Operand copy{.flags = operand.getTargetFlags()};
  if (operand.isImm()) {
    copy.kind = Kind::kNumber;
    copy.number = operand.getImm();
  } else if (operand.isGlobal() || operand.isSymbol()) {
    copy.kind = Kind::kSymbol;
    copy.number = operand.getOffset();
    copy.identity = operand.isGlobal() ? name_of(*operand.getGlobal()).data()
                                       : names_.save(operand.getSymbolName()).data();
    if (operand.isGlobal()) copy.function = llvm::dyn_cast<llvm::Function>(operand.getGlobal());
  } else if (operand.isMCSymbol()) {
    copy.kind = Kind::kLabel;
    copy.number = operand.getOffset();
    copy.identity = operand.getMCSymbol();
  } else if (operand.isMBB()) {
    copy.kind = Kind::kBlock;
    copy.number = operand.getMBB()->getNumber();
  } else if (operand.isRegMask()) {
    copy.kind = Kind::kMask;
    copy.identity = &target_->preserved(operand.getRegMask());
  } else {
    copy.number = static_cast<int64_t>(hash_value(operand));
    if (operand.isJTI()) {
      for (const auto* block :
           function.getJumpTableInfo()->getJumpTables()[operand.getIndex()].MBBs)
        copy.number = static_cast<int64_t>(llvm::hash_combine(copy.number, block->getNumber()));
    }
    // Once constants lie among the code, an index names a copy of one.
    const auto& constants = function.getConstantPool()->getConstants();
    if (!operand.isCPI() || std::cmp_greater_equal(operand.getIndex(), constants.size()) ||
        constants[operand.getIndex()].isMachineConstantPoolEntry())
      return copy;
    const llvm::Constant* value = constants[operand.getIndex()].Val.ConstVal;
    if (function.getRegInfo().isSSA()) copy.function = llvm::dyn_cast<llvm::Function>(value);
    if (!has_placed_literals_ && opcode_of(*operand.getParent()) == target_->rules.literal_load) {
      copy.kind = Kind::kLiteral;
      copy.number = operand.getOffset();
      copy.identity = value;
    }
  }
  return copy;
}

Instruction CodeReader::read(const llvm::MachineInstr& instruction) {
  const llvm::MachineFunction& function = *instruction.getMF();
  const llvm::TargetInstrInfo& info = *function.getSubtarget().getInstrInfo();
  const llvm::MCInstrDesc& description = instruction.getDesc();
  Instruction copy{
      .description = &description,
      .name = opcode_of(instruction),
      .label = instruction.getPreInstrSymbol(),
      .end_label = instruction.getPostInstrSymbol(),
      .origin = &instruction,
      .in_prologue = instruction.getFlag(llvm::MachineInstr::FrameSetup),
      .in_epilogue = instruction.getFlag(llvm::MachineInstr::FrameDestroy),
      .is_predicated = info.isPredicated(instruction),
      .is_opaque = instruction.hasUnmodeledSideEffects() || instruction.isBundled(),
      .is_ordered = instruction.hasOrderedMemoryRef() || instruction.mayRaiseFPException()};
  copy.operands.reserve(instruction.getNumOperands());
  for (const llvm::MachineOperand& operand : instruction.operands()) {
    const size_t place = copy.operands.size();
    copy.operands.push_back(read(operand, function));
    copy.operands.back().is_predicate =
        place < description.getNumOperands() && description.operands()[place].isPredicate();
  }
  return copy;
}

Code CodeReader::read(const llvm::MachineFunction& function) {
  if (!target_) {
    target_ = std::make_unique<Target>(*Target::rules_for(function.getTarget().getTargetTriple()),
                                       *function.getSubtarget().getRegisterInfo());
    reserved_units_ = target_->no_units();
  }
  const llvm::MachineRegisterInfo& registers = function.getRegInfo();
  if (registers.reservedRegsFrozen() && registers.getReservedRegs() != reserved_registers_) {
    reserved_registers_ = registers.getReservedRegs();
    for (unsigned unit = 0; unit < reserved_units_.size(); ++unit) {
      // AArch64 reserves the upper parts of vectors, since no operand may name one by itself.
      const unsigned owner = target_->owner(unit);
      reserved_units_[unit] =
          reserved_registers_[owner] && !target_->name_of(owner).ends_with("_HI");
    }
  }
  Code code{.target = target_.get(),
            .source = &function.getFunction(),
            .name = name_of(function.getFunction()),
            .reserved = reserved_units_,
            .preserved = target_->no_units()};
  for (const llvm::MCPhysReg* saved = registers.getCalleeSavedRegs(); *saved != 0; ++saved)
    target_->add(code.preserved, *saved);
  if (const llvm::MachineFrameInfo& frame = function.getFrameInfo();
      frame.isCalleeSavedInfoValid()) {
    code.unsaved = code.preserved;
    for (const auto& saved : frame.getCalleeSavedInfo())
      target_->remove(code.unsaved, llvm::MCRegister(saved.getReg()).id());
  }
  for (const auto& [argument, value] : registers.liveins()) code.arguments.push_back(argument.id());

  const llvm::StringRef literal = target_->rules.literal;
  has_placed_literals_ = !literal.empty() && llvm::any_of(function, [&](const auto& block) {
    return llvm::any_of(block, [&](const auto& one) { return opcode_of(one) == literal; });
  });
  RowReader rows(target_->rules);
  code.rows.push_back(rows.row());
  code.blocks.reserve(function.size());
  for (const llvm::MachineBasicBlock& block : function) {
    Block& copy = code.blocks.emplace_back(Block{.number = block.getNumber(),
                                                 .is_landing_pad = block.isEHPad(),
                                                 .first_row = uint32_t(code.rows.size() - 1)});
    for (const llvm::MachineBasicBlock* next : block.successors())
      copy.successors.push_back(next->getNumber());
    std::ranges::sort(copy.successors);
    for (const auto& live : block.liveins_dbg())
      copy.live_in.push_back(llvm::MCRegister(live.PhysReg).id());
    copy.instructions.reserve(block.size());
    for (const llvm::MachineInstr& instruction : block.instrs()) {
      // Without an unwind table, only a debugger reads the directives, and its rules are written
      // anew from the linked file.
      if (instruction.isDebugInstr() || (instruction.isCFIInstruction() && !target_->calls_push() &&
                                         !function.getFunction().needsUnwindTableEntry()))
        continue;
      Instruction& made = copy.instructions.emplace_back(read(instruction));
      made.row = code.rows.size() - 1;
      if (!instruction.isCFIInstruction()) continue;
      made.operands[0].number = static_cast<int64_t>(
          rows.follow(function.getFrameInstructions()[instruction.getOperand(0).getCFIIndex()]));
      code.rows.push_back(rows.row());
    }
    copy.last_row = code.rows.size() - 1;
  }
  return code;
}

}  // namespace optswarm::proof
