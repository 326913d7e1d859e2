// Windows and rules as text.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "rules/rule.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm::rules {
namespace {

constexpr std::string_view kRegisterNames = "abcdefghijkl";
constexpr std::string_view kZeroName = "zero";
constexpr std::string_view kNothing = "nothing";

using Words = std::vector<std::string>;
/// An instruction whose operands are still words.
using Spelled = std::pair<const Form*, Words>;

std::string text_of(const std::vector<Spelled>& code) {
  Words all;
  for (const auto& [form, words] : code) {
    std::string& text = all.emplace_back();
    auto word = words.begin();
    for (const char one : form->text)
      text += one == 'R' || one == 'N' ? *word++ : std::string(1, one);
  }
  return all.empty() ? std::string(kNothing) : fmt::format("{}", fmt::join(all, "; "));
}

std::string register_name(int place) {
  return std::string(place == Rule::kZero ? kZeroName : kRegisterNames.substr(place, 1));
}

/// Before the shorter code, and after it.
std::pair<std::string, std::string> halves_of(const Window& window) {
  const std::vector<int64_t> registers = window.registers();
  std::vector<Spelled> code;
  std::string example;
  std::string dead;
  for (size_t i = 0; i < registers.size(); ++i) {
    example += fmt::format(" {}={}{}", kRegisterNames[i], window.set->prefix, registers[i]);
    if ((window.dead >> registers[i] & 1) != 0) dead += fmt::format(" {}", kRegisterNames[i]);
  }
  const char* name = kNumberNames.begin();
  for (const Instance& one : window.code) {
    Words& words = code.emplace_back(one.form, Words()).second;
    for (const Field& field : one.form->fields) {
      const int64_t value = one.operands.at(words.size());
      const auto place = static_cast<int>(std::ranges::find(registers, value) - registers.begin());
      if (field.kind == Field::Kind::kRegister) {
        words.push_back(register_name(value == window.set->zero ? Rule::kZero : place));
        continue;
      }
      example += fmt::format(" {}={}", *name, value);
      words.emplace_back(1, *name++);
    }
  }
  if ((window.dead & window.set->flags()) != 0) dead += " flags";
  return {fmt::format("{}: {}", window.set->name, text_of(code)),
          fmt::format(" |{} | dead {}", example, dead.empty() ? kNothing : dead.substr(1))};
}

/// The words for the form's operands, if `text` is of that form.
std::optional<Words> operands_in(std::string_view text, std::string_view form) {
  Words words;
  for (; !form.empty(); form.remove_prefix(1)) {
    size_t length = 1;
    if (form[0] == 'R') {
      length = text.starts_with(kZeroName) ? kZeroName.size() : 1;
      if (length == 1 && (text.empty() || kRegisterNames.find(text[0]) == std::string_view::npos))
        return std::nullopt;
    } else if (form[0] == 'N') {
      // A formula may have brackets, but no comma or square one.
      length = form.starts_with("N(") ? text.rfind('(')
                                      : std::min(text.find_first_of(",]"), text.size());
      if (length > text.size()) return std::nullopt;
    } else if (!text.starts_with(form[0])) {
      return std::nullopt;
    }
    if (form[0] == 'R' || form[0] == 'N') words.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return text.empty() ? std::optional(words) : std::nullopt;
}

std::vector<Spelled> spelled(std::string_view text, const InstructionSet& set) {
  std::vector<Spelled> code;
  if (trim(text) == kNothing) return code;
  for (const std::string& part : split(text, ';')) {
    const std::string one(trim(part));
    const auto form = std::ranges::find_if(
        set.forms, [&](const Form& any) { return operands_in(one, any.text).has_value(); });
    if (form == set.forms.end())
      refuse("\"{}\" is no instruction that rules for {} have", one, set.name);
    code.emplace_back(&*form, operands_in(one, form->text).value());
  }
  if (code.size() > kLongestWindow) refuse("it has more than {} instructions", kLongestWindow);
  return code;
}

/// What the example gives each letter.
std::map<std::string, int64_t> values_in(std::string_view text, const InstructionSet& set) {
  std::map<std::string, int64_t> values;
  if (set.zero >= 0) values.emplace(kZeroName, set.zero);
  for (const std::string& word : shell_words(std::string(text))) {
    const bool is_register = kRegisterNames.find(word[0]) != std::string_view::npos;
    const std::string start =
        word.substr(0, 1) + "=" + std::string(is_register ? 1 : 0, set.prefix);
    int32_t value = 0;
    const char* end = word.data() + word.size();
    if (!word.starts_with(start) ||
        std::from_chars(word.data() + start.size(), end, value).ptr != end ||
        (is_register && (value < 0 || value >= equivalence::kNamedRegisters)))
      refuse("\"{}\" gives no letter a register or a number", word);
    values[word.substr(0, 1)] = value;
  }
  return values;
}

}  // namespace

std::string Window::text() const {
  const auto [first, second] = halves_of(*this);
  return first + second;
}

Window Window::parse(std::string_view text) {
  const size_t colon = text.find(':');
  const Words parts = split(text.substr(colon + 1), '|');
  if (colon == std::string_view::npos || parts.size() != 3)
    refuse("it is not of the form \"SET: CODE => CODE | EXAMPLE | dead NAMES\"");
  Window window{instruction_set_named(trim(text.substr(0, colon))), {}};
  if (window.set == nullptr)
    refuse("there are no rules for \"{}\", only for thumb1, thumb2 and rv32",
           trim(text.substr(0, colon)));
  const auto values = values_in(parts[1], *window.set);
  const auto value_of = [&](const std::string& name) {
    if (!values.contains(name)) refuse("its example says nothing of \"{}\"", name);
    return values.at(name);
  };
  for (const auto& [form, words] : spelled(parts[0], *window.set))
    std::ranges::transform(words, window.code.emplace_back(Instance{form}).operands.begin(),
                           value_of);
  if (window.code.empty() || !code_of(window.code)) refuse("its example has no encoding");
  for (const std::string& name : shell_words(parts[2])) {
    if (name == "flags") window.dead |= window.set->flags();
    if (name.size() == 1 && kRegisterNames.find(name) != std::string_view::npos)
      window.dead |= Registers{1} << value_of(name);
  }
  if (shell_words(window.text()) != shell_words(std::string(text)))
    refuse("its letters are not in the order in which they come, as in \"{}\"", window.text());
  return window;
}

std::string Rule::text() const {
  std::vector<Spelled> code;
  for (const Step& step : shorter_) {
    Words& words = code.emplace_back(step.form, Words()).second;
    for (const Operand& operand : step.operands) {
      const auto* formula = std::get_if<Formula>(&operand);
      words.push_back(formula != nullptr ? formula->text() : register_name(get<int>(operand)));
    }
  }
  const auto [first, second] = halves_of(example_);
  return first + " => " + text_of(code) + second;
}

Rule Rule::parse(std::string_view text) {
  const size_t arrow = text.find(" => ");
  const size_t bar = text.find(" | ", arrow);
  if (bar == std::string_view::npos)
    refuse("it is not of the form \"SET: CODE => CODE | EXAMPLE | dead NAMES\"");
  Window example = Window::parse(std::string(text.substr(0, arrow)).append(text.substr(bar)));
  std::vector<Step> shorter;
  for (const auto& [form, words] : spelled(text.substr(arrow + 3, bar - arrow - 3), *example.set)) {
    Step& step = shorter.emplace_back(Step{form, {}});
    for (const std::string& word : words) {
      const size_t place = kRegisterNames.find(word);
      if (form->fields[step.operands.size()].kind != Field::Kind::kRegister) {
        step.operands.emplace_back(Formula(word, example.numbers().size()));
      } else if (word == kZeroName ? example.set->zero >= 0 : place < example.registers().size()) {
        step.operands.emplace_back(word == kZeroName ? kZero : static_cast<int>(place));
      } else {
        refuse("its longer code has no register \"{}\"", word);
      }
    }
  }
  return {std::move(example), std::move(shorter)};
}

}  // namespace optswarm::rules
