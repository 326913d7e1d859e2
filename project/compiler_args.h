#pragma once

#include <string>
#include <vector>

#include "system/files.h"

namespace optswarm {

/// A gcc-like compiler's command line, taken apart by clang's own table of options.
struct CompilerArgs {
  /// `words` may start with launchers such as ccache. Response files are read from `directory`.
  static CompilerArgs parse(const std::vector<std::string>& words, const fs::path& directory);

  /// The flags that make clang read the source as this compiler would: `flags`, after the target
  /// and language that the compiler's name implies.
  [[nodiscard]] std::vector<std::string> flags_for_clang(const std::string& source) const;

  std::string compiler;
  /// Without those that name outputs or ask for dependency files. A precompiled header gives way to
  /// its source, since it fits only the optimisation level that it was made at.
  std::vector<std::string> flags;
  std::vector<std::string> inputs;
  std::string output;
  /// It has -c, and nothing that stops it short of an object.
  bool makes_object = false;
  /// Nothing stops it short of a link.
  bool links = false;
  /// The last -O flag, as given; "-O0" if there is none.
  std::string level = "-O0";
  /// -fstack-usage
  bool writes_stack_usage = false;
  /// A flag for another file that describes the generated code, such as -save-temps.
  std::string by_product{};
  /// Where it lists the files that it read, for the build tool; empty if it does not.
  std::string dependency_file{};
  /// The last word on -flto is for it.
  bool lto = false;
  /// -MP: `dependency_file` has a rule for each file that it lists.
  bool lists_empty_rules = false;
};

/// Whether the file's name, or -x among `flags`, says that it is C or C++.
bool is_c_family(const std::string& file, const std::vector<std::string>& flags);

/// `words` with the content of each @FILE in its place. Throws a usage Error.
std::vector<std::string> expand_response_files(const std::vector<std::string>& words,
                                               const fs::path& directory);

}  // namespace optswarm
