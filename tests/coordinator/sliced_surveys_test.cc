#include "coordinator/sliced_surveys.h"

#include <gtest/gtest.h>

#include "coordinator/open_round.h"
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
    surveys.open(7, toy_outcome({}, survey(true), 7), tasks);
    while (tasks.ready() > 0) {
      places.push_back(tasks.next());
      tasks.take(places.back());
      answers.push_back(toy_outcome({}, surveys.track_of(places.back()), places.back()));
    }
  }
  TaskQueue tasks;
  SlicedSurveys surveys;
  std::vector<uint64_t> places;
  std::vector<pb::Outcome> answers;
};

TEST_F(TwoSlices, MakeTheWholeSurveyInAnyOrderAndCountOnce) {
  ASSERT_EQ(places.size(), 2);
  EXPECT_FALSE(surveys.finish(places[1], answers[1], tasks));
  EXPECT_FALSE(surveys.finish(places[1], answers[1], tasks));
  tasks.give_back(places[1]);
  tasks.give_back(places[0]);
  EXPECT_EQ(tasks.ready(), 1);
  EXPECT_EQ(surveys.finish(places[0], answers[0], tasks).value().DebugString(),
            toy_outcome({}, survey(false), 7).DebugString());
  EXPECT_EQ(tasks.ready(), 0);
}

TEST_F(TwoSlices, FailTheSurveyIfOneCrashes) {
  pb::Outcome crashed;
  crashed.mutable_crash()->set_action("pass");
  EXPECT_FALSE(surveys.finish(places[0], crashed, tasks));
  const pb::Outcome whole = surveys.finish(places[1], answers[1], tasks).value();
  EXPECT_EQ(whole.crash().action(), "pass");
  EXPECT_FALSE(whole.has_best());
}

TEST_F(TwoSlices, RefuseAnAnswerWithoutItsFunctions) {
  EXPECT_THROW(surveys.finish(places[0], {}, tasks), Error);
}

TEST(OpenRound, HandsOutASurveysSlicesFirstAndNeverTheSurveyAgain) {
  pb::SearchRecord record;
  pb::Track& track = *record.mutable_round()->add_tracks() = survey(true);
  track.set_count(2);
  TaskQueue tasks;
  OpenRound round(record, 0, tasks);
  EXPECT_EQ(round.take(record, 1, {}, tasks).begin, 0);
  EXPECT_FALSE(round.gather(0, toy_outcome({}, track, 0), tasks));
  tasks.give_back(0);
  EXPECT_EQ(round.take(record, 9, {}, tasks).begin, SlicedSurveys::kFirst);
  EXPECT_EQ(round.take(record, 9, {}, tasks).begin, SlicedSurveys::kFirst + 1);
  EXPECT_EQ(round.take(record, 9, {}, tasks).begin, 1);
  EXPECT_EQ(tasks.ready(), 0);
}

}  // namespace
}  // namespace optswarm
