#include "search/spare_chains.h"

#include <gtest/gtest.h>

#include "tests/coordinator/simulation.h"

namespace optswarm {
namespace {

constexpr WorkerId kSlow = 1;
constexpr WorkerId kFast = 2;

bool is_spare(const pb::Lease& lease) { return lease.work().stage() == Search::kSpareStage; }

/// The slow worker holds a task of an open round, and the fast one has done all the others.
struct AWaitingRound : testing::Test, Simulation {
  void start(pb::JobSpec job) {
    job.mutable_budget()->set_time_ms(job.budget().episodes() == 0 ? 600'000 : 0);
    submit(job);
    join(kFast);
    scheduler->tick(1ms);
    while (status().episodes() < 2) work(kFast, 1);
    join(kSlow);
    for (std::optional<pb::Lease> lease; (lease = lease_to(kFast));) {
      if (is_spare(*lease)) {
        spare = lease;
        return;
      }
      hand_in(kFast, answer_to(*lease));
    }
  }

  /// A result that has saved so many bytes of its function.
  static pb::LeaseResult saving(const pb::Lease& lease, int64_t bytes) {
    pb::LeaseResult result = answer_to(lease);
    pb::Candidate& best = *result.mutable_outcomes(0)->mutable_best() = {};
    pb::FunctionPlan& function = *best.add_functions() =
        lease.episodes().tracks(0).function().start();
    function.set_score(function.score() - bytes);
    best.set_score(function.score());
    return result;
  }

  [[nodiscard]] int64_t best() const { return status().programs(0).best(); }

  std::optional<pb::Lease> spare;
};

TEST_F(AWaitingRound, LeavesNoSlotIdleAndAsksForNoWorkerToFillOne) {
  start(spec("job", 0, 1, "auto", "function"));
  ASSERT_TRUE(spare);
  EXPECT_EQ(scheduler->stats().busy_slots, 2);
  EXPECT_EQ(scheduler->stats().wanted_slots, 1);
}

TEST_F(AWaitingRound, HasNoSpareChainsWhereASeedDecides) {
  start(spec("job", 1000, 1, "auto", "function"));
  EXPECT_EQ(status().state(), "running");
  EXPECT_FALSE(spare);
}

TEST_F(AWaitingRound, DoesNotWaitForASpareChainAndCountsItOnceWhenItEnds) {
  start(spec("job", 0, 1, "auto", "function"));
  const pb::LeaseResult late = saving(spare.value_or(pb::Lease()), 20'000);
  const int64_t at_first = best();
  work(kSlow, 40);
  const int64_t before = best();
  EXPECT_LT(before, at_first);
  const uint64_t episodes = status().episodes();
  hand_in(kFast, late);
  hand_in(kFast, late);
  EXPECT_EQ(status().episodes(), episodes + 1);
  for (int turn = 0; turn < 60; ++turn) work(turn % 2 == 0 ? kSlow : kFast, 1);
  EXPECT_LT(best(), before - 15'000);
  EXPECT_GT(best(), before - 25'000);
}

struct TwoSpareChains : testing::Test {
  TwoSpareChains() {
    state.mutable_function_scope()->set_phase(pb::FunctionScopeState::MIXED);
    (*state.mutable_function_scope()->mutable_yields())[pb::FunctionScopeState::FUNCTIONS].set_work(
        1);
    pb::FunctionPlan& function = *state.mutable_incumbent()->add_functions();
    function.set_name("f");
    function.set_instructions(100);
    function.set_score(500);
    for (const uint64_t number : {1, 2}) chains.start(number, program.catalog(), state);
  }

  void finish(uint64_t number, int64_t score) {
    pb::Outcome outcome;
    outcome.set_episode(number);
    outcome.add_edits()->set_position(static_cast<int>(number));
    pb::FunctionPlan& function = *outcome.mutable_best()->add_functions();
    function.set_score(score);
    function.mutable_genome()->add_actions(0);
    EXPECT_TRUE(chains.finish(outcome, state));
  }
  pb::FunctionEpisode next() { return chains.start(3, program.catalog(), state).function(); }

  pb::Prepared program = toy_program();
  pb::StrategyState state;
  SpareChains chains;
};

TEST_F(TwoSpareChains, HaveTheLosersEditsTriedOnTheWinner) {
  finish(1, 480);
  finish(2, 490);
  const pb::FunctionEpisode episode = next();
  EXPECT_EQ(episode.start().score(), 480);
  ASSERT_FALSE(episode.edits().empty());
  EXPECT_EQ(episode.edits(0).position(), 2);
}

TEST_F(TwoSpareChains, GiveTheNextRoundsNewFunctionsTheirTurnsTheLargestFirst) {
  chains.forget_joined();
  for (const auto& [name, instructions] : {std::pair{"small", 10}, {"large", 50}}) {
    pb::FunctionPlan& function = *state.mutable_incumbent()->add_functions();
    function.set_name(name);
    function.set_instructions(instructions);
  }
  EXPECT_EQ(next().start().name(), "large");
  EXPECT_EQ(next().start().name(), "small");
}

TEST_F(TwoSpareChains, OnlyOfferTheirPassesOnceTheCodeOrTheFlagsHaveChanged) {
  state.mutable_incumbent()->mutable_functions(0)->set_start_hash(7);
  finish(1, 480);
  state.mutable_incumbent()->mutable_functions(0)->set_start_hash(0);
  state.mutable_incumbent()->mutable_module()->add_flags(0);
  finish(2, 470);
  const pb::FunctionEpisode episode = next();
  EXPECT_EQ(episode.start().score(), 500);
  EXPECT_EQ(episode.genomes_size(), 1);
}

}  // namespace
}  // namespace optswarm
