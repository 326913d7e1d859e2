#pragma once

#include <string>

#include "launcher/recipes.h"
#include "worker/host/slot.h"

namespace optswarm {

/// Carries a recipe out in a sandbox. Of `options`, those for shipping count. Throws Error if it
/// does not build.
pb::Build replay(Slot& slot, const pb::Program& program, const pb::Recipe& recipe,
                 pb::SearchOptions options = {});

}  // namespace optswarm
