#pragma once

#include <string>
#include <vector>

#include "compiler/link/wrapper_files.h"

namespace optswarm {

/// The linker command in which rustc's link command ends. A project's linker may be any script, so
/// the only way to learn that is to run it, with its output in a scratch folder. Throws a usage
/// Error if the script also changes the file.
std::vector<std::string> linker_behind(std::vector<std::string> command, const fs::path& directory,
                                       std::vector<std::string> environment, WrapperFiles& files);

}  // namespace optswarm
