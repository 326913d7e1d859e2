// How a rule's shorter code gets a number from those of the longer: "32-x", "clz(x)", "(x<<12)+y".
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace optswarm::rules {

/// A rule's numbers are named by these letters, in the order in which they come.
inline constexpr std::string_view kNumberNames = "xyzwvuts";

/// It has whole numbers, names, brackets, the signs - and ~, the functions `clz`, `ctz` and `ones`,
/// and + - & | ^ << >>, which all bind alike and from the left. It works on words of 32 bits.
class Formula {
 public:
  /// Throws Error if it is none, or names more than the first `numbers`.
  Formula(std::string_view text, size_t numbers);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] int32_t value(std::span<const int64_t> numbers) const;

 private:
  /// In postfix order. '#' is a constant, and '$' a name.
  struct Token {
    char sign;
    uint32_t number = 0;
  };

  void read_chain(std::string_view& rest, size_t numbers);
  void read_operand(std::string_view& rest, size_t numbers);

  std::string text_;
  std::vector<Token> tokens_;
};

/// Those that a search tries for so many numbers, with the plainest first.
const std::vector<Formula>& likely_formulas(size_t numbers);

}  // namespace optswarm::rules
