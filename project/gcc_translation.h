// Has clang read a source as a GCC does: for its target and ABI, with its macros and its headers.
//
// Clang does not say that it is clang, so the source takes the branches that it takes for GCC, and
// `uint32_t` is the type that it is there.
#pragma once

#include <string>
#include <vector>

#include "project/compiler_args.h"

namespace optswarm {

struct Translation {
  /// For clang's driver, without the source and the output.
  std::vector<std::string> flags;
  std::vector<std::string> llc_flags;
  /// The last -O flag that GCC gets, or "-O0".
  std::string level = "-O0";
  bool wants_debug_information = false;
  /// Why clang may not stand in for GCC here; empty if it may.
  std::string doubt;
};

/// GCC and those of its flags that write no file.
std::vector<std::string> quiet_command(const CompilerArgs& args);

/// Asks the GCC of a quiet_command. Throws a usage Error if that does not answer.
Translation translate(const std::vector<std::string>& command, const std::string& source,
                      const fs::path& directory);

}  // namespace optswarm
