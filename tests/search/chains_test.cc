#include "search/chains.h"

#include <gmock/gmock.h>

namespace optswarm {
namespace {

/// Two chains, of the tracks 0, 2, 3 and of the track 1.
pb::Round two_chains() {
  pb::Round round;
  for (const uint32_t after : {0, 0, 1, 3}) {
    pb::Track& track = *round.add_tracks();
    track.set_count(1);
    track.set_after(after);
    track.mutable_function()->mutable_start()->set_score(100);
  }
  return round;
}

TEST(Chains, AStepWaitsOnlyForItsOwnChain) {
  Chains chains(two_chains().tracks(), 4);
  EXPECT_THAT(chains.starts(), testing::ElementsAre(0, 1));
  EXPECT_EQ(chains.finish(1, 10), std::nullopt);
  EXPECT_EQ(chains.finish(0, 10), 2);
  EXPECT_EQ(chains.finish(2, 10), 3);
}

TEST(Chains, StayWholeAroundInsertedTracks) {
  pb::Round round = two_chains();
  Tracks more;
  more.Add()->set_count(1);
  insert_tracks(round, 1, more);
  EXPECT_FALSE(round.tracks(1).has_function());
  Chains chains(round.tracks(), 5);
  EXPECT_THAT(chains.starts(), testing::ElementsAre(0, 1, 2));
  EXPECT_EQ(chains.finish(0, 10), 3);
  EXPECT_EQ(chains.finish(3, 10), 4);
}

TEST(Chains, KnowTheLongest) {
  Chains chains(two_chains().tracks(), 4);
  for (const auto& [place, time] : {std::pair{0, 10}, {1, 25}, {2, 10}, {3, 10}})
    chains.finish(place, time);
  EXPECT_EQ(chains.longest_us(), 30);
  EXPECT_EQ(chains.left(), 0);
}

TEST(Chains, EndWhereTheBudgetDoes) {
  Chains chains(two_chains().tracks(), 1);
  EXPECT_THAT(chains.starts(), testing::ElementsAre(0));
  EXPECT_EQ(chains.finish(0, 1), std::nullopt);
  EXPECT_EQ(chains.left(), 0);
}

TEST(Chains, AStepStartsFromTheLatestGainOfItsChain) {
  const pb::Round round = two_chains();
  TrackBests bests;
  bests[0].mutable_best()->add_functions()->set_score(90);
  bests[1].mutable_best()->add_functions()->set_score(50);
  bests[2].set_episode(2);
  pb::Track step = round.tracks(3);
  continue_chain(round, bests, step);
  EXPECT_EQ(step.function().start().score(), 90);
}

}  // namespace
}  // namespace optswarm
