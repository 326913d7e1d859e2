#include "rules/formula.h"

#include <bit>
#include <charconv>
#include <map>

#include "system/error.h"

namespace optswarm::rules {
namespace {

constexpr size_t kLongest = 64;
using Signs = std::initializer_list<std::pair<std::string_view, char>>;

bool take(std::string_view& rest, std::string_view start) {
  if (!rest.starts_with(start)) return false;
  rest.remove_prefix(start.size());
  return true;
}

/// 0 if it begins with none.
char take_any(std::string_view& rest, Signs signs) {
  for (const auto& [text, sign] : signs) {
    if (take(rest, text)) return sign;
  }
  return 0;
}

uint32_t of_one(char sign, uint32_t a) {
  switch (sign) {
    case 'n':
      return -a;
    case '~':
      return ~a;
    case 'l':
      return std::countl_zero(a);
    case 't':
      return std::countr_zero(a);
    default:
      return std::popcount(a);
  }
}

uint32_t of_two(char sign, uint32_t a, uint32_t b) {
  switch (sign) {
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '&':
      return a & b;
    case '|':
      return a | b;
    case '^':
      return a ^ b;
    case '<':
      return b < 32 ? a << b : 0;
    default:
      return b < 32 ? a >> b : 0;
  }
}

std::vector<Formula> make_formulas(size_t numbers) {
  std::vector<Formula> all;
  const auto for_each_one = [&](std::initializer_list<const char*> shapes) {
    for (const char* shape : shapes) {
      for (const char name : kNumberNames.substr(0, numbers))
        all.emplace_back(fmt::format(fmt::runtime(shape), name), numbers);
    }
  };
  const auto for_each_two = [&](std::initializer_list<const char*> shapes) {
    for (const char* shape : shapes) {
      for (const char a : kNumberNames.substr(0, numbers)) {
        for (const char b : kNumberNames.substr(0, numbers)) {
          if (a != b) all.emplace_back(fmt::format(fmt::runtime(shape), a, b), numbers);
        }
      }
    }
  };
  for_each_one({"{}"});
  for (const char* constant : {"0", "1", "31"}) all.emplace_back(constant, numbers);
  for_each_one({"-{}", "clz({})", "ctz({})", "32-{}", "{}+1", "{}-1", "~{}"});
  for_each_two({"{}+{}", "{}-{}", "32-{}-{}"});
  for_each_one({"31-{}", "ones({})", "ctz({})+1", "32-ctz({})", "clz(~{})", "ctz(~{})", "1<<{}",
                "(1<<{})-1", "{}&255", "{}|-256", "~{}&255"});
  for_each_two({"{}<<{}", "{}>>{}", "{}&{}", "{}|{}", "{}^{}", "ctz({})+{}", "clz({})+{}",
                "clz({})-{}", "ctz({})-{}", "-{}-{}", "clz(({}<<12)+{})", "ctz(({}<<12)+{})"});
  for (const char* constant : {"-1", "2", "8", "16", "24", "255"})
    all.emplace_back(constant, numbers);
  return all;
}

}  // namespace

Formula::Formula(std::string_view text, size_t numbers) : text_(text) {
  if (text.size() > kLongest) refuse("a formula has more than {} characters", kLongest);
  read_chain(text, numbers);
  if (!text.empty()) refuse("\"{}\" is no formula", text_);
}

void Formula::read_chain(std::string_view& rest, size_t numbers) {
  read_operand(rest, numbers);
  while (
      const char sign = take_any(
          rest,
          {{"+", '+'}, {"-", '-'}, {"&", '&'}, {"|", '|'}, {"^", '^'}, {"<<", '<'}, {">>", '>'}})) {
    read_operand(rest, numbers);
    tokens_.push_back({sign});
  }
}

void Formula::read_operand(std::string_view& rest, size_t numbers) {
  if (const char sign =
          take_any(rest, {{"-", 'n'}, {"~", '~'}, {"clz", 'l'}, {"ctz", 't'}, {"ones", 'o'}})) {
    read_operand(rest, numbers);
    return tokens_.push_back({sign});
  }
  if (take(rest, "(")) {
    read_chain(rest, numbers);
    if (!take(rest, ")")) refuse("\"{}\" lacks a closing bracket", text_);
    return;
  }
  const size_t name = rest.empty() ? numbers : kNumberNames.find(rest[0]);
  if (name < numbers) {
    rest.remove_prefix(1);
    return tokens_.push_back({'$', static_cast<uint32_t>(name)});
  }
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
  if (error != std::errc()) refuse("\"{}\" is no formula of the rule's own numbers", text_);
  rest.remove_prefix(end - rest.begin());
  tokens_.push_back({'#', number});
}

int32_t Formula::value(std::span<const int64_t> numbers) const {
  std::array<uint32_t, kLongest> stack{};
  size_t top = 0;
  for (const auto& [sign, number] : tokens_) {
    if (sign == '#' || sign == '$') {
      stack.at(top++) = sign == '#' ? number : numbers[number];
    } else if (std::string_view("n~lto").find(sign) != std::string_view::npos) {
      stack.at(top - 1) = of_one(sign, stack.at(top - 1));
    } else {
      --top;
      stack.at(top - 1) = of_two(sign, stack.at(top - 1), stack.at(top));
    }
  }
  return static_cast<int32_t>(stack[0]);
}

const std::vector<Formula>& likely_formulas(size_t numbers) {
  static thread_local std::map<size_t, std::vector<Formula>> known;
  const auto [entry, fresh] = known.try_emplace(numbers);
  if (fresh) entry->second = make_formulas(numbers);
  return entry->second;
}

}  // namespace optswarm::rules
