// Addresses, loads, stores and atomic updates.

#include <llvm/IR/Constants.h>

#include "check/ir/machine.h"

namespace optswarm::check {
namespace {

using llvm::cast;
using llvm::dyn_cast;
using llvm::Instruction;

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
    if ((before.origin | index.origin) != 0)
      record_move(before, index, step.indexes[i], offset, result);
  }
  if (strict_ && moved) {
    result.poison |= result.vague != 0 || (!flags.hasNoUnsignedSignedWrap() && base != 0 &&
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
    if (strict_ && cuts_->may_cut() && !step.is_invariant)
      note_number(address + shape[i].offset, shape[i]);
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
