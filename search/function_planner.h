#pragma once

#include "search/module_planners.h"

namespace optswarm {

/// `auto` at function scope. It begins with the best of a few seeds. Each later round has the
/// functions' own chains, and beside them trials on the whole program: inlining, code-generator
/// flags, the module passes before, and those after. Work goes to the kinds that lately gained
/// most. If no seed works on the program, it searches at module scope.
class FunctionPlanner final : public ClimbingPlanner {
 public:
  pb::Round plan(const Brief& brief, pb::StrategyState& state) const override;
  void absorb(const Brief& brief, pb::StrategyState& state, const pb::Round& round,
              const TrackBests& bests) const override;
  [[nodiscard]] std::vector<pb::Candidate> proposals(const pb::StrategyState& state) const override;
  [[nodiscard]] int64_t estimate(const pb::StrategyState& state) const override;

 private:
  class Turn;
  class Results;
};

}  // namespace optswarm
