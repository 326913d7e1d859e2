#include "compiler/inspect/instruction.h"

#include <algorithm>
#include <charconv>

namespace optswarm::inspect {
namespace {

void read_constant(Operand& operand) {
  std::string_view digits = operand.word;
  const bool negative = digits.starts_with('-');
  if (negative) digits.remove_prefix(1);
  const bool hex = digits.starts_with("0x");
  if (hex) digits.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, hex ? 16 : 10);
  operand.is_constant = error == std::errc() && end == digits.end();
  operand.constant = static_cast<int64_t>(negative ? -value : value);
}

}  // namespace

void Instruction::transfer(bool loads, int number, int base, int64_t offset) {
  if (number == kNoRegister || base == kNoRegister) return;
  steps.push_back(
      {loads ? Step::Kind::kLoad : Step::Kind::kStore, number, base, kNoRegister, offset});
}

Text Text::parse(std::string_view printed) {
  Text text{.printed = std::string(printed)};
  Operand operand;
  for (const char letter : text.printed + " ") {
    if (std::string_view(" \t\n,[](){}!#$%*").find(letter) == std::string_view::npos) {
      operand.word += letter;
      continue;
    }
    if (text.mnemonic.empty()) {
      text.mnemonic = operand.word;
    } else if (!operand.word.empty()) {
      read_constant(operand);
      text.operands.push_back(operand);
    }
    operand.word.clear();
    if (letter == '[' || letter == '(') operand.in_address = true;
    if (letter == ']' || letter == ')') operand.in_address = false;
    if (letter == '{' || letter == '}') operand.in_list = letter == '{';
  }
  if (text.mnemonic.ends_with(".w")) text.mnemonic.resize(text.mnemonic.size() - 2);
  return text;
}

bool Text::is(std::initializer_list<std::string_view> names) const {
  return std::ranges::find(names, mnemonic) != names.end();
}

std::string Text::shape() const {
  std::string letters;
  for (const Operand& operand : operands) {
    const int kind = operand.number != kNoRegister ? 0 : (operand.is_constant ? 1 : 2);
    letters += (operand.in_address ? "RCW" : "rcw")[kind];
  }
  return letters;
}

void Text::aim(Instruction& instruction, Instruction::Flow flow) const {
  instruction.flow = flow;
  const Operand last = operands.empty() ? Operand() : operands.back();
  instruction.is_indirect = !last.is_constant || last.in_address;
  if (!instruction.is_indirect) instruction.target = last.constant;
  if (!last.in_address) instruction.via = last.number;
}

void read_indexed(const Text& text, bool loads, int width, Instruction& instruction) {
  const std::string shape = text.shape();
  const size_t place = shape.find_first_of("RCW");
  if (place == std::string::npos) return;
  const std::string address = shape.substr(place);
  if (address != "R" && address != "RC" && address != "Rc") return;
  const int base = text.number(place);
  const int64_t offset = address == "R" ? 0 : text.constant(place + 1);
  for (size_t i = 0; i < place && width > 0; ++i) {
    // The second of a pair would be loaded from what the first has made of the base.
    if (loads && place > 1 && text.number(i) == base) continue;
    instruction.transfer(loads, text.number(i), base,
                         (address == "Rc" ? 0 : offset) + static_cast<int64_t>(i) * width);
  }
  if (address == "Rc" || text.printed.ends_with('!')) instruction.add(base, base, offset);
}

}  // namespace optswarm::inspect
