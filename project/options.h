// Clang's own table of options, without clang's headers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace optswarm {

/// One option of a command line, with its values.
struct ClangOption {
  /// As the table spells it, whichever alias was used: "-o", "-mcpu=". Empty for an input file.
  std::string name;
  std::vector<std::string> values;
  /// The words that gave it.
  std::vector<std::string> words;
  /// It only concerns the preprocessor, warnings or dependency files.
  bool is_for_source = false;

  [[nodiscard]] std::string value() const { return values.empty() ? "" : values[0]; }
  bool operator==(const ClangOption&) const = default;
};

enum class ClangMode : uint8_t { kDriver, kCc1 };

/// Throws a usage Error if the last option lacks its value.
std::vector<ClangOption> parse_options(const std::vector<std::string>& words, ClangMode mode);

/// The commands in what a compiler prints for -###.
std::vector<std::vector<std::string>> printed_commands(const std::string& text);

/// The words of a line, by the rules that GCC and clang have for response files.
std::vector<std::string> gnu_words(const std::string& line);

}  // namespace optswarm
