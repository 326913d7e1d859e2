#include "check/emulator/arithmetic.h"

#include <algorithm>

namespace optswarm::emulator {
namespace {

constexpr size_t kMostHints = 384;
/// The reach of the constant that completes the upper part of an address.
constexpr uint64_t kLowerPart = 0x1000;
/// An address is taken to be above such a number wherever it lies.
constexpr uint64_t kSmallNumber = 0x40;
/// Devices lie at such addresses or above, and an index into one stays below.
constexpr uint64_t kDeviceBase = 1 << 20;

bool is_nan(uint64_t bits) { return (bits & 0x7fffffff) > 0x7f800000; }

void inherit(Value& result, const Value& main, const Value& rest) {
  result.origin = main.origin;
  result.shift = main.shift;
  result.other = rest.origin != 0 ? rest.origin : (main.other != 0 ? main.other : rest.other);
}

}  // namespace

uint64_t Arithmetic::unset_bits(Op op, const Value& a, const Value& b) const {
  const uint64_t either = a.unset | b.unset;
  switch (op) {
    case Op::kAnd:
      return either & (a.bits | a.unset) & (b.bits | b.unset);
    case Op::kOr:
      return either & (~a.bits | a.unset) & (~b.bits | b.unset);
    case Op::kXor:
      return either;
    case Op::kAdd:
    case Op::kSubtract:
    case Op::kMultiply:
      return (either | -either) & low_bits(width_);
    case Op::kShiftLeft:
    case Op::kShiftRight:
    case Op::kShiftRightSigned:
    case Op::kExtend:
    case Op::kSign:
    case Op::kBit:
      return b.unset != 0 ? low_bits(width_) : compute(op, a.unset, b.bits, 0, width_);
    case Op::kEqual:
      return ((a.bits ^ b.bits) & ~either) != 0 ? 0 : 1;
    case Op::kLess:
    case Op::kLessSigned:
    case Op::kAddCarries:
    case Op::kAddOverflows:
    case Op::kSubtractOverflows:
      return 1;
    default:
      return low_bits(width_);
  }
}

bool Arithmetic::are_in_one_object(const Value& a, const Value& b) const {
  if (a.area != b.area) return false;
  if (a.area == Area::kStack || a.anchor == b.anchor) return true;
  if (a.area == Area::kHeap) return false;
  // The higher one may be just past the end.
  const auto [low, high] = std::minmax({a.anchor_address(), b.anchor_address()});
  const Object* object = image_.at(low);
  return object != nullptr && high <= object->end;
}

void Arithmetic::offset(const Value& pointer, bool by_constant, Value& result) const {
  const bool is_base = pointer.distance == Distance::kBase;
  if (is_base && pointer.area == Area::kFile &&
      !image_.may_be_address(result.bits, by_constant ? 0 : kLowerPart))
    return;
  result.area = pointer.area;
  result.anchor = pointer.anchor;
  result.distance = Distance::kWalked;
  const uint64_t step = result.bits - pointer.bits;
  if (!by_constant) {
    if (is_base || (pointer.area == Area::kStack && pointer.distance == Distance::kWhole))
      result.distance = Distance::kIndexed;
  } else if (pointer.distance < Distance::kOffset) {
    result.distance = is_base ? Distance::kWhole : Distance::kOffset;
    result.anchor = result.bits;
  } else if (pointer.distance == Distance::kIndexed && std::abs(signed_of(step, width_)) >= 8) {
    // A smaller one is more likely part of the index.
    result.anchor += step;
  }
}

void Arithmetic::add(const MicroOp& op, const Value& a, const Value& b, Value& result) const {
  const bool subtracts = op.op == Op::kSubtract;
  const auto rank = [&](const Value& one) {
    if (one.origin == 0) return 0;
    if ((one.traits & kMayPoint) == 0) return 1;
    return spaces_.is_made_up(one.bits) ? 3 : 2;
  };
  const bool second_leads = rank(b) > rank(a) && (!subtracts || a.origin == 0);
  inherit(result, second_leads ? b : a, second_leads ? a : b);
  if (a.area != Area::kNone || b.area != Area::kNone) {
    if (a.is_address() && b.is_address()) {
      if (!subtracts || !are_in_one_object(a, b)) result.traits |= kBlurred;
    } else if (subtracts && b.is_address()) {
      result.traits |= kBlurred;
    } else if (!subtracts || a.area != Area::kNone) {
      offset(b.is_address() || a.area == Area::kNone ? b : a, op.immediate, result);
    }
    if (result.area != Area::kNone) return;
  }
  if (op.immediate) result.traits |= a.traits & kLinear;
  // A compiler may assume that the address of a member is not null.
  if (op.immediate && !subtracts && result.bits == 0 && b.bits != 0 && b.bits % 4 == 0 &&
      b.bits < kLowerPart && (a.traits & kMayPoint) != 0)
    result.traits |= kSuspect;
  const bool is_difference = subtracts && rank(b) == 3;
  if (!is_difference) result.traits |= (second_leads ? b : a).traits & kMayPoint;
  result.traits |= (a.traits | b.traits) & (kWrapped | kDevice);
  if (compute(subtracts ? Op::kSubtractOverflows : Op::kAddOverflows, a.bits, b.bits, 0, width_) !=
      0)
    result.traits |= kWrapped;
  const Value& base = second_leads ? a : b;
  const Value& index = second_leads ? b : a;
  if (base.origin == 0 && base.bits >= kDeviceBase && index.bits < kDeviceBase && !subtracts &&
      signed_of(base.bits, width_) / static_cast<int64_t>(kDeviceBase) != 0)
    result.traits |= kDevice;
  // No object is so large, and a compiler may assume that a pointer stays within its own.
  if (rank(index) == 3 && !is_difference && !spaces_.is_made_up(result.bits) && base.origin != 0) {
    result.traits = (result.traits | kSuspect) & ~kMayPoint;
  }
}

/// For all but sums and differences.
void Arithmetic::with_address(Op op, const Value& a, const Value& b, Value& result) const {
  const Value& pointer = a.is_address() ? a : b;
  const Value& rest = a.is_address() ? b : a;
  bool plain = false;
  bool keeps = false;
  switch (op) {
    case Op::kEqual:
      plain = rest.is_address() || result.bits == 0;
      break;
    case Op::kLess:
    case Op::kLessSigned:
    case Op::kSubtractOverflows:
      plain = rest.is_address() ? are_in_one_object(a, b) : rest.bits < kSmallNumber;
      break;
    case Op::kXor:
      plain = rest.is_address() && result.bits == 0;
      break;
    case Op::kAnd:
      plain = !rest.is_address() && rest.bits == 0;
      keeps = !rest.is_address() && (rest.bits | 0xff) == low_bits(width_);
      break;
    case Op::kOr:
      keeps = !rest.is_address() && rest.bits < kSmallNumber;
      break;
    default:
      break;
  }
  if (keeps) {
    result.area = pointer.area;
    result.anchor = pointer.anchor;
    result.distance = pointer.distance;
  }
  // Aligning anything but the stack pointer gives another offset in another layout.
  if (keeps && op == Op::kAnd && rest.bits != low_bits(width_) &&
      pointer.distance != Distance::kBase)
    result.traits |= kBlurred;
  if (!keeps && !plain) result.traits |= kBlurred;
}

void Arithmetic::note_comparison(const Value& a, const Value& b) {
  if ((a.origin | a.other | b.origin | b.other) == 0) return;
  const Hint hint{
      .sides = {{{a.bits, a.origin, a.other, a.shift}, {b.bits, b.origin, b.other, b.shift}}},
      .mask = last_mask_};
  // One instruction may compare the same two values for several flags.
  const bool repeats = undecided_ && !run_.hints.empty() &&
                       run_.hints.back().sides[0].bits == a.bits &&
                       run_.hints.back().sides[0].origin == a.origin;
  if (repeats) {
    run_.hints.back() = hint;
  } else if (run_.hints.size() < kMostHints) {
    run_.hints.push_back(hint);
  } else {
    return;
  }
  undecided_ = true;
}

void Arithmetic::note_branch(const Site& site, bool taken) {
  if (!std::exchange(undecided_, false) || run_.hints.empty()) return;
  last_mask_ = 0;
  // The first turns of a loop say all that its later ones would.
  if (site.counts[0] + site.counts[1] >= 4) return run_.hints.pop_back();
  run_.hints.back().site = &site;
  run_.hints.back().taken = taken;
}

void Arithmetic::apply(const MicroOp& op, const Value& a, const Value& b, const Value& c,
                       Value& result) {
  if (op.op == Op::kSelect) {
    result = c.bits != 0 ? a : b;
    if (c.unset != 0) result.unset = low_bits(width_);
    result.traits |= c.traits & kDoubtful;
    return;
  }
  result = {.bits = compute(op.op, a.bits, b.bits, c.bits, width_)};
  const int traits = a.traits | b.traits;
  result.traits = traits & kDoubtful;
  if ((a.unset | b.unset) != 0) result.unset = unset_bits(op.op, a, b);
  if ((traits & kLinear) != 0 && pairing_.kinship() == Kinship::kSource &&
      pairing_.library(side_, *run_.last->owner) != Library::kOnIntegers) {
    for (const auto& [one, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
      const bool is_count = one == &b && op.op >= Op::kShiftLeft && op.op <= Op::kShiftRightSigned;
      if ((one->traits & kLinear) != 0 && !is_count)
        run_.habits.note(op.op, *one, *other, world_.input().slots[one->origin - 1].value, width_);
    }
  }
  if (op.op == Op::kAdd || op.op == Op::kSubtract) return add(op, a, b, result);
  if (a.is_address() || b.is_address()) with_address(op.op, a, b, result);
  const int if_wrapped = (traits & kWrapped) != 0 ? kSuspect : 0;
  switch (op.op) {
    case Op::kLessSigned:
      result.traits |= if_wrapped;
      [[fallthrough]];
    case Op::kEqual:
    case Op::kLess:
      note_comparison(a, b);
      return;
    case Op::kSubtractOverflows:
      result.traits |= if_wrapped;
      return;
    case Op::kSign:
    case Op::kBit:
    case Op::kAddCarries:
    case Op::kAddOverflows:
      return;
    default:
      break;
  }
  inherit(result, a.origin != 0 ? a : b, a.origin != 0 ? b : a);
  switch (op.op) {
    case Op::kAnd:
      if (result.origin != 0) last_mask_ = a.origin != 0 ? b.bits : a.bits;
      if ((b.bits | 0xff) == low_bits(width_)) result.traits |= a.traits & kMayPoint;
      break;
    case Op::kOr:
      if (b.bits < kSmallNumber || a.bits == 0) result.traits |= traits & kMayPoint;
      if ((a.origin == 0 ? a : b).bits >= kDeviceBase && (a.origin == 0 ? b : a).bits < kDeviceBase)
        result.traits |= kDevice;
      break;
    case Op::kShiftLeft:
    case Op::kShiftRight:
    case Op::kShiftRightSigned:
      if (b.bits >= static_cast<uint64_t>(width_) && !op.immediate) result.traits |= kSuspect;
      if (op.op == Op::kShiftRightSigned) result.traits |= if_wrapped;
      if (a.origin == 0 || b.bits >= 64) break;
      result.shift += static_cast<int>(op.op == Op::kShiftLeft ? b.bits : -b.bits);
      if (b.origin == 0) last_mask_ = compute(op.op, low_bits(width_), b.bits, 0, width_);
      break;
    case Op::kExtend:
      if (b.bits == 32)
        result.traits |= result.bits != a.bits ? kWrapped : a.traits & (kLinear | kMayPoint);
      break;
    case Op::kMultiply:
      if (__int128_t{signed_of(a.bits, width_)} * signed_of(b.bits, width_) !=
              signed_of(result.bits, width_) ||
          if_wrapped != 0)
        result.traits |= kWrapped;
      break;
    case Op::kDivide:
    case Op::kDivideSigned:
      if (b.bits == 0) run_.doubt("it divides by zero");
      if (op.op == Op::kDivideSigned) result.traits |= if_wrapped;
      break;
    case Op::kFloatCompare:
      note_comparison(a, b);
      result.origin = result.other = 0;
      break;
    case Op::kFloatToInteger:
      if (is_nan(a.bits) || (a.bits & 0x7fffffff) >= 0x4f000000 || (b.bits == 0 && bit(a.bits, 31)))
        result.traits |= kSuspect;
      break;
    default:
      // Which NaN comes out depends on the order of the operands.
      if (op.op >= Op::kFloatAdd && op.op <= Op::kFloatRoot && is_nan(result.bits))
        result.traits |= kSuspect;
      if (op.op != Op::kFloatFused) break;
      run_.fused = true;
      result.traits |= c.traits & kDoubtful;
      if (c.unset != 0) result.unset = low_bits(width_);
  }
}

}  // namespace optswarm::emulator
