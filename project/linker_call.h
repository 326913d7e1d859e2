// What a link command asks of the linker itself.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "system/files.h"

namespace optswarm {

struct LinkerCall {
  /// Asks the compiler what it would run for `command`. Sources in it are compiled into `scratch`.
  /// Throws a usage Error with the compiler's words.
  static LinkerCall of(const std::vector<std::string>& command, const fs::path& directory,
                       const fs::path& scratch);

  [[nodiscard]] bool is_lld() const;
  [[nodiscard]] bool is_wasm() const;

  /// Has `change` rewrite each path in `arguments` that names a file or folder to read.
  void map_paths(const std::function<std::string(const std::string&)>& change);

  /// The linker, as the command would find it.
  std::string program;
  /// Those that decide the linked file, apart from the next.
  std::vector<std::string> arguments;
  /// Those for link-time optimisation, each as one word.
  std::vector<std::string> lto;
  /// Those that ask for a map file and the like, each as one word.
  std::vector<std::string> reports;
  std::string output = "a.out";
  /// The level at which wasm-opt follows the linker, or empty.
  std::string wasm_opt;
};

/// Whether the program is a linker itself, by its name.
bool is_linker(const std::string& program);

/// Whether an argument could make a linker write another file than its output, or run other code.
bool has_side_effects(const std::string& argument);

/// All that a link command would run, with response files read. Throws as LinkerCall::of does.
std::vector<std::string> spelled_out(const std::vector<std::string>& command,
                                     const fs::path& directory);

/// The file that a link command makes.
std::string output_of(const std::vector<std::string>& command, const fs::path& directory);

}  // namespace optswarm
