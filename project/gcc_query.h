// What a GCC says of itself under a set of flags.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "system/files.h"

namespace optswarm {

/// By name; a macro with parameters has those in its name.
using Macros = std::map<std::string, std::string>;

/// Reads what `-E -dM` prints.
Macros macros_in(const std::string& text);

/// Whether the program is GCC's driver, by its name or else by its own words.
bool is_gcc(const std::string& compiler);

class GccQuery {
 public:
  /// `language` is "c" or "c++". Throws a usage Error if the command does not answer as GCC does.
  GccQuery(std::vector<std::string> command, const std::string& language,
           const fs::path& directory);

  [[nodiscard]] const Macros& macros() const { return macros_; }
  /// Empty if it is not defined.
  [[nodiscard]] std::string macro(const std::string& name) const;
  /// Such as "arm-none-eabi".
  [[nodiscard]] std::string target() const { return after("Target: "); }
  /// The command's flags, with the defaults that the driver adds.
  [[nodiscard]] std::vector<std::string> driver_flags() const;
  /// What the compiler proper gets, which includes all that specs add. Spaces split a word.
  [[nodiscard]] std::vector<std::string> compiler_flags() const;
  /// The folders that it searches for `#include "..."` alone, or else for any header, in order.
  [[nodiscard]] std::vector<std::string> include_folders(bool only_for_quotes) const;

 private:
  [[nodiscard]] std::string after(std::string_view label) const;

  std::string said_;
  Macros macros_;
};

}  // namespace optswarm
