// What the first version notes of its way, so that the explorer can steer the next run.

#include "check/ir/machine.h"

namespace optswarm::check {
namespace {

using llvm::Instruction;

/// A run this long is too dear to steer any further.
constexpr size_t kMostDecisions = 50'000;
/// A larger switch has too many pairs of cases to try.
constexpr size_t kMostPairedCases = 12;

bool is_native(const llvm::Type* type) { return type->isFloatTy() || type->isDoubleTy(); }

Term::Op op_of(const Step& step) {
  switch (step.opcode) {
    case Instruction::Add:
      return Term::kAdd;
    case Instruction::Sub:
      return Term::kSub;
    case Instruction::Mul:
      return Term::kMul;
    case Instruction::UDiv:
      return Term::kUDiv;
    case Instruction::SDiv:
      return Term::kSDiv;
    case Instruction::URem:
      return Term::kURem;
    case Instruction::SRem:
      return Term::kSRem;
    case Instruction::Shl:
      return Term::kShl;
    case Instruction::LShr:
      return Term::kLShr;
    case Instruction::AShr:
      return Term::kAShr;
    case Instruction::And:
      return Term::kAnd;
    case Instruction::Or:
      return Term::kOr;
    case Instruction::Xor:
      return Term::kXor;
    case Instruction::SExt:
      return Term::kSExt;
    case Instruction::Select:
      return Term::kSelect;
    case Instruction::ZExt:
    case Instruction::Trunc:
    case Instruction::PtrToInt:
    case Instruction::IntToPtr:
    case Instruction::Freeze:
      return Term::kResize;
    case Instruction::ICmp:
      return Term::kCompare;
    case Instruction::FCmp:
      return is_native((*step.given)[0].type) ? Term::kCompare : Term::kOpaque;
    case Instruction::SIToFP:
    case Instruction::UIToFP:
      return is_native((*step.shape)[0].type) ? Term::kToReal : Term::kOpaque;
    case Instruction::FPToSI:
    case Instruction::FPToUI:
      return is_native((*step.given)[0].type) ? Term::kToInteger : Term::kOpaque;
    default:
      return Term::kOpaque;
  }
}

void spell_comparison(const llvm::CmpInst& comparison, Term& term) {
  const auto predicate = comparison.getPredicate();
  if (comparison.isFPPredicate()) {
    // LLVM numbers these predicates by the same bits.
    term.detail = predicate;
    term.kind = Term::kReal;
    return;
  }
  using Compare = llvm::ICmpInst;
  const bool unequal = predicate == Compare::ICMP_NE;
  term.detail =
      (comparison.isTrueWhenEqual() ? Term::kEqual : 0) |
      (unequal || Compare::isGT(predicate) || Compare::isGE(predicate) ? Term::kGreater : 0) |
      (unequal || Compare::isLT(predicate) || Compare::isLE(predicate) ? Term::kLess : 0);
  if (comparison.getOperand(0)->getType()->isPointerTy()) term.kind = Term::kPointer;
  if (comparison.isSigned()) term.kind = Term::kSigned;
}

}  // namespace

void Machine::decide(const Frame& frame, const Step& step, uint32_t outcome, uint16_t term) {
  if (path_.decisions.size() == kMostDecisions) return;
  uint64_t site = context_ + step.id;
  // A state machine shows what it does only in a row of steps.
  if (step.opcode == Instruction::Switch && foreign_ == 0)
    site += std::exchange(switched_[site], step.cases.size() <= kMostPairedCases ? outcome : 1);
  path_.decisions.push_back({.step = &step,
                             .plan = &frame.plan,
                             .site = site,
                             .outcome = outcome,
                             .term = term,
                             .foreign = foreign_ != 0,
                             .guards = static_cast<uint32_t>(tape_.guards.size()),
                             .draws = static_cast<uint32_t>(world_.draws.size()),
                             .steps = static_cast<uint32_t>(steps_)});
}

void Machine::record(Frame& frame, const Step& step, const Cell& left, const Cell& right) {
  const bool selects = step.opcode == Instruction::Select;
  // A select on a constant has passed its operand on.
  if (selects ? left.origin == 0 : (left.origin | right.origin) == 0) return;
  Cell& result = frame.cells[step.result];
  Term term{.op = op_of(step),
            .width = static_cast<uint8_t>((*step.shape)[0].width),
            .from = static_cast<uint8_t>((*step.given)[0].width)};
  // An opaque result keeps the origin of an operand.
  if (term.op == Term::kOpaque) return;
  if (term.op == Term::kCompare && left.own != right.own &&
      memory.extent((left.own ? left : right).word(), UINT64_MAX) != UINT64_MAX) {
    result.origin = 0;
    return;
  }
  if (selects) {
    if (term.width > 1 && foreign_ == 0) decide(frame, step, left.word(), tape_.term_of(left, 1));
    result.origin = tape_.add(term, result, {&left, &right, frame.operand(step, 2)});
  } else if (step.operands.size() == 1) {
    if (term.op != Term::kResize || term.width != term.from)
      result.origin = tape_.add(term, result, {&left});
  } else {
    if (term.op == Term::kCompare)
      spell_comparison(*llvm::cast<llvm::CmpInst>(step.instruction), term);
    result.origin = tape_.add(term, result, {&left, &right});
  }
  if (result.poison && !left.poison && !right.poison && !selects) {
    // Small operands overflow nothing.
    const bool shifts = term.op == Term::kShl || term.op == Term::kLShr || term.op == Term::kAShr;
    const bool second =
        left.origin == 0 || (right.origin != 0 && (shifts || right.bits > left.bits));
    tape_.miss({tape_.term_of(second ? right : left, term.from), 0, 7});
  }
  if (!step.watched || foreign_ != 0 || result.origin == 0) return;
  if (term.op != Term::kCompare) return record_sign(frame, step, left);
  uint32_t outcome = result.word();
  if (term.kind != Term::kReal && !llvm::cast<llvm::CmpInst>(step.instruction)->isEquality()) {
    const uint64_t distance = (left.word() - right.word()) & low_bits(term.from);
    const bool equal_does = ((term.detail & Term::kEqual) != 0) == (outcome != 0);
    if (equal_does ? distance == 0 : distance == 1 || distance == low_bits(term.from))
      outcome |= Decision::kAtBoundary;
  }
  decide(frame, step, outcome, result.origin);
}

void Machine::record_sign(const Frame& frame, const Step& step, const Cell& operand) {
  const auto width = static_cast<uint8_t>((*step.given)[0].width);
  if (width > 64 || tape_.terms[operand.origin].loose >> (width - 1) == 0 || operand.own) return;
  const Cell negative{.bits = operand.bits >> (width - 1)};
  const Cell zero;
  const Term test{.op = Term::kCompare,
                  .width = 1,
                  .from = width,
                  .detail = Term::kLess,
                  .kind = Term::kSigned};
  decide(frame, step, negative.word(), tape_.add(test, negative, {&operand, &zero}));
}

void Machine::record_move(const Cell& pointer, const Cell& index, Step::Index scale,
                          SignedBits offset, Cell& result) {
  const auto width = static_cast<uint8_t>(layout_.pointer_width);
  Cell distance{.bits = offset & mask_of(width)};
  if (index.origin != 0 && scale.width != 0) {
    Cell count = index;
    if (scale.width != width) {
      count.bits = signed_of(index.bits, scale.width) & mask_of(width);
      count.origin = tape_.add({.op = scale.width < width ? Term::kSExt : Term::kResize,
                                .width = width,
                                .from = static_cast<uint8_t>(scale.width)},
                               count, {&index});
    }
    const Cell stride{.bits = scale.scale};
    distance.origin = scale.scale == 1
                          ? count.origin
                          : tape_.add({.op = Term::kMul, .width = width, .from = width}, distance,
                                      {&count, &stride});
  }
  result.origin =
      tape_.add({.op = Term::kAdd, .width = width, .from = width}, result, {&pointer, &distance});
}

void Machine::record_lookup(const Cell& pointer, const Leaf& leaf, Cell& result) {
  const Global* global = layout_.at(pointer.word());
  const auto* variable =
      global != nullptr ? llvm::dyn_cast<llvm::GlobalVariable>(&global->in(0)) : nullptr;
  if (variable == nullptr || global->varies || !variable->hasInitializer() ||
      (layout_.data.isBigEndian() && leaf.width > 8))
    return;
  tape_.tables.push_back({global->base, code_.image_of(*variable)});
  const Cell table{.bits = tape_.tables.size() - 1};
  result.origin = tape_.add({.op = Term::kLookup,
                             .width = static_cast<uint8_t>(leaf.width),
                             .from = static_cast<uint8_t>(layout_.pointer_width)},
                            result, {&pointer, &table});
}

void Machine::record_equality(const Call& call, uint64_t size, bool ends_at_zero, Cell& order) {
  constexpr uint64_t kLongest = 32;
  if (!strict_) return;
  uint64_t open = call.argument(0).word();
  uint64_t wanted = call.argument(1).word();
  if (layout_.at(open) != nullptr) std::swap(open, wanted);
  size = std::min({size, kLongest, memory.extent(wanted, kLongest), memory.extent(open, kLongest)});
  const Leaf& leaf = code_.shape_of(llvm::Type::getInt8Ty(call.site.getContext()))[0];
  const auto of_bytes = [&](Term::Op op, Bits value, const Cell& left, const Cell& right) {
    Cell result{.bits = value};
    result.origin = tape_.add({.op = op, .width = 8, .from = 8}, result, {&left, &right});
    return result;
  };
  Cell all;
  for (uint64_t i = 0; i < size; ++i) {
    const Cell goal{.bits = memory.read(wanted + i, leaf).bits};
    const Cell byte = memory.read(open + i, leaf);
    const Cell gap = of_bytes(Term::kXor, byte.bits ^ goal.bits, byte, goal);
    all = of_bytes(Term::kOr, all.bits | gap.bits, all, gap);
    if (ends_at_zero && goal.bits == 0) break;
  }
  if (call.step.shape->empty()) return;
  const auto width = static_cast<uint8_t>((*call.step.shape)[0].width);
  const Cell zero;
  const Cell unequal{.bits = order.bits & mask_of(width)};
  Cell differ{.bits = 1};
  differ.origin = tape_.add(
      {.op = Term::kCompare, .width = 1, .from = 8, .detail = Term::kLess | Term::kGreater}, differ,
      {&all, &zero});
  order.origin = tape_.add({.op = Term::kSelect, .width = width, .from = 1}, unequal,
                           {&differ, &unequal, &zero});
}

}  // namespace optswarm::check
