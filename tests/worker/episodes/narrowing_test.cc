#include "worker/episodes/narrowing.h"

#include <gtest/gtest.h>

namespace optswarm {
namespace {

pb::Recipe two_functions() {
  pb::Recipe recipe;
  recipe.set_pipeline("globalopt");
  for (const char* name : {"f", "g"}) {
    pb::FunctionRecipe& function = *recipe.add_functions();
    function.set_name(name);
    function.set_pipeline("sroa,loop(licm,indvars),gvn");
  }
  recipe.add_llc_flags("-function-sections");
  recipe.add_llc_flags("-disable-lsr");
  return recipe;
}

TEST(Narrowing, TakesBackOnlyTheChoiceAtFault) {
  const auto culprit = find_culprit(two_functions(), {"-disable-lsr"}, [](const pb::Recipe& part) {
    return part.functions(1).pipeline().find("licm") != std::string::npos;
  });
  ASSERT_TRUE(culprit);
  EXPECT_EQ(culprit->choice + " on " + culprit->function, "loop(licm,indvars) on g");
  EXPECT_EQ(culprit->without.functions(0).pipeline(), "sroa,loop(licm,indvars),gvn");
  EXPECT_EQ(culprit->without.functions(1).pipeline(), "sroa,gvn");
  EXPECT_EQ(culprit->before.functions(1).pipeline(), "sroa");
  EXPECT_FALSE(culprit->without.unguarded());
}

TEST(Narrowing, NeverBlamesTheUsersOwnFlag) {
  EXPECT_FALSE(find_culprit(two_functions(), {"-disable-lsr"},
                            [](const pb::Recipe& part) { return !part.llc_flags().empty(); }));
}

pb::Recipe with_choices_for_code() {
  pb::Recipe recipe = two_functions();
  for (pb::FunctionRecipe& function : *recipe.mutable_functions()) {
    function.add_attributes("optswarm-order-blocks");
    function.add_attributes("optswarm-skip-machine-cse");
  }
  pb::CallChoice& convention = *recipe.add_calls();
  convention.set_callee("g");
  convention.set_convention("A");
  recipe.set_final_pipeline("globaldce,optswarm-outline");
  return recipe;
}

TEST(Narrowing, FindsAChoiceForTheMachineCodeAndKeepsTheIr) {
  const pb::Recipe recipe = with_choices_for_code();
  const auto blamed = [&](const std::function<bool(const pb::Recipe&)>& fails) {
    const auto culprit =
        find_culprit_in_code(recipe, {"-disable-lsr"}, "f", fails, [] { return true; });
    EXPECT_FALSE(fails(culprit.value().without));
    EXPECT_EQ(culprit->before.functions(0).pipeline(), recipe.functions(0).pipeline());
    return culprit->choice + "/" + culprit->function;
  };
  EXPECT_EQ(blamed([](const pb::Recipe& part) { return !part.calls().empty(); }),
            "the convention of g/");
  EXPECT_EQ(blamed([](const pb::Recipe& part) { return part.llc_flags_size() == 2; }),
            "-disable-lsr/");
  EXPECT_EQ(blamed([](const pb::Recipe& part) { return part.final_pipeline() != "globaldce"; }),
            "optswarm-outline/");
  EXPECT_EQ(blamed([](const pb::Recipe& part) {
              return std::ranges::count(part.functions(0).attributes(), "optswarm-order-blocks") !=
                     0;
            }),
            "optswarm-order-blocks/f");
}

TEST(Narrowing, WithoutTimeTakesBackTheWrongFunctionsOwnChoices) {
  int trials = 0;
  const auto culprit = find_culprit_in_code(
      with_choices_for_code(), {"-disable-lsr"}, "g",
      [&](const pb::Recipe&) { return ++trials > 0; }, [] { return false; });
  ASSERT_TRUE(culprit);
  EXPECT_EQ(trials, 0);
  EXPECT_TRUE(culprit->without.calls().empty());
  EXPECT_TRUE(culprit->without.functions(1).attributes().empty());
  EXPECT_EQ(culprit->without.functions(0).attributes_size(), 2);
  EXPECT_EQ(culprit->without.final_pipeline(), "globaldce,optswarm-outline");
}

}  // namespace
}  // namespace optswarm
