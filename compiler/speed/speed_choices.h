// Where a program's time goes, and what a search for speed may try there.
#pragma once

#include "compiler/emit/guards.h"

namespace optswarm {

/// Sets Survey.heat for the functions of the baseline. Throws Error if it gets no profile.
void find_heat(Toolchain& tools, const Environment::Workloads& run, pb::Prepared& prepared);

/// Gives the catalog its profile and its speed choices. Without a profile it guesses where the time
/// goes, and says so in the survey's notes.
void add_speed_choices(Toolchain& tools, const Environment::Workloads& run, pb::Prepared& prepared);

/// Adds a plan's speed choices to its recipe.
void spell_speed_choices(const pb::ModulePlan& plan, const pb::Catalog& catalog,
                         pb::Recipe& recipe);

}  // namespace optswarm
