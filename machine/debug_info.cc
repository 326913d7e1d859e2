#include "machine/debug_info.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfoMetadata.h>

#include "machine/line_labels.h"

namespace optswarm::machine {
namespace {

using Place = llvm::MachineBasicBlock::iterator;
using llvm::MachineInstr;

bool has_line(const llvm::DebugLoc& line) { return line && line.getLine() != 0; }

llvm::DebugVariable variable_of(const MachineInstr& value) {
  return {value.getDebugVariable(), value.getDebugExpression(), value.getDebugLoc().getInlinedAt()};
}

/// Whether one of the instructions writes a register that the variable's location names.
bool overwrite(Place first, Place end, const MachineInstr& value) {
  if (value.isDebugEntryValue()) return false;
  const llvm::TargetRegisterInfo* info = value.getMF()->getSubtarget().getRegisterInfo();
  return llvm::any_of(value.debug_operands(), [&](const llvm::MachineOperand& operand) {
    return operand.isReg() && operand.getReg() &&
           std::any_of(first, end, [&](const MachineInstr& one) {
             // A call only seems to change the stack pointer.
             return !one.isDebugInstr() && !one.isCall() &&
                    one.modifiesRegister(operand.getReg(), info);
           });
  });
}

bool is_lost_in(const MachineInstr& call, const MachineInstr& value) {
  if (!call.isCall() || value.isDebugEntryValue()) return false;
  const llvm::MachineFunction& function = *call.getMF();
  const llvm::MCRegister top = register_named(function, architecture_of(function).stack_pointer());
  return llvm::any_of(value.debug_operands(), [&](const llvm::MachineOperand& operand) {
    return operand.isReg() && operand.getReg() && operand.getReg().asMCReg() != top &&
           call.modifiesRegister(operand.getReg(), function.getSubtarget().getRegisterInfo());
  });
}

/// Adds a copy of `value`, or else says that its variable is nowhere.
void restate(const MachineInstr& value, bool holds, llvm::MachineBasicBlock& block, Place before) {
  llvm::MachineFunction& function = *block.getParent();
  if (holds) {
    block.insert(before, function.CloneMachineInstr(&value));
    return;
  }
  const llvm::DIExpression* nothing =
      llvm::DIExpression::get(function.getFunction().getContext(), {});
  if (const auto part = value.getDebugExpression()->getFragmentInfo())
    nothing = *llvm::DIExpression::createFragmentExpression(nothing, part->OffsetInBits,
                                                            part->SizeInBits);
  BuildMI(block, before, value.getDebugLoc(),
          function.getSubtarget().getInstrInfo()->get(llvm::TargetOpcode::DBG_VALUE),
          /*IsIndirect=*/false, llvm::Register(), value.getDebugVariable(), nothing);
}

using Variables = llvm::MapVector<llvm::DebugVariable, const MachineInstr*>;

/// What was last said of each. LLVM has given each block the locations of all at its start.
Variables variables_before(Place place) {
  Variables variables;
  for (const MachineInstr& one : llvm::make_range(place->getParent()->begin(), place)) {
    if (one.isDebugValue()) variables[variable_of(one)] = &one;
  }
  return variables;
}

/// A debugger shows a frame for a function that has left by a jump. Shared code that restores the
/// registers would give it its caller's.
void end_variables(Place before) {
  for (const auto& [variable, value] : variables_before(before)) {
    const auto is_register = [](const llvm::MachineOperand& one) {
      return one.isReg() && one.getReg();
    };
    if (!value->isDebugEntryValue() && llvm::any_of(value->debug_operands(), is_register))
      restate(*value, false, *before->getParent(), before);
  }
}

void hand_over_variables(Place first, StubKind kind, MachineInstr& way_in) {
  llvm::MachineBasicBlock& block = *way_in.getParent();
  const Place end = way_in;
  const Place after = std::next(end);
  const MachineInstr& last = *std::prev(end);
  std::vector<std::pair<const MachineInstr*, bool>> meanwhile;
  // A stub's rules in .debug_frame say which registers it has overwritten. Those of an unwind table
  // do not, nor do those of the function that a thunk ends in.
  const bool has_table = block.getParent()->getFunction().needsUnwindTableEntry();
  for (const auto& [variable, value] : variables_before(first)) {
    if (!overwrite(first, end, *value)) continue;
    if (has_table || (kind == StubKind::kThunk && !is_lost_in(last, *value))) {
      meanwhile.emplace_back(value, false);
    } else {
      restate(*value, false, block, after);
    }
  }
  for (Place at = first; at != end; ++at) {
    if (!at->isDebugValue()) continue;
    // A thunk's caller stands at the line of the call.
    if (kind == StubKind::kThunk)
      meanwhile.emplace_back(&*at, !overwrite(first, end, *at) && !at->isIndirectDebugValue());
    restate(*at, !overwrite(at, end, *at) && !is_lost_in(last, *at), block, after);
  }
  for (const auto& [value, holds] : meanwhile) restate(*value, holds, block, first);
}

struct Line {
  LineLabel label;
  llvm::DIFile* file;
  unsigned number;

  [[nodiscard]] bool is_same(const Line& other) const {
    return file == other.file && number == other.number && label.function == other.label.function;
  }
};

Line line_at(const llvm::DebugLoc& place, int ordinal) {
  const llvm::DISubprogram& source = *place->getScope()->getSubprogram();
  const llvm::StringRef name =
      source.getLinkageName().empty() ? source.getName() : source.getLinkageName();
  return {{ordinal, name.str()}, place->getFile(), place.getLine()};
}

/// Erases the labels of an earlier way in, and returns their lines.
std::vector<Line> take_labels(MachineInstr& way_in) {
  std::vector<Line> lines;
  while (way_in.getPrevNode() != nullptr && way_in.getPrevNode()->isDebugLabel()) {
    const llvm::DILabel& label = *way_in.getPrevNode()->getDebugLabel();
    const std::optional<LineLabel> read = LineLabel::parse(label.getName());
    if (!read) break;
    lines.insert(lines.begin(), {*read, label.getFile(), label.getLine()});
    way_in.getPrevNode()->eraseFromParent();
  }
  return lines;
}

void add_label(const Line& line, MachineInstr& way_in) {
  llvm::MachineFunction& function = *way_in.getMF();
  llvm::DISubprogram* scope = function.getFunction().getSubprogram();
  llvm::LLVMContext& context = scope->getContext();
#if LLVM_VERSION_MAJOR >= 21
  const llvm::DILabel* label =
      llvm::DILabel::getDistinct(context, scope, line.label.name(), line.file, line.number,
                                 /*Column=*/0, /*IsArtificial=*/true, std::nullopt);
#else
  const llvm::DILabel* label =
      llvm::DILabel::getDistinct(context, scope, line.label.name(), line.file, line.number);
#endif
  BuildMI(*way_in.getParent(), Place(way_in), llvm::DILocation::get(context, 0, 0, scope),
          function.getSubtarget().getInstrInfo()->get(llvm::TargetOpcode::DBG_LABEL))
      .addMetadata(label);
}

std::vector<Line> take_lines(std::span<const Unit> place) {
  std::vector<Line> lines;
  for (const auto [ordinal, unit] : llvm::enumerate(place)) {
    std::vector<Line> own = take_labels(*unit.first);
    if (has_line(unit.first->getDebugLoc()) && (own.empty() || own[0].label.ordinal > 0))
      own.insert(own.begin(), line_at(unit.first->getDebugLoc(), 0));
    for (Line& line : own) {
      line.label.ordinal += static_cast<int>(ordinal);
      if (lines.empty() || !line.is_same(lines.back())) lines.push_back(std::move(line));
    }
  }
  return lines;
}

void hand_over_directives(Place first, StubKind kind, MachineInstr& way_in) {
  llvm::MachineBasicBlock& block = *way_in.getParent();
  const Place after = std::next(Place(way_in));
  for (MachineInstr& one : llvm::make_early_inc_range(llvm::make_range(first, Place(way_in)))) {
    if (!is_only_for_debugger(one)) continue;
    if (kind != StubKind::kJump) {
      block.splice(after, &block, one);
    } else if (directive_of(one)->getOperation() == llvm::MCCFIInstruction::OpRememberState) {
      block.splice(first, &block, one);
    }
  }
}

}  // namespace

bool is_only_for_debugger(const MachineInstr& instruction) {
  return instruction.isCFIInstruction() &&
         !instruction.getMF()->getFunction().needsUnwindTableEntry() &&
         !architecture_of(*instruction.getMF()).calls_push();
}

void describe_stub(llvm::MachineFunction& stub, const llvm::MachineFunction& user,
                   const llvm::DebugLoc& line) {
  llvm::Function& function = stub.getFunction();
  const llvm::DISubprogram* source = user.getFunction().getSubprogram();
  if (source == nullptr || function.getSubprogram() != nullptr) return;
  llvm::DIFile* file = has_line(line) ? line->getFile() : source->getFile();
  const unsigned number = has_line(line) ? line.getLine() : source->getLine();
  llvm::DIBuilder builder(*function.getParent(), /*AllowUnresolved=*/true, source->getUnit());
  function.setSubprogram(builder.createFunction(
      source->getUnit(), function.getName(), /*LinkageName=*/"", file, number,
      builder.createSubroutineType(builder.getOrCreateTypeArray({})), number,
      llvm::DINode::FlagArtificial,
      llvm::DISubprogram::toSPFlags(/*IsLocalToUnit=*/true, /*IsDefinition=*/true,
                                    /*IsOptimized=*/true)));
  builder.finalizeSubprogram(function.getSubprogram());
}

llvm::DebugLoc line_in_stub(const llvm::MachineFunction& stub, const llvm::DebugLoc& line) {
  llvm::DISubprogram* own = stub.getFunction().getSubprogram();
  if (own == nullptr || !has_line(line)) return {};
  llvm::DILocalScope* scope = own;
  if (line->getFile() != own->getFile())
    scope = llvm::DILexicalBlockFile::get(own->getContext(), own, line->getFile(), 0);
  return llvm::DILocation::get(own->getContext(), line.getLine(), line.getCol(), scope);
}

llvm::DebugLoc line_of_way_in(std::span<const Unit> place, StubKind kind) {
  // A backtrace through a thunk shows the line of its call.
  if (kind == StubKind::kThunk) return place.back().last->getDebugLoc();
  const auto lined =
      llvm::find_if(place, [](const Unit& unit) { return has_line(unit.first->getDebugLoc()); });
  return (lined != place.end() ? *lined : place.front()).first->getDebugLoc();
}

void hand_over_debug_info(std::span<const Unit> place, StubKind kind, MachineInstr& way_in) {
  const Place first = place.front().first;
  const llvm::DISubprogram* source = way_in.getMF()->getFunction().getSubprogram();
  if (source == nullptr) {
    hand_over_directives(first, kind, way_in);
    return;
  }
  std::vector<Line> lines = take_lines(place);
  kind == StubKind::kJump ? end_variables(first) : hand_over_variables(first, kind, way_in);
  hand_over_directives(first, kind, way_in);
  // With tables of lines alone, LLVM writes no entry for a label, and then crashes for want of it.
  if (source->getUnit()->getEmissionKind() != llvm::DICompileUnit::FullDebug) return;
  // A jump may yet be left out, and its line with it.
  if (kind != StubKind::kJump && !lines.empty() && has_line(way_in.getDebugLoc()) &&
      lines[0].is_same(line_at(way_in.getDebugLoc(), 0)))
    lines.erase(lines.begin());
  for (const Line& line : lines) add_label(line, way_in);
}

void end_variables_at_shared_epilogues(llvm::MachineFunction& function) {
  if (function.getFunction().getSubprogram() == nullptr || !has_architecture(function)) return;
  for (llvm::MachineBasicBlock& block : function) {
    const Place exit = block.getFirstTerminator();
    if (exit != block.end() && exit->isCall() && architecture_of(function).restores_link(*exit))
      end_variables(exit);
  }
}

Place delay_variables(const Unit& unit, Place to) {
  llvm::MachineBasicBlock& block = *unit.first->getParent();
  const Place end = std::next(Place(unit.last));
  llvm::MapVector<llvm::DebugVariable, MachineInstr*> latest;
  std::vector<MachineInstr*> early;
  for (MachineInstr& one : llvm::make_range(end, to)) {
    if (!one.isDebugValue()) continue;
    latest[variable_of(one)] = &one;
    const bool in_memory = one.isIndirectDebugValue() || one.getDebugExpression()->isComplex();
    if (overwrite(unit.first, end, one) ||
        (in_memory && !one.isDebugEntryValue() && unit.first->mayStore()))
      early.push_back(&one);
  }
  Place first = to;
  for (MachineInstr* value : llvm::reverse(early)) {
    if (latest[variable_of(*value)] != value || overwrite(value, to, *value)) continue;
    restate(*value, true, block, first);
    --first;
  }
  for (MachineInstr* value : early) {
    restate(*value, false, block, value);
    value->eraseFromParent();
  }
  return first;
}

void forget_variables(Place first, Place last, const RegisterFile& file, RegisterSet changed) {
  for (MachineInstr& one : llvm::make_early_inc_range(llvm::make_range(first, last))) {
    if (!one.isDebugValue() || one.isDebugEntryValue()) continue;
    if (llvm::none_of(one.debug_operands(), [&](const llvm::MachineOperand& operand) {
          return operand.isReg() && (file.set_of(operand.getReg()) & changed) != 0;
        }))
      continue;
    restate(one, false, *one.getParent(), one);
    one.eraseFromParent();
  }
}

void forget_dead_variables(llvm::MachineFunction& function, const RegisterFile& file,
                           RegisterSet changed) {
  if (function.getFunction().getSubprogram() == nullptr) return;
  const LiveRegisters live(function, file);
  for (llvm::MachineBasicBlock& block : function) {
    for (Place at = block.begin(); at != block.end();) {
      const Place one = at++;
      forget_variables(one, at, file, changed & ~live.before(*one));
    }
  }
}

}  // namespace optswarm::machine
