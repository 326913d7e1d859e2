// Work, in instructions compiled, and how it is shared among the kinds of change.
#pragma once

#include <map>
#include <optional>

#include "proto/planner.h"

namespace optswarm {

using Yield = pb::FunctionScopeState::Yield;
using Phase = pb::FunctionScopeState::Phase;

/// The work of the shortest round, in whole compilations.
inline constexpr double kLeastRound = 4;

/// Books work and its gain. What is older than `memory` work fades.
void book(Yield& yield, double work, double gain, double memory);

/// The work of one trial on a function, and of one on each.
double trial_work(const pb::FunctionPlan& function);
double whole_work(const pb::Candidate& candidate);

/// The slots that a round is to keep busy; 0 without widening.
double slots_to_fill(const Brief& brief);

/// Deals one round's work out to the phases. Each has a share that follows its recent gains.
class Shares {
 public:
  Shares(const Brief& brief, pb::StrategyState& state);

  [[nodiscard]] double whole() const { return whole_; }
  [[nodiscard]] bool has_begun() const { return spent_ > 0; }
  /// Rounds grow with the search, or under a clock with the cluster.
  [[nodiscard]] double round_work() const;

  /// The phase that is furthest behind its share, other than `except`.
  [[nodiscard]] std::optional<Phase> next(Phase except) const;
  void charge(Phase phase, double work) { charged_[phase] += work; }
  /// Counts against its share of this round, but is not done in it.
  void pass_over(Phase phase, double work);
  /// It has nothing more to try in this round.
  void close(Phase phase);
  [[nodiscard]] double charged(Phase phase) const;
  /// Puts the charges into the state.
  void settle();
  void credit(Phase phase, int64_t gain);

 private:
  Yield& yield(Phase phase) { return (*scope_.mutable_yields())[phase]; }

  struct Claim {
    Phase phase;
    double share;
    double work;
  };
  pb::FunctionScopeState& scope_;
  double whole_;
  double slots_;
  double spent_ = 0;
  std::vector<Claim> claims_;
  std::map<Phase, double> charged_;
};

}  // namespace optswarm
