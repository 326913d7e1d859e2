#pragma once

#include <string>

#include "worker/host/slot.h"

namespace optswarm {

/// Carries a recipe out in a sandbox. Throws Error if it does not build.
pb::Build replay(Slot& slot, const pb::Program& program, const pb::Recipe& recipe);

/// Warns if the recipe was searched with another compiler than this.
void warn_of_other_compiler(const pb::Recipe& recipe, const std::string& file,
                            const std::string& compiler);

}  // namespace optswarm
