#include "search/spare_mines.h"

#include <gmock/gmock.h>

namespace optswarm {
namespace {

using testing::ElementsAre;
using Windows = google::protobuf::RepeatedPtrField<pb::Window>;

std::vector<std::string> spelled(const Windows& windows) {
  std::vector<std::string> texts;
  for (const pb::Window& window : windows)
    texts.push_back(window.text() + std::to_string(window.level()));
  return texts;
}

/// The open round has the window "a".
struct ASpareMine : testing::Test {
  ASpareMine() {
    for (const auto& [text, level] : {std::pair("a", 0), {"b", 0}, {"c", 0}, {"d", 1}, {"e", 2}}) {
      pb::Window& window = *state.mutable_mining()->add_waiting();
      window.set_text(text);
      window.set_level(level);
    }
    pb::Round round;
    *round.add_tracks()->mutable_module()->mutable_mining()->add_waiting() = waiting()[0];
    mines.open(round);
    taken = mines.start(7, state).module().mining().waiting();
    outcome.set_episode(7);
  }

  [[nodiscard]] const Windows& waiting() const { return state.mining().waiting(); }

  pb::StrategyState state;
  SpareMines mines;
  Windows taken;
  pb::Outcome outcome;
};

TEST_F(ASpareMine, TakesWindowsOfOneLevelThatNoOtherHas) {
  EXPECT_THAT(spelled(taken), ElementsAre("b0", "c0"));
  EXPECT_THAT(spelled(mines.start(8, state).module().mining().waiting()), ElementsAre("d1"));
}

TEST_F(ASpareMine, LeavesTheLongestWindowsUnlessTheSearchOnlyMines) {
  mines.start(8, state);
  EXPECT_FALSE(mines.has_work(state));
  state.mutable_function_scope()->set_phase(pb::FunctionScopeState::RULES);
  EXPECT_TRUE(mines.has_work(state));
}

TEST_F(ASpareMine, HandsOnWhatItFindsAtOnceAndOnlyOnce) {
  outcome.mutable_mining()->add_rules("b | example");
  (*outcome.mutable_mining()->add_waiting() = taken[1]).set_level(1);
  EXPECT_TRUE(mines.finish(outcome, state));
  EXPECT_FALSE(mines.finish(outcome, state));
  EXPECT_THAT(state.mining().rules(), ElementsAre("b | example"));
  EXPECT_THAT(spelled(waiting()), ElementsAre("a0", "d1", "c1", "e2"));
}

TEST_F(ASpareMine, LosesNoWindowIfItIsCutShortOrLost) {
  outcome.set_cut(true);
  EXPECT_TRUE(mines.finish(outcome, state));
  mines.start(8, state);
  mines.start(9, state);
  mines.abandon_all(state);
  EXPECT_THAT(spelled(waiting()), ElementsAre("a0", "b0", "c0", "d1", "e2"));
}

}  // namespace
}  // namespace optswarm
