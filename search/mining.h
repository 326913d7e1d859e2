// The search for rules, which rules/miner.h carries out. A HARVEST episode builds the program and
// ranks its windows, and MINE episodes take a few each. Those need nothing of each other.
#pragma once

#include "search/function_planner.h"

namespace optswarm {

/// Of one program, and of --rules.
inline constexpr int kMostRules = 2000;

/// Adds those of `more` that say something new, up to kMostRules. Returns how many.
int add_rules(const google::protobuf::RepeatedPtrField<std::string>& more,
              google::protobuf::RepeatedPtrField<std::string>& rules);

/// The function scope of `auto`, which also mines its program once the other choices gain little.
/// If it `only_mines`, it does so straight after the presets, and ends when no window is left.
class MiningPlanner final : public ClimbingPlanner {
 public:
  explicit MiningPlanner(bool only_mines) : only_mines_(only_mines) {}

  pb::Round plan(const Brief& brief, pb::StrategyState& state) const override;
  void absorb(const Brief& brief, pb::StrategyState& state, const pb::Round& round,
              const TrackBests& bests) const override;
  [[nodiscard]] std::vector<pb::Candidate> proposals(const pb::StrategyState& state) const override;
  [[nodiscard]] int64_t estimate(const pb::StrategyState& state) const override {
    return others_.estimate(state);
  }

 private:
  static void add_harvest(const pb::Mining& mining, int windows, pb::Round& round);
  static void add_mines(const pb::Mining& mining, double work, pb::Round& round);
  static void add_mining(const pb::Mining& mining, double work, pb::Round& round);

  bool only_mines_;
  FunctionPlanner others_;
};

}  // namespace optswarm
