#include "search/mining.h"

#include <gmock/gmock.h>

#include "tests/search/toy_program.h"

namespace optswarm {
namespace {

using Kind = pb::ModuleEpisode;
using testing::ElementsAre;

/// Its program has the windows "0" to "99". The first gives a rule, and the second does so only at
/// the next level.
class Mining : public testing::Test {
 protected:
  Mining() { program_.mutable_catalog()->mutable_actions(0)->set_pipeline("optswarm-rewrite"); }

  pb::Mining answer(const Kind& episode) {
    pb::Mining found;
    for (int i = episode.mining().harvested_size(); episode.kind() == Kind::HARVEST && i < 100;
         ++i) {
      found.add_harvested(i);
      found.add_waiting()->set_text(std::to_string(i));
    }
    for (const pb::Window& window : episode.mining().waiting()) {
      ++searches_;
      if (window.text() == "1" && window.level() == 0) (*found.add_waiting() = window).set_level(1);
      if (window.text() == std::to_string(window.level()))
        found.add_rules(window.text() + " | example");
    }
    return found;
  }

  /// Returns false if the search is over.
  bool play(const MiningPlanner& planner, bool loses_outcomes = false) {
    const pb::Round round = planner.plan(brief_, state_);
    TrackBests bests;
    for (int i = 0; i < round.tracks_size() && !loses_outcomes; ++i) {
      const pb::Track& track = round.tracks(i);
      if (track.module().phase() == pb::FunctionScopeState::RULES) {
        *bests[i].mutable_mining() = answer(track.module());
      } else {
        bests[i] = toy_outcome(round.context(), track, i);
      }
    }
    planner.absorb(brief_, state_, round, bests);
    return !round.tracks().empty();
  }

  pb::Prepared program_ = toy_program();
  pb::SearchOptions options_;
  Brief brief_{.options = options_,
               .catalog = program_.catalog(),
               .survey = program_.survey(),
               .set_aside = {}};
  pb::StrategyState state_;
  int searches_ = 0;
};

TEST_F(Mining, SearchesEachWindowOnceAtEachLevelAndThenEnds) {
  const MiningPlanner planner(/*only_mines=*/true);
  for (int round = 0; play(planner, /*loses_outcomes=*/round == 2); ++round) ASSERT_LT(round, 10);
  EXPECT_EQ(searches_, 101);
  EXPECT_THAT(planner.proposals(state_)[0].rules(), ElementsAre("0 | example", "1 | example"));
}

TEST_F(Mining, OnAFleetRoundsOnlyHarvestOrGoOnWithOneEpisode) {
  brief_.slots = 256;
  const MiningPlanner planner(/*only_mines=*/true);
  play(planner);
  play(planner);
  EXPECT_EQ(state_.mining().waiting_size(), 100);
  pb::StrategyState copy = state_;
  EXPECT_EQ(planner.plan(brief_, copy).tracks_size(), 1);
  for (int round = 0; play(planner); ++round) ASSERT_LT(round, 10);
  EXPECT_EQ(searches_, 101);
}

TEST_F(Mining, OnAFleetTheHarvestIsTheFirstTaskOfItsRound) {
  brief_.slots = 256;
  const MiningPlanner planner(/*only_mines=*/false);
  play(planner);
  const pb::Round round = planner.plan(brief_, state_);
  ASSERT_GT(round.tracks_size(), 1);
  EXPECT_EQ(round.tracks(0).module().kind(), Kind::HARVEST);
}

TEST_F(Mining, AutoBeginsOnlyAfterItsOtherChoices) {
  const MiningPlanner planner(/*only_mines=*/false);
  for (int round = 0; round < 4; ++round) play(planner);
  EXPECT_EQ(searches_, 0);
  for (int round = 0; round < 30 && state_.mining().rules_size() < 2; ++round) play(planner);
  EXPECT_EQ(state_.mining().rules_size(), 2);
}

}  // namespace
}  // namespace optswarm
