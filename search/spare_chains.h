// What slots do while a round waits for its longest step.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "proto/planner.h"

namespace optswarm {

/// Short episodes on single functions, which belong to no round. Each starts from the best that is
/// known of its function, nothing waits for it, and it counts in the round that is open when it
/// ends. So what they find depends on the clock. Nothing here is stored.
class SpareChains {
 public:
  /// Whether they can run beside the round that was last planned.
  static bool suit(const pb::StrategyState& state);

  /// The track of episode `number`, which has to be new. `state` must suit.
  pb::Track start(uint64_t number, const pb::Catalog& catalog, pb::StrategyState& state);
  /// Returns false, and does nothing, unless that episode was under way.
  bool finish(const pb::Outcome& outcome, pb::StrategyState& state);
  void abandon(uint64_t number) { running_.erase(number); }
  /// Tells it what an episode of the open round has made of a function.
  void note(const pb::FunctionPlan& function);

  /// Adds what they have done to the open round, as a finished track for each function, and books
  /// their work in `state`.
  void join(const Brief& brief, pb::StrategyState& state, pb::Round& round,
            TrackBests& bests) const;
  /// After the planner has taken that round in, and before a `start` with other functions in the
  /// incumbent. Those that are under way go on.
  void forget_joined();

 private:
  struct Function {
    /// The best in this round, if it is not the incumbent's.
    std::optional<pb::FunctionPlan> best;
    bool best_is_spare = false;
    uint32_t trials = 0;
    /// The function with the lowest is next.
    std::optional<double> turn;
  };
  struct Running {
    pb::FunctionPlan start;
    uint32_t trials = 0;
    google::protobuf::RepeatedField<uint32_t> flags;
  };

  /// Puts the incumbent's function at `place` into the queue.
  void enqueue(const pb::Candidate& incumbent, int place);

  std::map<std::string, Function> functions_;
  std::map<uint64_t, Running> running_;
  /// The incumbent's functions: each one's turn, its work negated, and its place.
  std::set<std::tuple<double, double, int>> queue_;
  double turn_ = 0;
};

}  // namespace optswarm
