#include "coordinator/spread.h"

#include <gtest/gtest.h>

#include "system/error.h"
#include "tests/search/toy_program.h"

namespace optswarm {
namespace {

pb::Track survey(bool may_spread) {
  pb::Track track;
  track.mutable_module()->set_kind(pb::ModuleEpisode::SURVEY);
  track.mutable_module()->set_may_spread(may_spread);
  return track;
}

struct TwoSlices : testing::Test {
  TwoSlices() {
    spread.open(7, toy_outcome({}, survey(true), 7));
    while (spread.ready() > 0) {
      places.push_back(spread.next());
      answers.push_back(toy_outcome({}, spread.take(places.back()), places.back()));
    }
  }
  Spread spread;
  std::vector<uint64_t> places;
  std::vector<pb::Outcome> answers;
};

TEST_F(TwoSlices, MakeTheWholeSurveyInAnyOrderAndCountOnce) {
  ASSERT_EQ(places.size(), 2);
  EXPECT_FALSE(spread.finish(places[1], answers[1]));
  EXPECT_FALSE(spread.finish(places[1], answers[1]));
  spread.give_back(places[1]);
  spread.give_back(places[0]);
  EXPECT_EQ(spread.ready(), 1);
  EXPECT_EQ(spread.finish(places[0], answers[0]).value().DebugString(),
            toy_outcome({}, survey(false), 7).DebugString());
  EXPECT_EQ(spread.ready(), 0);
}

TEST_F(TwoSlices, FailTheSurveyIfOneCrashes) {
  pb::Outcome crashed;
  crashed.mutable_crash()->set_action("pass");
  EXPECT_FALSE(spread.finish(places[0], crashed));
  const pb::Outcome whole = spread.finish(places[1], answers[1]).value();
  EXPECT_EQ(whole.crash().action(), "pass");
  EXPECT_FALSE(whole.has_best());
}

TEST_F(TwoSlices, RefuseAnAnswerWithoutItsFunctions) {
  EXPECT_THROW(spread.finish(places[0], {}), Error);
}

}  // namespace
}  // namespace optswarm
