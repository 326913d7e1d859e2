#include "rules/rule.h"

#include <algorithm>

#include "check/equivalence/solver.h"

namespace optswarm::rules {
namespace {

template <class Visit>
void for_each_operand(const Sequence& code, bool registers, const Visit& visit) {
  for (const Instance& one : code) {
    for (size_t i = 0; i < one.form->fields.size(); ++i) {
      if ((one.form->fields[i].kind == Field::Kind::kRegister) == registers)
        visit(one.operands.at(i));
    }
  }
}

}  // namespace

std::vector<int64_t> Window::registers() const {
  std::vector<int64_t> all;
  for_each_operand(code, true, [&](int64_t one) {
    if (one != set->zero && std::ranges::count(all, one) == 0) all.push_back(one);
  });
  return all;
}

std::vector<int64_t> Window::numbers() const {
  std::vector<int64_t> all;
  for_each_operand(code, false, [&](int64_t one) { all.push_back(one); });
  return all;
}

std::optional<equivalence::Claim> Window::claim_for(const Sequence& shorter) const {
  auto before = code_of(code);
  auto after = code_of(shorter);
  if (!before || !after) return std::nullopt;
  return equivalence::Claim{set->isa, std::move(*before), std::move(*after), ~dead};
}

Window Window::canonical() const {
  Window window{set, code, dead & set->flags()};
  std::array<int64_t, equivalence::kNamedRegisters> names{};
  std::vector<uint32_t> free = set->groups;
  for (const int64_t one : registers()) {
    names.at(one) = one;
    for (size_t group = 0; group < free.size(); ++group) {
      if (!emulator::bit(set->groups[group], static_cast<int>(one))) continue;
      names.at(one) = std::countr_zero(free[group]);
      free[group] &= free[group] - 1;
    }
    window.dead |= (dead >> one & 1) << names.at(one);
  }
  for (Instance& one : window.code) {
    for (size_t i = 0; i < one.form->fields.size(); ++i) {
      if (one.form->fields[i].kind == Field::Kind::kRegister)
        one.operands.at(i) = names.at(one.operands.at(i));
    }
  }
  return window;
}

std::optional<Sequence> Rule::applied_to(const Window& window) const {
  // By the example's register, the window's. Two may stand for one.
  std::array<int64_t, equivalence::kNamedRegisters> bound{};
  bound.fill(-1);
  if (example_.set->zero >= 0) bound.at(example_.set->zero) = example_.set->zero;
  for (size_t place = 0; place < window.code.size(); ++place) {
    const Instance& own = example_.code[place];
    for (size_t i = 0; i < own.form->fields.size(); ++i) {
      if (own.form->fields[i].kind != Field::Kind::kRegister) continue;
      const int64_t found = window.code[place].operands.at(i);
      const int64_t before = std::exchange(bound.at(own.operands.at(i)), found);
      if (before >= 0 && before != found) return std::nullopt;
    }
  }
  const std::vector<int64_t> registers = example_.registers();
  const std::vector<int64_t> numbers = window.numbers();
  Sequence made;
  for (const Step& step : shorter_) {
    Instance& one = made.emplace_back(Instance{step.form});
    std::ranges::transform(
        step.operands, one.operands.begin(), [&](const Operand& operand) -> int64_t {
          if (const auto* formula = std::get_if<Formula>(&operand)) return formula->value(numbers);
          return get<int>(operand) == kZero ? example_.set->zero
                                            : bound.at(registers[get<int>(operand)]);
        });
  }
  return made;
}

bool Rule::is_proved() const {
  const auto claim = example_.claim_for(applied_to(example_).value());
  return claim && saves() > 0 && equivalence::holds(*claim);
}

}  // namespace optswarm::rules
