#pragma once

// Rounds in which each function climbs by itself.

#include "proto/planner.h"
#include "worker/search/rng.h"

namespace optswarm {

using Yield = pb::FunctionScopeState::Yield;

/// Books work, in instructions compiled, and its gain. What is older than `memory` work fades.
void book(Yield& yield, double work, double gain, double memory);

/// The work of one trial on a function.
double trial_work(const pb::FunctionPlan& function);

/// Adds tracks worth about `work`, most of it for the functions that still gain.
void add_function_tracks(const Brief& brief, pb::StrategyState& state, double work, Rng& rng,
                         pb::Round& round);

/// The incumbent with each function's best outcome. Also updates what is known of the functions
/// and of the moves.
pb::Candidate absorb_function_tracks(pb::StrategyState& state, const pb::Round& round,
                                     const TrackBests& bests);

}  // namespace optswarm
