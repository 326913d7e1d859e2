// What idle slots do for the search for rules.
#pragma once

#include <map>

#include "proto/planner.h"

namespace optswarm {

/// MINE episodes that belong to no round. Each takes its windows out of the state, and what it
/// finds goes back there at once, so that no slot waits for a round's longest window.
class SpareMines {
 public:
  /// The windows of this round are not for it.
  void open(const pb::Round& round);
  [[nodiscard]] bool has_work(const pb::StrategyState& state) const;

  /// The track of episode `number`, which has to be new. It must have work.
  pb::Track start(uint64_t number, pb::StrategyState& state);
  /// Returns false, and does nothing, unless that episode was under way.
  bool finish(const pb::Outcome& outcome, pb::StrategyState& state);
  /// These put the windows back.
  void abandon(uint64_t number, pb::StrategyState& state);
  void abandon_all(pb::StrategyState& state);

 private:
  /// The round has so many, which are the state's first.
  int in_round_ = 0;
  std::map<uint64_t, pb::Mining> running_;
};

}  // namespace optswarm
