#pragma once

#include <string>
#include <vector>

#include "system/files.h"

namespace optswarm {

/// A gcc-like compiler's command line, taken apart.
struct CompilerArgs {
  /// `words` may start with launchers such as ccache. Response files are read from `directory`.
  static CompilerArgs parse(const std::vector<std::string>& words, const fs::path& directory);

  /// The flags that make clang read the source as this compiler would: `flags`, after the target
  /// and language that the compiler's name implies.
  [[nodiscard]] std::vector<std::string> flags_for_clang(const std::string& source) const;

  std::string compiler;
  /// Without those that name outputs or ask for dependency files.
  std::vector<std::string> flags;
  std::vector<std::string> inputs;
  std::string output;
  /// It has -c, and nothing that stops it short of an object.
  bool makes_object = false;
};

/// Whether the file's name, or -x among `flags`, says that it is C or C++.
bool is_c_family(const std::string& file, const std::vector<std::string>& flags);

}  // namespace optswarm
