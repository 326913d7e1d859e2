#include "check/ir/machine.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Operator.h>

#include "check/ir/arithmetic.h"

namespace optswarm::check {
namespace {

using llvm::cast;
using llvm::dyn_cast;
using llvm::Instruction;

constexpr unsigned kDeepest = 48;
constexpr size_t kStackCells = size_t{1} << 17;

/// The values of the frames under way. Only one machine runs at a time.
Cell* stack() {
  thread_local std::vector<Cell> cells(kStackCells);
  return cells.data();
}

}  // namespace

Machine::Machine(const Stage& stage, int side, uint64_t fuel)
    : memory(stage.pairing.code, stage.world, side),
      outside(stage.trace, memory, stage.world, stage.pairing.code.layout, side),
      pairing_(stage.pairing),
      cuts_(&stage.cuts),
      code_(stage.pairing.code),
      layout_(code_.layout),
      world_(stage.world),
      trace_(stage.trace),
      side_(side),
      strict_(side == 0),
      fuel_(fuel),
      path_(stage.path),
      tape_(stage.world.tape) {}

void Machine::spend(uint64_t steps) {
  if (steps > fuel_ - steps_) throw Stop{Stop::kOutOfFuel};
  steps_ += steps;
}

Cells Machine::run(const llvm::Function& function, llvm::ArrayRef<Cell> arguments,
                   uint64_t extra_arguments) {
  const Plan& plan = code_.plan_of(function);
  // The second version may have outlined or inlined, and gets more room.
  const unsigned room = strict_ ? 1 : 4;
  if (++depth_ > room * kDeepest || stack_top_ + plan.frame_size > room * kStackCells / 4)
    throw Stop{Stop::kOutOfFuel};
  Frame frame{.plan = plan, .cells = stack() + stack_top_, .extra_arguments = extra_arguments};
  stack_top_ += plan.frame_size;
  std::ranges::copy(arguments, frame.cells);
  for (const llvm::Argument& argument : function.args()) {
    if (!strict_ && !plan.has_copied_arguments) break;
    Cell* cell = frame.cells + plan.arguments[argument.getArgNo()];
    if (strict_)
      hold_to(function.getAttributes().getParamAttrs(argument.getArgNo()), cell,
              code_.shape_of(argument.getType()));
    if (!argument.hasByValAttr()) continue;
    const uint64_t size = layout_.data.getTypeAllocSize(argument.getParamByValType());
    spend(size / 4);
    const Cell copy = memory.allocate(size, argument.getParamAlign().valueOrOne().value());
    memory.copy(copy.word(), memory.access(*cell, size, 1, /*writes=*/false), size);
    frame.variables.push_back((*cell = copy).word());
  }
  for (uint32_t block = 0;;) {
    const std::optional<uint32_t> next = run_block(frame, plan.blocks[block]);
    if (!next) break;
    take_phis(frame, plan.blocks[*next], block);
    block = *next;
  }
  if (exception_) {
    require(!function.doesNotThrow());
  } else if (strict_) {
    require(!function.doesNotReturn());
    hold_to(function.getAttributes().getRetAttrs(), frame.result.data(),
            code_.shape_of(function.getReturnType()));
  }
  for (const uint64_t variable : frame.variables) memory.local_at(variable)->alive = false;
  stack_top_ -= plan.frame_size;
  --depth_;
  return std::move(frame.result);
}

void Machine::take_phis(Frame& frame, const Plan::Block& block, uint32_t from) {
  if (block.phis.empty()) return;
  llvm::SmallVector<Cell, 8> values;
  for (const Step& phi : block.phis) {
    if (phi.shape == nullptr) unsupported("a value of an unusual type");
    const size_t ways = phi.operands.size() / 2;
    const auto way = std::find(phi.operands.begin() + ways, phi.operands.end(), from) -
                     phi.operands.begin() - ways;
    const Cell* value = frame.operand(phi, way);
    values.append(value, value + phi.shape->size());
  }
  const Cell* value = values.data();
  for (const Step& phi : block.phis) {
    std::copy_n(value, phi.shape->size(), frame.cells + phi.result);
    value += phi.shape->size();
  }
}

std::optional<uint32_t> Machine::run_block(Frame& frame, const Plan::Block& block) {
  spend(block.steps.size());
  if (strict_) path_.blocks.push_back(block.source);
  for (const Step& step : block.steps) {
    if (step.shape == nullptr) unsupported("a value of an unusual type");
    if (&step == &block.steps.back()) break;
    execute(frame, step);
    if (exception_) return std::nullopt;
  }
  return branch(frame, block.steps.back());
}

std::optional<uint32_t> Machine::branch(Frame& frame, const Step& step) {
  const Instruction& instruction = *step.instruction;
  switch (step.opcode) {
    case Instruction::Br: {
      if (step.operands.size() == 1) return step.operands[0];
      const Cell& condition = *frame.operand(step, 0);
      require(condition.is_plain());
      if (strict_) {
        const uint16_t term = tape_.term_of(condition, 1);
        decide(frame, step, condition.word(), term);
        tape_.hold({term, condition.word(), condition.word()});
      }
      // LLVM keeps the two ways in reverse.
      return step.operands[condition.bits != 0 ? 2 : 1];
    }
    case Instruction::Switch: {
      const Cell& value = *frame.operand(step, 0);
      require(value.is_plain());
      const auto taken = std::ranges::find(step.cases, value.bits, &Step::Case::value);
      const uint32_t next = taken != step.cases.end() ? taken->block : step.operands[1];
      if (strict_) {
        const uint16_t term = tape_.term_of(value, (*step.given)[0].width);
        decide(frame, step, next, term);
        if (taken != step.cases.end()) tape_.hold({term, value.word(), value.word()});
      }
      return next;
    }
    case Instruction::IndirectBr:
      for (unsigned way = 1; way < step.operands.size(); ++way) {
        if (code_.label_of(*frame.plan.blocks[step.operands[way]].source) ==
            frame.operand(step, 0)->bits)
          return step.operands[way];
      }
      throw Stop{Stop::kUndefined};
    case Instruction::Ret:
      if (step.given != nullptr)
        frame.result.assign(frame.operand(step, 0), frame.operand(step, 0) + step.given->size());
      return std::nullopt;
    case Instruction::Invoke: {
      const llvm::LandingPadInst* pad = cast<llvm::InvokeInst>(instruction).getLandingPadInst();
      if (pad == nullptr) unsupported("this kind of exception handling");
      pads_.push_back(pad);
      call(frame, step);
      pads_.pop_back();
      if (!exception_) return step.operands.end()[-3];
      const auto selector = selector_at(*pad);
      if (!selector) return std::nullopt;
      selector_ = *selector;
      return step.operands.end()[-2];
    }
    case Instruction::Resume:
      exception_ = {.pointer = *frame.operand(step, 0),
                    .type = exception_types_.lookup(frame.operand(step, 0)->word() / 2)};
      return std::nullopt;
    case Instruction::Unreachable:
      throw Stop{Stop::kUndefined};
    default:
      unsupported(std::string("the instruction ") + instruction.getOpcodeName());
  }
}

void Machine::execute(Frame& frame, const Step& step) {
  const Instruction& instruction = *step.instruction;
  Cell* result = frame.cells + step.result;
  if (step.variable) {
    Cell& value = frame.cells[*step.variable];
    if (step.opcode == Instruction::Load) {
      *result = value;
      result->vague &= mask_of((*step.shape)[0].width);
    } else if (llvm::isa<llvm::StoreInst>(instruction)) {
      value = *frame.operand(step, 0);
    } else if (strict_ || llvm::isa<llvm::AllocaInst>(instruction)) {
      value = {.vague = ~Bits{0}};
    }
    return;
  }
  switch (step.opcode) {
    case Instruction::Load:
      return load(frame, step);
    case Instruction::Store:
      return store(frame, step);
    case Instruction::Call:
      return call(frame, step);
    case Instruction::AtomicRMW:
    case Instruction::AtomicCmpXchg:
      return update(frame, step);
    case Instruction::BitCast:
      return reinterpret(frame.operand(step, 0), step, result);
    case Instruction::ExtractValue:
    case Instruction::InsertValue:
    case Instruction::ExtractElement:
    case Instruction::InsertElement:
    case Instruction::ShuffleVector:
      return rearrange(frame, step);
    case Instruction::GetElementPtr:
      *result = address(frame, step);
      return;
    case Instruction::Alloca: {
      const auto& slot = cast<llvm::AllocaInst>(instruction);
      const uint64_t count = std::min<uint64_t>(plain(*frame.operand(step, 0)), UINT32_MAX);
      *result = memory.allocate(
          count * layout_.data.getTypeAllocSize(slot.getAllocatedType()).getKnownMinValue(),
          slot.getAlign().value());
      frame.variables.push_back(result->word());
      return;
    }
    case Instruction::Fence:
      // Passes merge fences that follow each other.
      if (outside.last() == nullptr || std::string_view(outside.last()->verb) != "fences")
        outside.show({.verb = "fences"});
      return;
    case Instruction::LandingPad:
      if (!exception_ || step.shape->size() != 2) unsupported("this kind of exception handling");
      result[0] = std::exchange(exception_, std::nullopt)->pointer;
      result[1] = {.bits = selector_};
      return;
    default:
      return compute(frame, step);
  }
}

Cell Machine::compare(const llvm::CmpInst& comparison, const Cell& left, const Cell& right,
                      unsigned width) {
  Cell result = integer_comparison(comparison, left, right, width);
  if (!strict_) return result;
  if (!left.own && !right.own) return result;
  const uint64_t first = memory.object_of(left.word());
  const uint64_t second = memory.object_of(right.word());
  const Cell& other = left.own ? right : left;
  const Cell& own = left.own ? left : right;
  const bool addresses = memory.extent(own.word(), UINT64_MAX) != UINT64_MAX;
  // Of memcmp's answer only the sign counts; and one object may end where the next begins.
  const bool of_sign =
      !other.own &&
      (other.bits == 0 ? comparison.isEquality() || !addresses
                       : !addresses && comparison.isSigned() && comparison.isStrictPredicate() &&
                             (other.bits == 1 || other.bits == mask_of(width)));
  const bool apart = comparison.isEquality() && memory.extent(left.word(), 1) != 0 &&
                     memory.extent(right.word(), 1) != 0;
  // A generated number can be the address of a variable only by luck, and in one version.
  result.poison |= !of_sign && !(addresses && (first == second ? other.own : apart));
  return result;
}

void Machine::compute(Frame& frame, const Step& step) {
  const Instruction& instruction = *step.instruction;
  if (step.given == nullptr || step.given->empty())
    unsupported(std::string("the instruction ") + instruction.getOpcodeName());
  const unsigned opcode = step.opcode;
  const Cell* first = frame.operand(step, 0);
  const Cell* second = frame.operand(step, step.operands.size() > 1 ? 1 : 0);
  const unsigned width = (*step.given)[0].width;
  for (size_t lane = 0; lane < step.shape->size(); ++lane) {
    Cell& result = frame.cells[step.result + lane];
    if (opcode == Instruction::ICmp) {
      result = compare(cast<llvm::CmpInst>(instruction), first[lane], second[lane], width);
    } else if (opcode == Instruction::Select) {
      const Cell& condition = first[step.given->size() > 1 ? lane : 0];
      result = frame.operand(step, condition.bits != 0 ? 1 : 2)[lane];
      result.poison |= !condition.is_plain();
    } else if (opcode == Instruction::Freeze) {
      result = first[lane];
      if (std::exchange(result.poison, false)) result.vague = mask_of((*step.shape)[lane].width);
    } else if (instruction.isCast()) {
      result = conversion(instruction, first[lane], width, (*step.shape)[0].width);
    } else if (!instruction.isBinaryOp() && opcode != Instruction::FCmp &&
               opcode != Instruction::FNeg) {
      unsupported(std::string("the instruction ") + instruction.getOpcodeName());
    } else if ((*step.given)[0].type->isFloatingPointTy()) {
      result = float_operation(instruction, first[lane], second[lane]);
    } else {
      if (instruction.isIntDivRem()) {
        const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
        if (strict_ && second[lane].bits == 0)
          tape_.miss({tape_.term_of(second[lane], width), 1, 8});
        require(second[lane].is_plain() && second[lane].bits != 0);
        require(!is_signed || second[lane].bits != mask_of(width) ||
                (first[lane].is_plain() && first[lane].bits != Bits{1} << (width - 1)));
      }
      result = integer_operation(instruction, first[lane], second[lane], width);
      if (strict_ && opcode == Instruction::Sub && first[lane].own && second[lane].own) {
        result.own = false;
        result.poison |=
            memory.object_of(first[lane].word()) != memory.object_of(second[lane].word()) ||
            memory.extent(first[lane].word(), UINT64_MAX) == UINT64_MAX;
      }
    }
  }
  if (strict_ && step.shape->size() == 1) record(frame, step, *first, *second);
}

void Machine::rearrange(Frame& frame, const Step& step) {
  const Instruction& instruction = *step.instruction;
  const Cell* whole = frame.operand(step, 0);
  Cell* result = frame.cells + step.result;
  const size_t count = step.given->size();
  if (const auto* shuffle = dyn_cast<llvm::ShuffleVectorInst>(&instruction)) {
    for (const int lane : shuffle->getShuffleMask())
      *result++ = lane < 0 ? kPoison : frame.operand(step, lane / count)[lane % count];
    return;
  }
  const bool inserts = llvm::isa<llvm::InsertValueInst, llvm::InsertElementInst>(instruction);
  size_t start = 0;
  llvm::Type* type = instruction.getOperand(0)->getType();
  if (type->isVectorTy()) {
    const Cell& index = *frame.operand(step, inserts ? 2 : 1);
    if (index.bits >= count || (strict_ && !index.is_plain())) {
      std::fill_n(result, step.shape->size(), kPoison);
      return;
    }
    start = index.word();
    type = type->getScalarType();
  } else {
    for (const unsigned index : inserts ? cast<llvm::InsertValueInst>(instruction).getIndices()
                                        : cast<llvm::ExtractValueInst>(instruction).getIndices()) {
      for (unsigned before = 0; before < index; ++before)
        start += code_.shape_of(type->getContainedType(type->isStructTy() ? before : 0)).size();
      type = type->getContainedType(type->isStructTy() ? index : 0);
    }
  }
  if (inserts) std::copy_n(whole, count, result);
  std::copy_n(inserts ? frame.operand(step, 1) : whole + start, code_.shape_of(type).size(),
              inserts ? result + start : result);
}

void Machine::reinterpret(const Cell* from, const Step& step, Cell* to) const {
  const size_t sources = step.given->size();
  const size_t targets = step.shape->size();
  if (sources == targets) {
    std::copy_n(from, sources, to);
    return;
  }
  const unsigned source_width = (*step.given)[0].width;
  const unsigned width = (*step.shape)[0].width;
  const auto place = [&](size_t lane, size_t lanes) {
    return layout_.data.isBigEndian() ? lanes - 1 - lane : lane;
  };
  std::fill_n(to, targets, Cell{});
  for (size_t bit = 0; bit < targets * width; ++bit) {
    const Cell& source = from[place(bit / source_width, sources)];
    Cell& target = to[place(bit / width, targets)];
    target.bits |= (source.bits >> (bit % source_width) & 1) << (bit % width);
    target.vague |= (source.vague >> (bit % source_width) & 1) << (bit % width);
    target.poison |= source.poison || source.own;
  }
}

}  // namespace optswarm::check
