// The machine that the instruction sets' templates run on, to translate them into MicroOps.
//
// thumb.h and riscv.h say once what each instruction does, over any machine `M` with the members of
// Translator, and any `M::Value` with the operators of Term. They never branch on a value, so a
// solver's terms would serve as well. Registers are read as they were before the instruction.
#pragma once

#include <concepts>
#include <utility>

#include "check/emulator/micro_ops.h"

namespace optswarm::emulator {

class Translator;

/// A word: a constant, a register, or the result of an operation.
class Term {
 public:
  template <std::integral Integer>
  Term(Integer constant) : constant_(static_cast<uint64_t>(constant)) {}

  friend Term apply(Op op, const Term& a, const Term& b, const Term& c);
  friend Term apply(Op op, const Term& a, const Term& b) { return apply(op, a, b, 0); }
  friend Term apply(Op op, const Term& a) { return apply(op, a, 0, 0); }

  friend Term operator+(const Term& a, const Term& b) { return apply(Op::kAdd, a, b); }
  friend Term operator-(const Term& a, const Term& b) { return apply(Op::kSubtract, a, b); }
  friend Term operator*(const Term& a, const Term& b) { return apply(Op::kMultiply, a, b); }
  friend Term operator&(const Term& a, const Term& b) { return apply(Op::kAnd, a, b); }
  friend Term operator|(const Term& a, const Term& b) { return apply(Op::kOr, a, b); }
  friend Term operator^(const Term& a, const Term& b) { return apply(Op::kXor, a, b); }
  friend Term operator<<(const Term& a, const Term& b) { return apply(Op::kShiftLeft, a, b); }
  friend Term operator>>(const Term& a, const Term& b) { return apply(Op::kShiftRight, a, b); }
  friend Term operator~(const Term& a) { return a ^ -1; }
  friend Term shift_signed(const Term& a, const Term& b) {
    return apply(Op::kShiftRightSigned, a, b);
  }
  friend Term extend(const Term& a, int bits) { return apply(Op::kExtend, a, bits); }
  friend Term equal(const Term& a, const Term& b) { return apply(Op::kEqual, a, b); }
  friend Term less(const Term& a, const Term& b) { return apply(Op::kLess, a, b); }
  friend Term less_signed(const Term& a, const Term& b) { return apply(Op::kLessSigned, a, b); }
  friend Term choose(const Term& condition, const Term& a, const Term& b) {
    return apply(Op::kSelect, a, b, condition);
  }

 private:
  friend class Translator;
  static constexpr int kNoPlace = -1;

  Term(Translator* owner, int place, uint64_t constant)
      : owner_(owner), place_(place), constant_(constant) {}
  [[nodiscard]] bool is_constant() const { return place_ == kNoPlace; }

  /// Null for a bare integer. An operation needs one operand that has it.
  Translator* owner_ = nullptr;
  int place_ = kNoPlace;
  uint64_t constant_ = 0;
};

/// Collects the operations of one instruction.
class Translator {
 public:
  using Value = Term;

  Translator(Instruction& instruction, int width) : made_(instruction), width_(width) {}

  Term constant(uint64_t bits) { return {this, Term::kNoPlace, bits & low_bits(width_)}; }
  Term get(int number) { return {this, number, 0}; }
  void set(int number, const Term& value) { assigned_.emplace_back(number, value); }

  /// Without the sign.
  Term load(const Term& address, int bytes);
  void store(const Term& address, const Term& value, int bytes);
  /// The address of a constant among the code.
  Term literal(uint64_t address);

  void jump(const Term& target) { transfer(Instruction::Flow::kJump, target); }
  void call(const Term& target) { transfer(Instruction::Flow::kCall, target); }
  void leave(const Term& target) { transfer(Instruction::Flow::kReturn, target); }
  void branch(const Term& condition, uint64_t target);
  /// Comes first. The instruction does nothing unless the condition holds.
  void require(const Term& condition);
  Term system(SystemAction action, uint32_t number, const Term& operand);
  void trap();
  /// The instruction is unknown, undefined or unpredictable.
  void lack() { lacking_ = true; }

  /// Comes last.
  void finish();

 private:
  friend Term apply(Op op, const Term& a, const Term& b, const Term& c);

  Term emit(Op op, const Term& a, const Term& b, const Term& c, int bytes = 0);
  uint8_t place_of(const Term& term);
  void transfer(Instruction::Flow flow, const Term& target);
  void drop_unused();
  void assign(int number, const Term& value, size_t index);

  Instruction& made_;
  int width_;
  int next_place_ = kRegisters;
  bool lacking_ = false;
  std::vector<std::pair<int, Term>> assigned_;
};

}  // namespace optswarm::emulator
