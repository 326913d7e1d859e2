// Adds recipes to the list of files that a compiler writes for its build tool.
#pragma once

#include <vector>

#include "project/compiler_args.h"

namespace optswarm {

/// Has the build tool make `object` again when one of `files` in `folder` changes or goes. The list
/// keeps its shape, since builds edit it with `sed`, and is never newer than the object.
void depend_on(const CompilerArgs& args, const fs::path& object, const fs::path& folder,
               const std::vector<fs::path>& files);

}  // namespace optswarm
