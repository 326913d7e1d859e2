#include "worker/episodes/judge.h"

#include <gmock/gmock.h>

#include "worker/episodes/decision.h"
#include "worker/session/broken_promise.h"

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

/// Its bitcode tells how far it was built.
struct Staged final : Environment {
  using Environment::Environment;
  std::unique_ptr<CompilationSession> start() override { return nullptr; }
  pb::Build optimise(const pb::Recipe& /*recipe*/) override {
    pb::Build build;
    build.set_bitcode("optimised");
    return build;
  }
  pb::Build build(const pb::Recipe& /*recipe*/, bool /*with_object*/) override { return built; }
  pb::Build built;
};

pb::Verdict verdict_of(pb::Finalist::Part part, const pb::Build& built = {}) {
  Subject subject;
  subject.options.set_objective("size");
  subject.catalog.add_actions();
  const auto environment = std::make_shared<Staged>(subject);
  environment->built = built;
  Monitor monitor;
  SessionRuntime sessions(monitor);
  pb::Finalist finalist;
  finalist.set_half(pb::Finalist::COMPARISON);
  finalist.set_part(part);
  return Judge(environment, sessions).verify(finalist);
}

TEST(Judge, ComparesWithoutTheCodeGeneratorAndBuildsWithoutComparing) {
  EXPECT_EQ(verdict_of(pb::Finalist::IR).build().bitcode(), "optimised");
  EXPECT_TRUE(verdict_of(pb::Finalist::IR).has_comparison());
  EXPECT_FALSE(verdict_of(pb::Finalist::BUILD).has_comparison());
}

TEST(Judge, ComparesABuildThatDepartedFromItsRecipe) {
  pb::Build fenced;
  fenced.add_placed();
  EXPECT_TRUE(verdict_of(pb::Finalist::BUILD, fenced).has_comparison());
  pb::Build taken_back;
  taken_back.mutable_proof()->add_taken_back();
  EXPECT_TRUE(verdict_of(pb::Finalist::BUILD, taken_back).has_comparison());
}

/// Builds whatever `objection` lets through.
struct Choosy final : Environment {
  Choosy(Subject subject, std::function<void(const pb::Recipe&)> test)
      : Environment(std::move(subject)), objection(std::move(test)) {}
  std::unique_ptr<CompilationSession> start() override { return nullptr; }
  pb::Build build(const pb::Recipe& recipe, bool /*with_object*/) override {
    objection(recipe);
    pb::Build build;
    build.set_score(1);
    return build;
  }
  pb::Build optimise(const pb::Recipe& recipe) override {
    pb::Build build;
    *build.mutable_searched_flags() = recipe.llc_flags();
    return build;
  }
  std::function<void(const pb::Recipe&)> objection;
};

/// Its one finalist has the functions `f` and `g`, a call in each, and one more pass at its end.
pb::Verdict decision_under(const std::function<void(const pb::Recipe&)>& objection) {
  Subject subject;
  subject.options.set_objective("size");
  subject.catalog.add_actions()->set_pipeline("globaldce");
  subject.catalog.add_tails()->add_actions(0);
  pb::Lease lease;
  *lease.mutable_options() = subject.options;
  lease.mutable_decide()->set_bar(2);
  pb::Recipe& recipe = *lease.mutable_decide()->add_finalists()->mutable_recipe();
  recipe.set_scope("function");
  recipe.set_final_pipeline("inline,globaldce");
  recipe.add_llc_flags("-enable-misched=false");
  for (const char* name : {"f", "g"}) {
    pb::FunctionRecipe& function = *recipe.add_functions();
    function.set_name(name);
    function.set_pipeline("sroa,gvn");
    pb::CallChoice& call = *recipe.add_calls();
    call.set_caller(name);
    call.set_callee("h");
  }
  Monitor monitor;
  SessionRuntime sessions(monitor);
  Judge judge(std::make_shared<Choosy>(subject, objection), sessions);
  return choose_winner(lease, [&](const pb::Finalist& one) { return judge.verify(one); });
}

std::string choices_of(const pb::Verdict& verdict) {
  const pb::Recipe& recipe = verdict.recipe();
  return fmt::format("{} calls; {}; {}; {}", recipe.calls_size(), recipe.functions(0).pipeline(),
                     recipe.functions(1).pipeline(), recipe.final_pipeline());
}

TEST(Judge, AWinnerThatBreaksAGuardLosesOnlyWhatItMust) {
  const auto left_if = [](const std::function<bool(const pb::Recipe&)>& breaks) {
    const pb::Verdict verdict = decision_under([&](const pb::Recipe& recipe) {
      if (!recipe.unguarded() && breaks(recipe)) throw BrokenPromise("its frame", {"f"});
    });
    EXPECT_EQ(verdict.rejected_size(), 1);
    return verdict.has_recipe() ? choices_of(verdict) : "nothing";
  };
  const auto is_tuned = [](const pb::Recipe& one) { return !one.functions(0).pipeline().empty(); };
  const auto inlines = [](const pb::Recipe& one) { return one.final_pipeline() != "globaldce"; };
  EXPECT_EQ(left_if(is_tuned), "2 calls; ; sroa,gvn; inline,globaldce");
  EXPECT_EQ(left_if(inlines), "2 calls; sroa,gvn; sroa,gvn; globaldce");
  EXPECT_EQ(left_if([&](const pb::Recipe& one) { return is_tuned(one) || inlines(one); }),
            "2 calls; ; sroa,gvn; globaldce");
  EXPECT_EQ(left_if([](const pb::Recipe& one) { return one.calls(0).caller() == "f"; }),
            "1 calls; ; sroa,gvn; globaldce");
  EXPECT_EQ(left_if([](const pb::Recipe&) { return true; }), "nothing");
}

TEST(Judge, AWinnerThatCannotBeBuiltLosesOnlyTheFlagAtFault) {
  const pb::Verdict verdict = decision_under([](const pb::Recipe& recipe) {
    if (!recipe.llc_flags().empty()) fail("the linker refuses it");
  });
  ASSERT_TRUE(verdict.has_recipe());
  EXPECT_EQ(choices_of(verdict), "2 calls; sroa,gvn; sroa,gvn; inline,globaldce");
  EXPECT_EQ(verdict.recipe().llc_flags_size(), 0);
}

TEST(Judge, AWinnerThatCannotBeBuiltLosesOnlyThePassAtFault) {
  const pb::Verdict verdict = decision_under([](const pb::Recipe& recipe) {
    if (recipe.functions(1).pipeline().ends_with("gvn")) fail("the result fails the verifier");
  });
  ASSERT_TRUE(verdict.has_recipe());
  EXPECT_EQ(choices_of(verdict), "2 calls; sroa,gvn; sroa; inline,globaldce");
  EXPECT_THAT(verdict.rejected(0).output(), HasSubstr("gvn on g is at fault"));
}

}  // namespace
}  // namespace optswarm
