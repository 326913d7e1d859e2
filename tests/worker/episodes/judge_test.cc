#include "worker/episodes/judge.h"

#include <gmock/gmock.h>

namespace optswarm {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The machine code of `f` is wrong if its blocks are ordered.
struct WrongBlockOrder final : Environment {
  using Environment::Environment;
  std::unique_ptr<CompilationSession> start() override { return nullptr; }
  pb::Build build(const pb::Recipe& /*recipe*/, bool /*with_object*/) override { return {}; }
  pb::Comparison run_machine_code(const pb::Recipe& recipe, const pb::Build& /*build*/) override {
    pb::Comparison comparison;
    pb::FunctionComparison& function = *comparison.add_functions();
    function.set_name("f");
    const auto& attributes = recipe.functions(0).attributes();
    function.set_verdict(std::ranges::count(attributes, "optswarm-order-blocks") != 0 ? "differs"
                                                                                      : "same");
    return comparison;
  }
};

pb::Verdict verdict_on(const pb::Recipe& recipe, bool compares) {
  Subject subject;
  subject.options.set_objective("size");
  subject.options.set_no_compare(!compares);
  Monitor monitor;
  SessionRuntime sessions(monitor);
  pb::Finalist finalist;
  *finalist.mutable_recipe() = recipe;
  finalist.set_half(pb::Finalist::COMMANDS);
  return Judge(std::make_shared<WrongBlockOrder>(subject), sessions).verify(finalist);
}

pb::Recipe wrong_recipe() {
  pb::Recipe recipe;
  pb::FunctionRecipe& function = *recipe.add_functions();
  function.set_name("f");
  for (const char* attribute : {"minsize", "optswarm-order-blocks", "optswarm-choose-registers"})
    function.add_attributes(attribute);
  return recipe;
}

TEST(Judge, TakesBackOnlyTheChoiceThatMakesMachineCodeDiffer) {
  const pb::Verdict verdict = verdict_on(wrong_recipe(), true);
  ASSERT_EQ(verdict.rejected_size(), 1);
  EXPECT_TRUE(verdict.rejected(0).miscompiled());
  EXPECT_THAT(verdict.rejected(0).output(), HasSubstr("optswarm-order-blocks on f is at fault"));
  EXPECT_EQ(verdict.rejected(0).recipe().functions(0).attributes_size(), 3);
  EXPECT_THAT(verdict.recipe().functions(0).attributes(),
              ElementsAre("minsize", "optswarm-choose-registers"));

  const pb::Verdict mended = verdict_on(verdict.recipe(), true);
  EXPECT_TRUE(mended.rejected().empty());
  EXPECT_EQ(mended.machine_comparison().functions(0).verdict(), "same");
}

TEST(Judge, RunsNoMachineCodeUnderNoCompare) {
  const pb::Verdict verdict = verdict_on(wrong_recipe(), false);
  EXPECT_TRUE(verdict.rejected().empty());
  EXPECT_FALSE(verdict.has_machine_comparison());
}

}  // namespace
}  // namespace optswarm
