// What only whole builds can tell about the best candidate of a search for size.
#pragma once

#include "worker/episodes/judge.h"

namespace optswarm {

/// For --max-slowdown: the pairs of runs that judge one recipe; and how many recipes a search under
/// --time builds on the way to one that is fast enough, with the first and the one for the profile.
inline constexpr int kSpeedTrialPairs = 10;
inline constexpr int kUsualSpeedTrials = 4;

/// Its recipe: without our choices that make the file larger, and within --max-slowdown as far as
/// that can be had. Throws Error if it does not build or run.
pb::Recipe refined(Judge& judge, const pb::Candidate& candidate);

/// A faster recipe than one whose `build` takes longer than the baseline by the share `slowdown`.
/// Once the time is up, it spares all functions that ran, and tries nothing.
std::optional<pb::Recipe> sped_up(Judge& judge, const pb::Recipe& recipe, const pb::Build& build,
                                  double slowdown);

}  // namespace optswarm
