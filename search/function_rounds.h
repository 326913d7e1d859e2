#pragma once

// The chains of a round, in which each function climbs by itself.

#include "proto/planner.h"
#include "search/rng.h"
#include "search/shares.h"

namespace optswarm {

/// In proportion to the trials that a function should get: its recent gain for each trial, as a
/// share of its size. With no gain it sinks as trials go by, but never to nothing.
double promise_of(const pb::FunctionPlan& function, const pb::FunctionScopeState::Function& known);

/// Gives an episode what is waiting to be tried, as far as its trials go. Only a function's first
/// chain takes what has gained before, so that those gains add up.
void add_waiting(const pb::Catalog& catalog, pb::FunctionScopeState::Function& known,
                 bool first_chain, pb::FunctionEpisode& episode);

/// Has the edits that gained in an episode wait to be tried on top of another's result.
void keep_edits(const pb::Outcome& outcome, pb::FunctionScopeState::Function& known);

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
