#pragma once

// The chains of a round, in which each function climbs by itself.

#include "proto/planner.h"
#include "search/rng.h"
#include "search/shares.h"

namespace optswarm {

/// Adds chains worth about `work`, most of it for the functions that still gain. All first steps
/// come before all second ones. A function that is about to change saves its share for later.
void add_function_tracks(const Brief& brief, pb::StrategyState& state, double work, Rng& rng,
                         pb::Round& round);

/// Counts an earlier search's trials for the incumbent's functions that no edit has changed, so
/// that the others get most of the work.
void cool_unedited(const pb::Candidate& earlier, pb::StrategyState& state);

/// Counts so many trials of other searches as a function's own, unless it has had more.
void count_trials(const pb::FunctionPlan& function, double trials,
                  pb::FunctionScopeState::Function& known);

/// Adds an episode for each function that has genomes waiting, which tries only those.
void add_waiting_genomes(pb::StrategyState& state, pb::Round& round);

/// Whether a search that began from the memory has to try the presets too, in its next round.
bool presets_are_due(const Brief& brief, const pb::StrategyState& state);

/// The incumbent with each function's best outcome. Also updates what is known of the functions.
pb::Candidate absorb_function_tracks(pb::StrategyState& state, const pb::Round& round,
                                     const TrackBests& bests);

}  // namespace optswarm
