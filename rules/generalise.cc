#include "rules/generalise.h"

#include <algorithm>

#include "check/emulator/value.h"

namespace optswarm::rules {
namespace {

constexpr int kTries = 120;

/// Such as programs have: small, a multiple of a word, one bit, a mask, or near the old one.
int64_t other_number(int64_t old, uint64_t chance) {
  const auto some = static_cast<int64_t>(chance >> 8 & 15);
  const std::array<int64_t, 10> all{some,
                                    4 * some,
                                    int64_t{1} << some,
                                    (int64_t{2} << some) - 1,
                                    old + 1,
                                    old + 4,
                                    old - 4,
                                    2 * old,
                                    some + 16,
                                    -some};
  return all.at(chance % all.size());
}

/// The window with one or two other numbers.
std::vector<Window> neighbours_of(const Window& window) {
  std::vector<Window> all;
  const size_t count = window.numbers().size();
  for (uint64_t trial = 0; count > 0 && trial < kTries; ++trial) {
    Window other = window;
    const uint64_t first = emulator::mix(trial) % count;
    const uint64_t second = trial % 2 == 0 ? first : emulator::mix(trial, 1) % count;
    uint64_t place = 0;
    for (Instance& one : other.code) {
      for (size_t i = 0; i < one.form->fields.size(); ++i) {
        if (one.form->fields[i].kind == Field::Kind::kRegister) continue;
        // Numbers that were equal often change together.
        if (place == first || place == second)
          one.operands.at(i) = other_number(one.operands.at(i),
                                            emulator::mix(trial, trial % 4 == 1 ? 2 : 2 + place));
        ++place;
      }
    }
    if (code_of(other.code)) all.push_back(std::move(other));
  }
  return all;
}

ptrdiff_t served_by(const Rule& rule, const std::vector<Window>& windows,
                    const std::vector<equivalence::Input>& inputs) {
  return std::ranges::count_if(windows, [&](const Window& window) {
    const auto claim = window.claim_for(rule.applied_to(window).value());
    return claim && equivalence::passes(*claim, inputs) &&
           equivalence::passes(*claim, equivalence::test_inputs(window.set->isa, window.numbers()));
  });
}

}  // namespace

Rule generalised(const Window& window, const Sequence& shorter) {
  const std::vector<int64_t> registers = window.registers();
  const std::vector<int64_t> numbers = window.numbers();
  const std::vector<Formula>& formulas = likely_formulas(numbers.size());
  std::vector<Rule::Step> steps;
  for (const Instance& one : shorter) {
    std::vector<Rule::Operand>& operands = steps.emplace_back(Rule::Step{one.form, {}}).operands;
    for (const Field& field : one.form->fields) {
      const int64_t value = one.operands.at(operands.size());
      const auto place = static_cast<int>(std::ranges::find(registers, value) - registers.begin());
      if (field.kind == Field::Kind::kRegister) {
        operands.emplace_back(value == window.set->zero ? Rule::kZero : place);
      } else {
        operands.emplace_back(*std::ranges::find(
            formulas, value, [&](const Formula& any) { return any.value(numbers); }));
      }
    }
  }
  const std::vector<Window> neighbours = neighbours_of(window);
  const std::vector<equivalence::Input> inputs = equivalence::test_inputs(window.set->isa, {});
  ptrdiff_t most = served_by({window, steps}, neighbours, inputs);
  for (Rule::Step& step : steps) {
    for (Rule::Operand& operand : step.operands) {
      if (!holds_alternative<Formula>(operand)) continue;
      for (const Formula& formula : formulas) {
        if (formula.value(numbers) != get<Formula>(operand).value(numbers)) continue;
        Rule::Operand before = std::exchange(operand, formula);
        const ptrdiff_t served = served_by({window, steps}, neighbours, inputs);
        if (served <= most) operand = std::move(before);
        most = std::max(most, served);
      }
    }
  }
  return {window, std::move(steps)};
}

}  // namespace optswarm::rules
