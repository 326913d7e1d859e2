#include "search/work_graph.h"

#include <gtest/gtest.h>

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

TEST(WorkGraph, AStepWaitsOnlyForItsOwnChain) {
  WorkGraph graph(two_chains().tracks(), 4);
  EXPECT_EQ(graph.ready(), 2);
  graph.take(0);
  graph.take(1);
  graph.give_back(2);
  EXPECT_EQ(graph.next(), graph.size());
  EXPECT_FALSE(graph.is_due(2));
  graph.finish(0, 10);
  EXPECT_EQ(graph.next(), 2);
  graph.give_back(0);
  graph.give_back(1);
  EXPECT_EQ(graph.next(), 1);
  EXPECT_EQ(graph.ready(), 2);
}

TEST(WorkGraph, KnowsItsLongestChain) {
  WorkGraph graph(two_chains().tracks(), 4);
  for (const auto& [place, time] : {std::pair{0, 10}, {1, 25}, {2, 10}, {3, 10}})
    graph.finish(place, time);
  EXPECT_EQ(graph.longest_us(), 30);
  EXPECT_EQ(graph.left(), 0);
}

TEST(WorkGraph, EndsWhereTheBudgetDoes) {
  WorkGraph graph(two_chains().tracks(), 2);
  graph.finish(0, 1);
  graph.finish(1, 1);
  EXPECT_EQ(graph.ready() + graph.left(), 0);
}

TEST(WorkGraph, AStepStartsFromTheLatestGainOfItsChain) {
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
