// Cuts work on all of a candidate's functions into tasks that can run at once.
#pragma once

#include <vector>

#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// From this work on, slices pay.
inline constexpr double kWorthSlicing = 8'000;
inline constexpr uint64_t kMostSlices = 1024;
/// Without a clock, shortening takes one step for so many of the search.
inline constexpr uint64_t kStepsPerShortening = 50;

/// The places of the functions that are `wanted`, in slices of about a tenth of a second.
std::vector<std::vector<int>> slices_of(const pb::Candidate& candidate,
                                        bool (*wanted)(const pb::FunctionPlan&));

/// An episode on one of them.
pb::Track slice_track(pb::ModuleEpisode::Kind kind, const pb::Candidate& candidate,
                      const std::vector<int>& slice);

}  // namespace optswarm
