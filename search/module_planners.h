#pragma once

#include "proto/planner.h"

namespace optswarm {

/// Keeps the best built pipeline of each round.
class ModulePlanner : public Planner {
 public:
  void absorb(const Brief& brief, pb::StrategyState& state, const pb::Round& round,
              const TrackBests& bests) const override;
  [[nodiscard]] std::vector<pb::Candidate> proposals(const pb::StrategyState& state) const override;
  [[nodiscard]] int64_t estimate(const pb::StrategyState& state) const override;

 protected:
  /// A round without tracks, from the incumbent: at first, the baseline.
  static pb::Round begin_round(const Brief& brief, pb::StrategyState& state);
  static pb::ModuleEpisode& add_track(pb::Round& round, pb::ModuleEpisode::Kind kind,
                                      uint32_t count = 1, uint32_t trials = 0);
  /// Makes `candidate` the incumbent, and keeps a thinning history of the earlier ones.
  static void promote(pb::StrategyState& state, const pb::Candidate& candidate);
};

/// Uniform actions from the unoptimised input: the published baseline.
class RandomPlanner final : public ModulePlanner {
 public:
  pb::Round plan(const Brief& brief, pb::StrategyState& state) const override;
};

/// After the baseline, appends the best action until none gains.
class GreedyPlanner final : public ModulePlanner {
 public:
  pb::Round plan(const Brief& brief, pb::StrategyState& state) const override;
};

/// `auto` at module scope: climbs from the baseline's own passes, with random restarts.
class ClimbingPlanner : public ModulePlanner {
 public:
  pb::Round plan(const Brief& brief, pb::StrategyState& state) const override;

 protected:
  /// Has each --extra-action tried at once, so that the user soon learns if it crashes.
  static void add_probes(const Brief& brief, pb::Round& round);
};

}  // namespace optswarm
