#include "check/emulator/translator.h"

#include <algorithm>
#include <bitset>

#include "check/emulator/riscv_compressed.h"
#include "check/emulator/thumb.h"

namespace optswarm::emulator {
namespace {

constexpr int kPlaces = 256;

bool is_commutative(Op op) {
  return op == Op::kAdd || op == Op::kMultiply || op == Op::kAnd || op == Op::kOr ||
         op == Op::kXor || op == Op::kEqual;
}

bool has_third(Op op) { return op == Op::kSelect || op == Op::kFloatFused; }

template <class Visit>
void for_each_operand(MicroOp& op, const Visit& visit) {
  if (op.op != Op::kConstant && op.op != Op::kTrap) visit(op.a);
  if (!op.immediate) visit(op.b);
  if (has_third(op.op)) visit(op.c);
}

}  // namespace

Term apply(Op op, const Term& a, const Term& b, const Term& c) {
  Translator& owner = *(a.owner_ != nullptr ? a : (b.owner_ != nullptr ? b : c)).owner_;
  const uint64_t mask = low_bits(owner.width_);
  if (a.is_constant() && b.is_constant() && c.is_constant() && op < Op::kAddress) {
    return owner.constant(
        compute(op, a.constant_ & mask, b.constant_ & mask, c.constant_ & mask, owner.width_));
  }
  if (a.is_constant() && is_commutative(op)) return apply(op, b, a, c);
  // Adding zero stays, since it may complete an address.
  const bool zero_is_neutral = op >= Op::kOr && op <= Op::kShiftRightSigned;
  if (zero_is_neutral && b.is_constant() && b.constant_ == 0) return a;
  return owner.emit(op, a, b, c);
}

uint8_t Translator::place_of(const Term& term) {
  if (!term.is_constant()) return term.place_;
  return emit(Op::kConstant, get(0), term, 0).place_;
}

Term Translator::emit(Op op, const Term& a, const Term& b, const Term& c, int bytes) {
  MicroOp made{.op = op, .a = place_of(a), .bytes = static_cast<uint8_t>(bytes)};
  made.immediate = b.is_constant();
  if (made.immediate) made.constant = b.constant_ & low_bits(width_);
  if (!made.immediate) made.b = b.place_;
  if (has_third(op)) made.c = place_of(c);
  if (next_place_ == MicroOp::kNoPlace) lack();
  made.to = lacking_ ? kRegisters : next_place_++;
  made_.ops.push_back(made);
  return {this, made.to, 0};
}

Term Translator::load(const Term& address, int bytes) {
  made_.loads = true;
  return emit(Op::kLoad, address, 0, 0, bytes);
}

void Translator::store(const Term& address, const Term& value, int bytes) {
  made_.acts = true;
  emit(Op::kStore, address, value, 0, bytes);
}

Term Translator::literal(uint64_t address) {
  made_.literal = address & low_bits(width_);
  return emit(Op::kAddress, address, 0, 0);
}

void Translator::transfer(Instruction::Flow flow, const Term& target) {
  made_.flow = flow;
  if (target.is_constant()) made_.target = target.constant_ & low_bits(width_) & ~1ULL;
  emit(Op::kJump, target, 0, 0);
}

void Translator::branch(const Term& condition, uint64_t target) {
  made_.flow = Instruction::Flow::kJump;
  made_.conditional = true;
  made_.target = target & low_bits(width_);
  emit(Op::kBranch, condition, target, 0);
}

void Translator::require(const Term& condition) {
  made_.conditional = true;
  emit(Op::kRequire, condition, 0, 0);
}

Term Translator::system(SystemAction action, uint32_t number, const Term& operand) {
  made_.acts = true;
  return emit(Op::kSystem, operand, static_cast<uint32_t>(action) | (number << 8), 0);
}

void Translator::trap() {
  made_.flow = Instruction::Flow::kTrap;
  emit(Op::kTrap, get(0), 0, 0);
}

void Translator::drop_unused() {
  std::bitset<kPlaces> used;
  for (const auto& [number, value] : assigned_) {
    if (!value.is_constant()) used.set(value.place_);
  }
  for (size_t i = made_.ops.size(); i-- > 0;) {
    MicroOp& op = made_.ops[i];
    if (op.op < Op::kLoad && !used[op.to]) {
      made_.ops.erase(made_.ops.begin() + static_cast<ptrdiff_t>(i));
    } else {
      for_each_operand(op, [&](uint8_t place) { used.set(place); });
    }
  }
  for (int number = 0; number < kRegisters; ++number)
    made_.reads |= static_cast<Registers>(used[number]) << number;
}

/// Has the operation that makes the value write the register, unless its old value is still needed.
void Translator::assign(int number, const Term& value, size_t index) {
  made_.writes |= Registers{1} << number;
  auto& ops = made_.ops;
  const auto maker = std::ranges::find(ops, value.place_, &MicroOp::to);
  bool direct = value.place_ >= kRegisters && maker != ops.end();
  for (auto later = maker; direct && ++later != ops.end();)
    for_each_operand(*later, [&](uint8_t place) { direct &= place != number; });
  for (size_t other = 0; other < assigned_.size(); ++other) {
    const auto& [register_number, term] = assigned_[other];
    direct &= other == index ||
              (term.place_ != number && term.place_ != value.place_ && register_number != number);
  }
  if (!direct) {
    ops.push_back({.op = value.is_constant() ? Op::kConstant : Op::kCopy,
                   .to = static_cast<uint8_t>(number),
                   .a = static_cast<uint8_t>(std::max(value.place_, 0)),
                   .immediate = true,
                   .constant = value.constant_ & low_bits(width_)});
    return;
  }
  maker->to = number;
  for (auto later = maker + 1; later != ops.end(); ++later)
    for_each_operand(*later,
                     [&](uint8_t& place) { place = place == value.place_ ? number : place; });
}

void Translator::finish() {
  // A register that is both copied and overwritten needs a temporary.
  for (auto& [number, value] : assigned_) {
    if (assigned_.size() > 1 &&
        std::ranges::count(assigned_, value.place_, &std::pair<int, Term>::first) != 0)
      value = emit(Op::kCopy, value, 0, 0);
  }
  if (lacking_) {
    made_.flow = Instruction::Flow::kLacking;
    made_.ops.clear();
    return;
  }
  drop_unused();
  for (size_t i = 0; i < assigned_.size(); ++i) assign(assigned_[i].first, assigned_[i].second, i);
}

Instruction decode(Isa isa, uint64_t address, uint32_t bytes, uint8_t it_state) {
  Instruction made;
  made.address = address;
  made.it_state = it_state;
  const bool wide = isa == Isa::kThumb ? thumb::is_wide(bytes) : (bytes & 3) == 3;
  made.size = wide ? 4 : 2;
  made.encoding = wide ? bytes : bytes & 0xffff;
  Translator translator(made, word_bits(isa));
  if (isa == Isa::kThumb) {
    made.next_it_state = thumb::execute(translator, address, made.encoding, it_state);
  } else {
    riscv::Hart<Translator> hart{translator, address, address + made.size, word_bits(isa)};
    wide ? riscv::execute(hart, made.encoding) : riscv::execute_compressed(hart, made.encoding);
  }
  translator.finish();
  return made;
}

}  // namespace optswarm::emulator
