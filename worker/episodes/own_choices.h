// A search counts each function alone, so it does not see what a choice does to the whole file.
// Our outliner takes the place of LLVM's, which is the better one on some code; packing keeps the
// linker from folding; and shared prologues bring their library in.
#pragma once

#include <functional>
#include <vector>

#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Tries the recipe without each such choice in turn, and leaves out those that make the file
/// larger. `size_of` is kInvalidScore for one that does not build.
pb::Recipe without_losing_choices(pb::Recipe recipe,
                                  const std::function<int64_t(const pb::Recipe&)>& size_of);

}  // namespace optswarm
