// Asks a build's own compiler what its command line leaves unsaid.
#pragma once

#include <string>
#include <vector>

#include "project/compiler_args.h"

namespace optswarm {

/// The flags with which `clang` reads and compiles a source as `compiler` does with `flags`: those
/// of a wrapper script, or a GCC's target, include folders and ABI defaults. Throws a usage Error
/// if the compiler cannot be asked, or clang cannot match its ABI. Thread-safe.
std::vector<std::string> flags_as_compiler(const std::string& compiler,
                                           const std::vector<std::string>& flags,
                                           const std::string& source, const fs::path& directory);

/// Whether `compiler` is the very clang that belongs to optswarm's LLVM, under one of its own
/// names.
bool is_own_clang(const std::string& compiler);

/// One of LLVM's programs, of the version that optswarm is linked with.
std::string llvm_tool(const std::string& name);

}  // namespace optswarm
