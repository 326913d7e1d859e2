// What the races so far say about each of a catalog's speed choices.
#pragma once

#include <vector>

#include "search/edits.h"

namespace optswarm {

using SpeedChoices = google::protobuf::RepeatedPtrField<pb::SpeedChoice>;
using Lessons = google::protobuf::RepeatedPtrField<pb::SpeedState::Lesson>;

/// `to` gained so much against `from`, give or take `error`. Both are sorted.
pb::SpeedState::Lesson lesson_of(const Indexes& from, const Indexes& to, double gain, double error);

/// A guess at each choice's gain, drawn from what the lessons leave likely if gains add up. Acting
/// on such guesses tries a choice as often as it may be the best (Thompson sampling).
std::vector<double> guess_gains(const SpeedChoices& choices, const Lessons& lessons, Rng& rng);

/// The mean of such guesses.
std::vector<double> likely_gains(const SpeedChoices& choices, const Lessons& lessons);

/// What `gains` promises for these choices together.
double worth_of(const Indexes& chosen, const std::vector<double>& gains);

/// `chosen` with the `count` changes that `gains` promises most for.
Indexes with_best_changes(Indexes chosen, const SpeedChoices& choices,
                          const std::vector<double>& gains, int count);

}  // namespace optswarm
