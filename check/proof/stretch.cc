#include "check/proof/stretch.h"

#include "check/proof/liveness.h"
#include "system/error.h"

namespace optswarm::proof {
namespace {

constexpr int64_t kSlot = 8;

bool writes(const Instruction& instruction, unsigned number, const Target& target) {
  return llvm::any_of(instruction.operands, [&](const Operand& operand) {
    return operand.writes() && target.whole(operand.physical()) == number;
  });
}

/// The register for an operand that LLVM has added beside one that is spelled, such as the whole of
/// what that writes a part of. Those that the opcode itself implies stay.
unsigned follower_of(const Operand& added, const Instruction& original, const Instruction& renamed,
                     const Target& target) {
  const unsigned whole = target.whole(added.physical());
  const auto implies = [&](unsigned one) { return target.whole(one) == whole; };
  if (llvm::any_of(added.is_def ? original.description->implicit_defs()
                                : original.description->implicit_uses(),
                   implies))
    return added.physical();
  for (const bool is_def : {added.is_def, !added.is_def}) {
    for (const auto& [was, now] : llvm::zip(original.operands, renamed.operands)) {
      if (was.is_implicit || was.is_def != is_def || !implies(was.physical())) continue;
      const unsigned part = target.info.getSubRegIndex(whole, added.physical());
      const unsigned other = target.whole(now.physical());
      return part == 0 ? other : target.info.getSubReg(other, part).id();
    }
  }
  return added.physical();
}

/// Whether two of its operands meet or part where that matters: `xor` of an unknown value with
/// itself is zero, and results may be unpredictable in one register.
bool changes_meaning(const Instruction& original, const Instruction& renamed,
                     const Target& target) {
  const auto meet = [&](const Instruction& one, unsigned a, unsigned b) {
    return target.whole(one.operands[a].physical()) == target.whole(one.operands[b].physical());
  };
  for (unsigned b = 0; b < original.description->getNumOperands(); ++b) {
    for (unsigned a = 0; a < b; ++a) {
      if (meet(original, a, b) == meet(renamed, a, b)) continue;
      const Operand& first = original.operands[a];
      const Operand& second = original.operands[b];
      if (meet(original, a, b)
              ? first.is_undef && second.is_undef
              : (first.is_def && second.is_def) || first.is_early || second.is_early)
        return true;
    }
  }
  return false;
}

/// `original` with the general registers that `found` names, if nothing else is different.
std::optional<Instruction> renamed_as(const Instruction& original, const Instruction& found,
                                      const Code& code) {
  const Target& target = *code.target;
  const llvm::MCInstrDesc& description = *original.description;
  // The order of a list of registers is that of their numbers.
  if (description.isVariadic()) return std::nullopt;
  Instruction renamed = original;
  for (unsigned place = 0; place < description.getNumOperands(); ++place) {
    Operand& operand = renamed.operands[place];
    const unsigned now = found.operands[place].physical();
    const int tied = description.getOperandConstraint(place, llvm::MCOI::TIED_TO);
    if (tied >= 0 && found.operands[tied].physical() != now) return std::nullopt;
    // A reserved one may be no plain register: it may always read as zero.
    if (target.are_alike(operand.physical(), now) && !target.overlaps(code.reserved, now) &&
        !target.overlaps(code.reserved, operand.physical()))
      operand.number = now;
  }
  if (!renamed.is_spelled_as(found) || changes_meaning(original, renamed, target))
    return std::nullopt;
  for (Operand& operand : renamed.operands) {
    if (operand.is_implicit && target.is_general(operand.physical()))
      operand.number = follower_of(operand, original, renamed, target);
  }
  return renamed;
}

}  // namespace

bool is_transparent(const Instruction& instruction, const Target& target) {
  // On x86-64 our passes write other directives, so the rows are compared in their place.
  return instruction.opcode() == llvm::TargetOpcode::KILL ||
         instruction.opcode() == llvm::TargetOpcode::IMPLICIT_DEF ||
         (instruction.opcode() == llvm::TargetOpcode::CFI_INSTRUCTION && target.calls_push());
}

bool is_fixed(const Instruction& instruction, const Target& target) {
  using Kind = Operand::Kind;
  const llvm::MCInstrDesc& description = *instruction.description;
  if (is_transparent(instruction, target)) return false;
  const bool reads_address =
      instruction.is_among(target.rules.reading_address) &&
      !(instruction.is_among(target.rules.naming_address) && instruction.named() != nullptr);
  return description.isCall() || description.isReturn() || description.isTerminator() ||
         description.isBranch() || description.isPseudo() ||
         !llvm::isTargetSpecificOpcode(instruction.opcode()) || instruction.is_opaque ||
         instruction.is_predicated || instruction.end_label != nullptr || reads_address ||
         instruction.is_among(target.rules.atomic_loads) ||
         instruction.is_among(target.rules.atomic_stores) ||
         llvm::any_of(instruction.operands, [&](const Operand& operand) {
           if (operand.kind == Kind::kRegister)
             return operand.reg() != 0 && (operand.reg() == target.program_counter ||
                                           operand.reg() == target.block_state);
           return operand.kind != Kind::kNumber && operand.kind != Kind::kSymbol &&
                  operand.kind != Kind::kLiteral;
         });
}

Stretch::Stretch(const Code& code, std::span<const Instruction> instructions, const Row& end_row,
                 bool follows_origins)
    : follows_origins_(follows_origins),
      code_(code),
      target_(*code.target),
      state_(first_state(instructions)),
      end_(state_) {
  for (const Instruction& instruction : instructions) {
    if (is_transparent(instruction, target_)) continue;
    has_prologue_ |= instruction.in_prologue;
    if (target_.calls_push()) unwound_.insert(end_.unwind(&code.rows[instruction.row], {}));
    if (end_.interpret(instruction)) continue;
    steps_.push_back({&instruction, inputs_of(instruction, end_, 0)});
    apply(steps_.size() - 1, instruction, end_);
  }
  if (target_.calls_push()) unwound_.insert(last_unwound_ = end_.unwind(&end_row, {}));
}

/// An epilogue that pops the frame pointer shows how far that is from the stack pointer, since it
/// points to where its old value lies. That is so of any code that LLVM makes with a frame pointer.
State Stretch::first_state(std::span<const Instruction> instructions) {
  State first(target_, values_);
  const auto pop = std::ranges::find_if(instructions, [&](const Instruction& one) {
    return one.in_epilogue && one.name == "POP64r" &&
           target_.name_of(one.operands[0].reg()) == "RBP";
  });
  if (pop == instructions.end()) return first;
  const unsigned pointer = pop->operands[0].reg();
  if (!target_.overlaps(code_.reserved, pointer)) return first;
  State trial = first;
  for (const Instruction& one : instructions.first(pop - instructions.begin())) {
    if (is_transparent(one, target_) || trial.interpret(one)) continue;
    for (const Operand& operand : one.operands) {
      if (operand.writes()) trial.write(operand.physical(), values_.lost());
    }
  }
  const Value top = trial.read(target_.stack_pointer);
  if (trial.read(pointer) == first.read(pointer) &&
      values_.split(top).first == first.read(target_.stack_pointer))
    first.write(pointer, top);
  return first;
}

/// The operands of floating-point instructions may leave out x87's stack, and the status register.
bool Stretch::is_ordered(const Instruction& instruction) const {
  return instruction.description->mayStore() || instruction.is_ordered ||
         writes(instruction, target_.stack_pointer, target_) ||
         (target_.calls_push() && (instruction.name.contains("_F") || instruction.name[0] == 'F'));
}

std::vector<Value> Stretch::inputs_of(const Instruction& instruction, State& state, size_t pushed) {
  std::vector<Value> inputs;
  for (const Operand& operand : instruction.operands) {
    for (const unsigned unit : target_.units(operand.reads() ? operand.physical() : 0))
      inputs.push_back(state.unit(unit));
  }
  if (instruction.description->mayLoad() || is_ordered(instruction)) {
    inputs.push_back(state.memory());
    // What lies below the stack pointer is not the program's.
    inputs.push_back(values_.plus(state.read(target_.stack_pointer), kSlot * pushed));
  }
  return inputs;
}

/// `instruction` is that of the step, perhaps with other registers.
void Stretch::apply(size_t number, const Instruction& instruction, State& state) {
  for (const auto& [operand, original] :
       llvm::zip_equal(instruction.operands, steps_[number].instruction->operands)) {
    if (operand.writes())
      state.write(replaced_by(operand.physical(), target_),
                  values_.make(Values::Kind::kResult, number, original.reg()));
  }
  if (is_ordered(instruction)) state.set_memory(values_.make(Values::Kind::kResult, number));
}

const Instruction* Stretch::run(const Instruction& instruction, size_t pushed) {
  if (state_.interpret(instruction)) return nullptr;
  while (first_open_ < steps_.size() && steps_[first_open_].is_done) ++first_open_;
  // A copy in a stub lacks what LLVM knew of the original, so the original says what it touches.
  for (size_t number = first_open_; number < steps_.size(); ++number) {
    Step& step = steps_[number];
    if (step.is_done || step.instruction->description != instruction.description) continue;
    std::optional<Instruction> renamed;
    const Instruction* meant = step.instruction;
    if (follows_origins_ && meant->origin != instruction.origin) continue;
    if (!meant->is_spelled_as(instruction)) {
      if (follows_origins_) renamed = renamed_as(*meant, instruction, code_);
      if (!renamed) continue;
      meant = &*renamed;
    }
    if (inputs_of(*meant, state_, pushed) != step.inputs) continue;
    step.is_done = true;
    apply(number, *meant, state_);
    return step.instruction;
  }
  fail("\"{}\" is new, or finds other values than it did", code_.text_of(instruction));
}

void Stretch::finish(const Units& live) {
  for (const Step& step : steps_) {
    if (!step.is_done) fail("\"{}\" is left out", code_.text_of(*step.instruction));
  }
  if (state_.memory() != end_.memory()) fail("the stack holds other values than it did");
  for (const unsigned unit : live.set_bits()) {
    if (state_.unit(unit) != end_.unit(unit))
      fail("{} holds another value than it did", target_.name_of(target_.owner(unit)).lower());
  }
}

}  // namespace optswarm::proof
