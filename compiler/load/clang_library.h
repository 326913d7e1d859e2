// Clang as a library. Starting its program takes several times as long as compiling a small file.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "system/files.h"

namespace optswarm {

/// The stamp_of each file that a compilation read or looked for.
using Stamps = std::map<std::string, std::string>;

/// What the command `argv` of clang would print if it ran in `directory`. Nothing if it fails, or
/// if it needs a process of its own. It changes this process's folder meanwhile. `messages` gets
/// its warnings.
std::optional<std::string> compile_in_process(const std::vector<std::string>& argv,
                                              const fs::path& directory, Stamps& stamps,
                                              std::string* messages = nullptr);

}  // namespace optswarm
