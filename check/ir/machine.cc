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

Demand demand_of(const llvm::LoadInst& load) {
  Demand demand{.nonnull = load.hasMetadata(llvm::LLVMContext::MD_nonnull) ||
                           load.hasMetadata(llvm::LLVMContext::MD_dereferenceable)};
  if (const llvm::MDNode* range = load.getMetadata(llvm::LLVMContext::MD_range))
    demand.range = llvm::getConstantRangeFromMetadata(*range);
  return demand;
}

bool is_in_ranges(const llvm::MDNode& ranges, const llvm::APInt& value) {
  const auto bound = [&](unsigned i) {
    return llvm::mdconst::extract<llvm::ConstantInt>(ranges.getOperand(i))->getValue();
  };
  for (unsigned i = 0; i < ranges.getNumOperands(); i += 2) {
    if (llvm::ConstantRange(bound(i), bound(i + 1)).contains(value)) return true;
  }
  return false;
}

bool is_packed(llvm::Type* type) {
  return type->isVectorTy() && type->getScalarSizeInBits() % 8 != 0;
}

std::optional<llvm::APInt> updated(llvm::AtomicRMWInst::BinOp operation, const llvm::APInt& a,
                                   const llvm::APInt& b) {
  using enum llvm::AtomicRMWInst::BinOp;
  switch (operation) {
    case Xchg:
      return b;
    case Add:
      return a + b;
    case Sub:
      return a - b;
    case And:
      return a & b;
    case Nand:
      return ~(a & b);
    case Or:
      return a | b;
    case Xor:
      return a ^ b;
    case Max:
      return llvm::APIntOps::smax(a, b);
    case Min:
      return llvm::APIntOps::smin(a, b);
    case UMax:
      return llvm::APIntOps::umax(a, b);
    case UMin:
      return llvm::APIntOps::umin(a, b);
    default:
      return std::nullopt;
  }
}

llvm::AtomicOrdering ordering_of(const Instruction& access) {
  if (const auto* load = dyn_cast<llvm::LoadInst>(&access)) return load->getOrdering();
  if (const auto* store = dyn_cast<llvm::StoreInst>(&access)) return store->getOrdering();
  if (const auto* change = dyn_cast<llvm::AtomicRMWInst>(&access)) return change->getOrdering();
  return cast<llvm::AtomicCmpXchgInst>(access).getSuccessOrdering();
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
        if (strict_ && second[lane].bits == 0) tape_.miss({tape_.term_of(second[lane], width), 1, 8});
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

Cell Machine::address(const Frame& frame, const Step& step) {
  Cell result = *frame.operand(step, 0);
  const uint64_t base = result.word();
  const unsigned width = (*step.shape)[0].width;
  const auto& flags = cast<llvm::GetElementPtrInst>(*step.instruction);
  bool moved = false;
  for (size_t i = 0; i < step.indexes.size(); ++i) {
    const auto [scale, index_width] = step.indexes[i];
    const Cell& index = *frame.operand(step, i + 1);
    const SignedBits offset =
        index_width == 0 ? scale : signed_of(index.bits, std::min(index_width, width)) * scale;
    if (offset == 0 && index.is_plain()) continue;
    moved = true;
    const Cell before = result;
    result.bits = (result.bits + offset) & mask_of(width);
    if (!strict_) continue;
    // Each step on the way has to stay within the object, if the instruction promises that.
    result.poison |= !index.is_plain() || (offset < 0 && flags.hasNoUnsignedWrap()) ||
                     offset != signed_of(offset, width) ||
                     (index_width > width &&
                      signed_of(index.bits, index_width) != signed_of(index.bits, width)) ||
                     (flags.hasNoUnsignedSignedWrap() &&
                      (base == 0 || !memory.is_one_object(base, result.word())));
    if (result.poison && !before.poison && offset < 0 && !index.poison)
      tape_.miss({tape_.term_of(index, index_width), 0, 7});
    if ((before.origin | index.origin) != 0) record_move(before, index, step.indexes[i], offset, result);
  }
  if (strict_ && moved) {
    result.poison |=
        result.vague != 0 || (!flags.hasNoUnsignedSignedWrap() && base != 0 &&
                              !memory.is_one_object(base, result.word()));
    if (result.poison && !frame.operand(step, 0)->poison) {
      // A null base needs mending itself.
      const Cell& culprit = base == 0 ? *frame.operand(step, 0) : result;
      const Guard bounds = memory.bounds_of(base, tape_.term_of(culprit, width), 1, 1);
      if (!bounds.admits(culprit.word())) tape_.miss(bounds);
    }
  }
  return result;
}

bool Machine::show_access(const Step& step, const Cell& pointer, const Cell* value,
                          const Shape& shape) {
  const Instruction& access = *step.instruction;
  if (!access.isVolatile() && !llvm::isStrongerThanMonotonic(ordering_of(access))) return false;
  // Passes may drop what concerns a variable that nobody else can see.
  const Global* global = layout_.at(pointer.word());
  if (memory.local_at(pointer.word()) != nullptr ||
      (global != nullptr && (global->own || (global->internal && !access.isVolatile()))))
    return false;
  const bool reads = llvm::isa<llvm::LoadInst>(access);
  Event event{.verb = reads ? "makes a read that is" : "makes a write that is",
              .subject = access.isVolatile() ? "volatile" : llvm::toIRString(ordering_of(access))};
  event.values.push_back(
      {.cell = pointer,
       .leaf =
           code_.shape_of(access.getOperand(llvm::isa<llvm::StoreInst>(access) ? 1 : 0)->getType())
               .data()});
  for (size_t i = 0; value != nullptr && i < shape.size(); ++i)
    event.values.push_back({.cell = value[i], .leaf = &shape[i]});
  outside.show(std::move(event));
  if (!reads && access.isVolatile()) settle();
  return true;
}

void Machine::load(Frame& frame, const Step& step) {
  const auto& load = cast<llvm::LoadInst>(*step.instruction);
  if (is_packed(load.getType())) unsupported("a vector of bits in memory");
  const Cell& pointer = *frame.operand(step, 0);
  const Shape& shape = *step.shape;
  if (shape.empty()) return;
  world_.site = context_ + step.id;
  const uint64_t address =
      memory.access(pointer, shape.back().offset + (shape.back().width + 7) / 8,
                    load.getAlign().value(), /*writes=*/false);
  // In a run from the start nobody else changes a variable, so that it is the program's own run.
  const bool shared = !load.isSimple() && show_access(step, pointer, nullptr, shape) &&
                      load.isVolatile() &&
                      !(world_.input.from_start && layout_.at(address) != nullptr);
  if (shared && strict_) trace_.events.back().key = world_.next_key();
  const bool promises = strict_ && step.promises;
  const Demand demand = promises ? demand_of(load) : Demand();
  for (size_t i = 0; i < shape.size(); ++i) {
    Cell& cell = frame.cells[step.result + i];
    cell = shared ? generated(mix(outside.last()->key, i), shape[i], demand, nullptr, address)
                  : memory.read(address + shape[i].offset, shape[i], step.tag, demand);
    if (strict_ && cell.origin == 0 && pointer.origin != 0 && shape.size() == 1)
      record_lookup(pointer, shape[i], cell);
    if (strict_ && cuts_->may_cut() && !step.is_invariant) note_number(address + shape[i].offset, shape[i]);
    if (!promises) continue;
    cell.poison |= (demand.nonnull && cell.bits == 0) ||
                   (demand.range && (cell.vague != 0 ||
                                     !is_in_ranges(*load.getMetadata(llvm::LLVMContext::MD_range),
                                                   integer_of(cell.bits, shape[i].width))));
    if (const llvm::MDNode* alignment = load.getMetadata(llvm::LLVMContext::MD_align))
      cell.poison |=
          cell.word() %
              llvm::mdconst::extract<llvm::ConstantInt>(alignment->getOperand(0))->getZExtValue() !=
          0;
    require(cell.is_defined() || !load.hasMetadata(llvm::LLVMContext::MD_noundef));
  }
}

void Machine::store(Frame& frame, const Step& step) {
  const auto& store = cast<llvm::StoreInst>(*step.instruction);
  if (is_packed(store.getValueOperand()->getType())) unsupported("a vector of bits in memory");
  const Cell* value = frame.operand(step, 0);
  const Cell& pointer = *frame.operand(step, 1);
  const Shape& shape = *step.given;
  if (shape.empty()) return;
  const uint64_t address =
      memory.access(pointer, shape.back().offset + (shape.back().width + 7) / 8,
                    store.getAlign().value(), /*writes=*/true);
  if (!store.isSimple()) show_access(step, pointer, value, shape);
  for (size_t i = 0; i < shape.size(); ++i)
    memory.write(address + shape[i].offset, value[i], shape[i].width, step.tag);
  if (strict_ && cuts_->may_cut() && !step.is_invariant) note_number(address, shape[0]);
}

void Machine::update(Frame& frame, const Step& step) {
  const Cell& pointer = *frame.operand(step, 0);
  const Leaf& leaf = (*step.shape)[0];
  world_.site = context_ + step.id;
  const uint64_t address = memory.access(pointer, leaf.width / 8, leaf.width / 8, /*writes=*/true);
  show_access(step, pointer, nullptr, *step.shape);
  Cell* result = frame.cells + step.result;
  result[0] = memory.read(address, leaf);
  Cell next = *frame.operand(step, step.operands.size() - 1);
  if (const auto* change = dyn_cast<llvm::AtomicRMWInst>(step.instruction)) {
    const auto value = updated(change->getOperation(), integer_of(result->bits, leaf.width),
                               integer_of(next.bits, leaf.width));
    if (!value) unsupported("an unusual atomic operation");
    next.bits = bits_of(*value);
    next.poison |= change->getOperation() != llvm::AtomicRMWInst::Xchg &&
                   !(next.is_plain() && result->is_plain());
  } else {
    require(result->is_plain() && frame.operand(step, 1)->is_plain());
    result[1] = {.bits = result->bits == frame.operand(step, 1)->bits ? 1U : 0U};
    if (result[1].bits == 0) return;
  }
  memory.write(address, next, leaf.width);
}

}  // namespace optswarm::check
