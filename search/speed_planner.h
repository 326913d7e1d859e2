#pragma once

#include "search/module_planners.h"

namespace optswarm {

/// `auto` for run time. Each round links a few variants of the champion, and races those of the
/// round before against it. The champion has to defend itself in every race, so one that won by
/// luck does not stay. A backend without speed choices is searched at module scope.
class SpeedPlanner final : public ClimbingPlanner {
 public:
  pb::Round plan(const Brief& brief, pb::StrategyState& state) const override;
  void absorb(const Brief& brief, pb::StrategyState& state, const pb::Round& round,
              const TrackBests& bests) const override;

 private:
  static void take_race(const Brief& brief, pb::StrategyState& state, const pb::ModuleEpisode& race,
                        const pb::Outcome& outcome);
};

}  // namespace optswarm
