// The search for rules, which rules/miner.h carries out. A HARVEST episode builds the program and
// ranks its windows, and MINE episodes take a few each. Those need nothing of each other.
#pragma once

#include <array>

#include "search/function_planner.h"

namespace optswarm {

/// Of one program, and of --rules.
inline constexpr int kMostRules = 2000;
/// The work of a window at each level, in instructions compiled. Most of the first end early.
inline constexpr std::array kWindowWork{100.0, 8'000.0, 64'000.0};
/// So much goes into one episode, and takes about a fifth of a second.
inline constexpr double kMineWork = 4'000;

/// Whether an idle slot may take it. The last level takes seconds, for which a round's other tasks
/// might have to wait.
inline bool suits_a_spare(const pb::Window& window, bool only_mines) {
  return only_mines || window.level() + 1 < kWindowWork.size();
}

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
  /// For a fleet, whose spare slots do the mining: see SpareMines.
  static void add_supply(const pb::Mining& mining, double slots, pb::Round& round);

  bool only_mines_;
  FunctionPlanner others_;
};

}  // namespace optswarm
