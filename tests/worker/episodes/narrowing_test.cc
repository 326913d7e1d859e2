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

}  // namespace
}  // namespace optswarm
