#pragma once

#include <string>

#include "launcher/recipes.h"
#include "worker/host/slot.h"

namespace optswarm {

/// Carries a recipe out in a sandbox. Of `options`, those for shipping count. Throws Error if it
/// does not build.
pb::Build replay(Slot& slot, const pb::Program& program, const pb::Recipe& recipe,
                 pb::SearchOptions options = {});

/// The same, and then runs the result's IR and machine code as a search runs its winner's. Throws
/// Error if either differs.
pb::Verdict replay_and_compare(Slot& slot, const pb::Program& program, const pb::Recipe& recipe,
                               pb::SearchOptions options);

}  // namespace optswarm
