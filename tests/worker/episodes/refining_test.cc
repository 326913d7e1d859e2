#include <gmock/gmock.h>

#include "worker/episodes/own_choices.h"
#include "worker/episodes/slowdown.h"

namespace optswarm {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(OwnChoices, OnlyThoseThatLoseAreLeftOut) {
  pb::Recipe recipe;
  recipe.set_pipeline("lto<O2>,optswarm-outline");
  recipe.set_final_pipeline("globaldce,optswarm-order-functions,optswarm-outline");
  recipe.add_functions()->add_attributes("optswarm-use-save-restore");
  const pb::Recipe kept = without_losing_choices(recipe, [](const pb::Recipe& trial) {
    const auto has = [&](const char* text) {
      return trial.DebugString().find(text) != std::string::npos ? 1 : 0;
    };
    return 100 + 5 * has("outline") + has("save-restore") - has("order-functions");
  });
  EXPECT_EQ(kept.pipeline(), "lto<O2>");
  EXPECT_EQ(kept.final_pipeline(), "globaldce,optswarm-order-functions");
  EXPECT_THAT(kept.functions(0).attributes(), IsEmpty());
}

class HotFunctions : public testing::Test {
 protected:
  HotFunctions() {
    for (const auto& [name, cost] : costs) {
      pb::FunctionRecipe& function = *recipe.add_functions();
      function.set_name(name);
      function.add_attributes("optswarm-order-blocks");
    }
  }

  /// Each function that is not spared takes half as long again.
  [[nodiscard]] double slowdown(const pb::Recipe& trial) const {
    double share = 0;
    for (const auto& [name, cost] : costs)
      share += std::ranges::count(trial.hot(), name) == 0 ? cost.heat / 2 : 0;
    return share;
  }

  const std::map<std::string, FunctionCost> costs{
      {"cold", {0, 5000}}, {"large", {0.08, 4000}}, {"loop", {0.87, 900}}, {"tiny", {0.05, 10}}};
  pb::Recipe recipe;
};

TEST_F(HotFunctions, ThoseWithTheMostTimeForTheirBytesAreSpared) {
  const auto spared = with_hot_functions_spared(
      recipe, costs, 0.5, 0.05, [&](const pb::Recipe& trial) { return slowdown(trial); });
  ASSERT_TRUE(spared);
  EXPECT_THAT(spared->hot(), ElementsAre("loop", "tiny"));
  EXPECT_EQ(spared->functions(1).attributes_size(), 1);
  EXPECT_THAT(spared->functions(2).attributes(), IsEmpty());
}

TEST_F(HotFunctions, WithoutAProfileAllAre) {
  auto unknown = costs;
  for (auto& [name, cost] : unknown) cost.heat = 0;
  const auto spared = with_hot_functions_spared(
      recipe, unknown, 0.5, 0.05, [&](const pb::Recipe& trial) { return slowdown(trial); });
  EXPECT_EQ(spared.value().hot_size(), 4);
}

TEST_F(HotFunctions, TheStepAfterTheLastTrialIsNotMeasured) {
  int builds = 0;
  const auto count = [&](const pb::Recipe& trial) { return ++builds, 4 * slowdown(trial); };
  const auto spared = with_hot_functions_spared(recipe, costs, 0.5, 0.05, count, 1);
  EXPECT_EQ(builds, 1);
  EXPECT_THAT(spared.value().hot(), ElementsAre("large", "loop", "tiny"));
}

TEST_F(HotFunctions, WithoutTrialsAllThatRanAre) {
  const auto spared = with_hot_functions_spared(recipe, costs, 0.06, 0.05, nullptr, 0);
  EXPECT_THAT(spared.value().hot(), ElementsAre("large", "loop", "tiny"));
}

TEST_F(HotFunctions, NothingIsGivenUpInVain) {
  EXPECT_FALSE(
      with_hot_functions_spared(recipe, costs, 0.5, 0.05, [](const pb::Recipe&) { return 0.5; }));
}

}  // namespace
}  // namespace optswarm
