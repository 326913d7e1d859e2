#include "search/slices.h"

#include <algorithm>

#include "search/shares.h"

namespace optswarm {
namespace {

constexpr double kSliceWork = 1'500;

}  // namespace

std::vector<std::vector<int>> slices_of(const pb::Candidate& candidate,
                                        bool (*wanted)(const pb::FunctionPlan&)) {
  const double most = std::max(kSliceWork, whole_work(candidate) / (kMostSlices - 1));
  std::vector<std::vector<int>> slices;
  double work = most;
  for (int i = 0; i < candidate.functions_size(); ++i) {
    if (!wanted(candidate.functions(i))) continue;
    if (work >= most) {
      slices.emplace_back();
      work = 0;
    }
    slices.back().push_back(i);
    work += trial_work(candidate.functions(i));
  }
  return slices;
}

pb::Track slice_track(pb::ModuleEpisode::Kind kind, const pb::Candidate& candidate,
                      const std::vector<int>& slice) {
  pb::Track track;
  track.set_count(1);
  pb::ModuleEpisode& episode = *track.mutable_module();
  episode.set_kind(kind);
  *episode.mutable_plan() = candidate.module();
  pb::Candidate& part = *episode.add_entrants();
  for (const int function : slice) *part.add_functions() = candidate.functions(function);
  return track;
}

}  // namespace optswarm
