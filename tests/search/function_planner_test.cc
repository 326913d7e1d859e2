#include "search/function_planner.h"

#include <gmock/gmock.h>

#include "search/call_trials.h"
#include "search/chains.h"
#include "search/scores.h"
#include "tests/search/toy_program.h"

namespace optswarm {
namespace {

class FunctionScope : public testing::Test {
 protected:
  pb::Round play_round(const std::function<void(pb::Candidate&)>& alter = nullptr) {
    pb::Round round = planner_.plan(brief_, state_);
    TrackBests bests;
    for (int i = 0; i < round.tracks_size(); ++i) {
      pb::Track track = round.tracks(i);
      continue_chain(round, bests, track);
      bests[i] = toy_outcome(round.context(), track, episode_++);
      if (alter && track.has_module()) alter(*bests[i].mutable_best());
    }
    planner_.absorb(brief_, state_, round, bests);
    return round;
  }

  pb::Prepared program_ = toy_program();
  pb::SearchOptions options_;
  Brief brief_{.options = options_,
               .catalog = program_.catalog(),
               .survey = program_.survey(),
               .set_aside = {}};
  const FunctionPlanner planner_{};
  pb::StrategyState state_;
  uint64_t episode_ = 0;
};

TEST_F(FunctionScope, KeepsTheInliningThatPaysAndAScoreThatIsTrue) {
  for (int round = 0; round < 12; ++round) {
    const int64_t before = round == 0 ? program_.survey().baseline() : state_.incumbent().score();
    play_round();
    const pb::Candidate& best = state_.incumbent();
    EXPECT_LE(best.score(), before);
    EXPECT_EQ(best.score(), toy_survey(best, best.module()).score());
  }
  ASSERT_EQ(state_.incumbent().module().calls_size(), 1);
  EXPECT_EQ(state_.incumbent().module().calls(0).callee(), "f1");
  for (const pb::FunctionPlan& function : state_.incumbent().functions())
    EXPECT_GT(function.genome().actions_size(), 0) << function.name();
}

TEST_F(FunctionScope, RunsWholeProgramStepsBesideChainsThatKeepToOneFunction) {
  int mixed_rounds = 0;
  int later_steps = 0;
  for (int turn = 0; turn < 12; ++turn) {
    const pb::Round round = play_round();
    const auto& tracks = round.tracks();
    mixed_rounds += std::ranges::any_of(tracks, &pb::Track::has_function) &&
                    std::ranges::any_of(tracks, &pb::Track::has_module);
    for (int i = 0; i < tracks.size(); ++i) {
      const auto after = static_cast<int>(tracks[i].after());
      if (after == 0) continue;
      ++later_steps;
      ASSERT_LE(after, i);
      EXPECT_EQ(tracks[after - 1].function().start().name(), tracks[i].function().start().name());
    }
  }
  EXPECT_GE(mixed_rounds, 8);
  EXPECT_GT(later_steps, 0);
}

TEST_F(FunctionScope, DataThatLeavesAFunctionIsNoGainOfInlining) {
  play_round();
  pb::Candidate before = state_.incumbent();
  before.mutable_functions(2)->set_own_data(300);
  pb::Candidate after = state_.incumbent();
  after.mutable_functions(2)->set_score(before.functions(2).score() - 300);
  CallList batch;
  batch.Add()->set_callee("f2");
  const CallGraph graph(program_.survey(), before);
  EXPECT_THAT(gains_of(batch, graph, {program_.survey(), after}), testing::IsEmpty());
  after.mutable_functions(1)->set_score(before.functions(1).score() - 4);
  EXPECT_THAT(gains_of(batch, graph, {program_.survey(), after}),
              testing::ElementsAre(testing::Field(&CallGain::gain, 4)));
}

TEST_F(FunctionScope, CodeThatOnlyMovesOutOfAFootprintIsNoGainOfInlining) {
  play_round();
  const pb::Candidate before = state_.incumbent();
  CallList batch;
  batch.Add()->set_callee("f2");
  // f1 shrinks by 300, and a function beside the footprint takes up some of that.
  const auto gains_if = [&](int neighbour, int growth) {
    pb::Candidate after = before;
    for (const auto& [place, change] : {std::pair(1, -300), {neighbour, growth}}) {
      pb::FunctionPlan& function = *after.mutable_functions(place);
      function.set_score(function.score() + change);
      function.set_start_hash(function.start_hash() + 1);
    }
    after.mutable_functions(1)->set_calls(0);  // It is inlined into f0.
    return gains_of(batch, {program_.survey(), before}, {program_.survey(), after});
  };
  const auto one_gain_of = [](int gain) {
    return testing::ElementsAre(testing::Field(&CallGain::gain, gain));
  };
  for (const int neighbour : {0, 3}) {
    EXPECT_THAT(gains_if(neighbour, 310), testing::IsEmpty());
    EXPECT_THAT(gains_if(neighbour, 290), one_gain_of(10));
  }
  EXPECT_THAT(gains_if(5, 310), one_gain_of(300));
}

TEST_F(FunctionScope, AMergeThatLosesIsTriedAgainWithoutItsLosers) {
  play_round();
  pb::FunctionScopeState& scope = *state_.mutable_function_scope();
  *scope.mutable_merged() = state_.incumbent().module();
  for (const char* callee : {"f1", "f4"}) {
    pb::CallChoice& choice = *scope.mutable_merged()->add_calls();
    choice.set_callee(callee);
    choice.set_inlined(true);
  }
  // No other trial finds anything.
  play_round([](pb::Candidate& one) {
    if (one.module().calls_size() != 2 || one.module().calls(1).callee() != "f4")
      one.set_score(kInvalidScore);
  });
  EXPECT_THAT(state_.incumbent().module().calls(), testing::IsEmpty());
  ASSERT_EQ(scope.merged().calls_size(), 1);
  EXPECT_EQ(scope.merged().calls(0).callee(), "f1");
}

TEST_F(FunctionScope, AFleetAlsoMeasuresTheBestPartsOfAMerge) {
  play_round();
  pb::ModulePlan& merged = *state_.mutable_function_scope()->mutable_merged();
  merged = state_.incumbent().module();
  for (const char* callee : {"f4", "f3", "f2", "f1"}) {
    pb::CallChoice& choice = *merged.add_calls();
    choice.set_callee(callee);
    choice.set_inlined(true);
  }
  const auto merges_for = [&](uint64_t slots) {
    Brief brief = brief_;
    brief.slots = slots;
    pb::StrategyState state = state_;
    const pb::Round round = planner_.plan(brief, state);
    std::vector<std::string> merges;
    for (const pb::Track& track : round.tracks()) {
      if (track.module().phase() != pb::FunctionScopeState::MERGE) continue;
      std::string& callees = merges.emplace_back();
      for (const pb::CallChoice& choice : track.module().plan().calls()) callees += choice.callee();
    }
    return merges;
  };
  EXPECT_THAT(merges_for(0), testing::ElementsAre("f4f3f2f1"));
  EXPECT_THAT(merges_for(8), testing::ElementsAre("f4f3f2f1", "f1"));
  EXPECT_THAT(merges_for(256), testing::ElementsAre("f4f3f2f1", "f1", "f2f1"));
}

TEST_F(FunctionScope, MeasuresTheFlagsThatWonInARoundOfTheirOwn) {
  for (const char* name : {"a", "b", "c"}) {
    auto& flag = *program_.mutable_catalog()->add_flags();
    flag.set_text(name);
    flag.set_group(name);
  }
  // The first two gain, and the last one loses.
  const auto with_flags = [](pb::Candidate& one) {
    one = toy_survey(one, one.module());
    for (const uint32_t flag : one.module().flags())
      one.set_score(one.score() + (flag < 2 ? -2'000 : 2'000));
  };
  int flag_rounds = 0;
  for (int turn = 0; turn < 12; ++turn) {
    const pb::Round round = play_round(with_flags);
    if (round.tracks(0).module().phase() != pb::FunctionScopeState::FLAG_SETS) continue;
    ++flag_rounds;
    EXPECT_TRUE(std::ranges::none_of(round.tracks(), &pb::Track::has_function));
  }
  EXPECT_GT(flag_rounds, 0);
  EXPECT_THAT(state_.incumbent().module().flags(), testing::ElementsAre(0, 1));
}

TEST_F(FunctionScope, WidensARoundForAFleetUnlessToldNotTo) {
  play_round();
  const auto tracks_for = [&](uint64_t slots) {
    Brief brief = brief_;
    brief.slots = slots;
    pb::StrategyState state = state_;
    return planner_.plan(brief, state).tracks_size();
  };
  EXPECT_GT(tracks_for(200), 2 * tracks_for(0));
  options_.add_without("widening");
  EXPECT_EQ(tracks_for(200), tracks_for(0));
}

TEST_F(FunctionScope, CutsTheLastRoundToFitAndStartsNoTrialThatItCouldNotMerge) {
  play_round();
  const auto round_with = [&](double builds) {
    Brief brief = brief_;
    brief.slots = 3;
    brief.builds_left = builds;
    pb::StrategyState state = state_;
    return planner_.plan(brief, state);
  };
  const auto trials_in = [](const pb::Round& round) {
    uint32_t trials = 0;
    for (const pb::Track& track : round.tracks()) trials += track.function().trials();
    return trials;
  };
  EXPECT_TRUE(std::ranges::any_of(round_with(100).tracks(), &pb::Track::has_module));
  EXPECT_TRUE(std::ranges::none_of(round_with(2).tracks(), &pb::Track::has_module));
  EXPECT_GT(trials_in(round_with(2)), trials_in(round_with(0.7)));
  EXPECT_FALSE(round_with(-1).tracks().empty());
}

TEST_F(FunctionScope, BeginsALinkWithItsBaselinesPasses) {
  program_.mutable_catalog()->add_heads();
  program_.mutable_catalog()->add_function_seeds();
  (*program_.mutable_survey()->mutable_sections())[".text"] = 1;
  const pb::Round round = play_round();
  ASSERT_EQ(round.tracks_size(), 2);
  EXPECT_TRUE(round.tracks(0).module().plan().head().empty());
  EXPECT_FALSE(round.tracks(1).module().plan().head().empty());
}

TEST_F(FunctionScope, OnAFleetTriesTheFlagsBeforeItTunesFunctions) {
  program_.mutable_catalog()->add_flags()->set_text("flag");
  brief_.slots = 200;
  play_round();
  std::map<int, int> first;
  for (const pb::Round round = play_round(); const pb::Track& track : round.tracks())
    ++first[track.has_function() ? pb::FunctionScopeState::FUNCTIONS : track.module().phase()];
  EXPECT_EQ(first[pb::FunctionScopeState::FLAGS], 1);
  EXPECT_EQ(first[pb::FunctionScopeState::FUNCTIONS], 0);
  EXPECT_LT(first[pb::FunctionScopeState::HEAD], 20);
  EXPECT_TRUE(std::ranges::any_of(play_round().tracks(), &pb::Track::has_function));
}

TEST_F(FunctionScope, GivesAnEditedFunctionMoreTrialsThanItsEquals) {
  pb::Candidate& earlier = *program_.mutable_survey()->mutable_earlier() = toy_survey({}, {});
  for (pb::FunctionPlan& function : *earlier.mutable_functions())
    function.set_unedited(function.name() != "f4");
  play_round();
  std::map<std::string, uint32_t> trials;
  for (const pb::Round round = play_round(); const pb::Track& track : round.tracks())
    trials[track.function().start().name()] += track.function().trials();
  EXPECT_GT(trials["f4"], 3 * trials["f5"]);
}

TEST_F(FunctionScope, TakesInAnOpenRoundOfTheFirstRelease) {
  play_round();
  // That release gave a round one phase, and its tracks none.
  pb::Round round;
  *round.mutable_context()->mutable_incumbent() = state_.incumbent();
  pb::ModuleEpisode& episode = *round.add_tracks()->mutable_module();
  episode.set_kind(pb::ModuleEpisode::SURVEY);
  *episode.mutable_plan() = state_.incumbent().module();
  pb::CallChoice& choice = *episode.mutable_plan()->add_calls();
  choice.set_callee("f1");
  choice.set_inlined(true);
  state_.mutable_function_scope()->set_phase(pb::FunctionScopeState::CALLS);
  *state_.mutable_function_scope()->add_calls_on_trial()->add_choices() = choice;
  const int64_t before = state_.incumbent().score();
  TrackBests bests;
  bests[0] = toy_outcome(round.context(), round.tracks(0), 1);
  planner_.absorb(brief_, state_, round, bests);
  EXPECT_EQ(state_.incumbent().score(), before - 500);
}

}  // namespace
}  // namespace optswarm
