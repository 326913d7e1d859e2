// Ties a recipe to the code that passed the checks. A recipe names our passes, not their results,
// so another release may make other code of it, which the user's --check has never seen.
#pragma once

#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Sets Recipe.checked and passes_version, once all its other fields are as they will stay.
void note_checked(const pb::Program& program, const pb::Build& build, pb::Recipe& recipe);

/// Build.drift. It is empty for a program or recipe that has been edited since it was checked.
std::string drift_of(const pb::Program& program, const pb::Recipe& recipe, const pb::Build& build);

/// A sentence for each thing that a guard, the audit or the proof has overruled.
std::vector<std::string> overruled_in(const pb::Build& build);

}  // namespace optswarm
