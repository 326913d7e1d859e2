// A rule says that some code may be shorter. It is one line:
//
//   rv32: addi a, zero, x; bne b, a => addi b, b, -x; bne b, zero | a=x11 b=x10 x=3 | dead a b
//
// The letters from `a` on stand for any registers, and those from `x` on for any numbers. After
// the bars come the example on which it was found, and what nothing reads after that example.
// A rule states no conditions: each use is proved for its own registers and numbers.
#pragma once

#include <variant>

#include "rules/forms.h"
#include "rules/formula.h"

namespace optswarm::rules {

inline constexpr size_t kLongestWindow = 4;

/// A few instructions of a program, which can follow each other.
struct Window {
  const InstructionSet* set = nullptr;
  Sequence code;
  /// Those of its registers, and the flags, that nothing reads afterwards.
  Registers dead = 0;

  /// As its operands name them, the registers without repeats or the zero register.
  [[nodiscard]] std::vector<int64_t> registers() const;
  [[nodiscard]] std::vector<int64_t> numbers() const;
  /// That `shorter` can take its place. Nothing if that has no encoding.
  [[nodiscard]] std::optional<equivalence::Claim> claim_for(const Sequence& shorter) const;
  /// The same, in the first registers of each group.
  [[nodiscard]] Window canonical() const;

  /// As a rule without shorter code. The part before the first bar is its *shape*.
  [[nodiscard]] std::string text() const;
  /// Throws Error with the cause if it is no such text.
  static Window parse(std::string_view text);
};

class Rule {
 public:
  /// A place among the example's registers, or kZero; or a number.
  using Operand = std::variant<int, Formula>;
  static constexpr int kZero = -1;
  struct Step {
    const Form* form;
    std::vector<Operand> operands;
  };

  Rule(Window example, std::vector<Step> shorter)
      : example_(std::move(example)), shorter_(std::move(shorter)) {}
  /// Throws Error with the cause if it is no rule. It is not proved.
  static Rule parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  [[nodiscard]] const Window& example() const { return example_; }
  /// What it makes of a window that has the example's forms, if the registers match. That may have
  /// no encoding, or be wrong.
  [[nodiscard]] std::optional<Sequence> applied_to(const Window& window) const;
  /// The bytes by which it shortens its example.
  [[nodiscard]] int saves() const {
    return bytes_of(example_.code) - bytes_of(applied_to(example_).value());
  }
  /// Whether it makes its example shorter, and Z3 proves that right.
  [[nodiscard]] bool is_proved() const;

 private:
  Window example_;
  std::vector<Step> shorter_;
};

}  // namespace optswarm::rules
