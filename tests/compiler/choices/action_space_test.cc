#include "compiler/choices/action_space.h"

#include "compiler/gym/legacy_flags.h"
#include "compiler/ir/features.h"
#include "compiler/ir/modules.h"
#include "compiler/passes/pass_table.h"
#include "search/rng.h"
#include "tests/compiler/fixture.h"

namespace optswarm {
namespace {

using testing::ElementsAre;

struct Actions : testing::Test {
  llvm::Triple triple = checked_triple("", "");
  std::unique_ptr<llvm::TargetMachine> machine = make_machine(triple, llvm::CodeGenOptLevel::None);
  PassRunner runner{*machine};
  ActionSpace space{runner, profile_for(triple)};
};

TEST_F(Actions, EveryPassOfThisLlvmIsClassified) {
  ASSERT_GT(space.passes().size(), 250U);
  for (const ActionSpace::Pass& pass : space.passes()) {
    EXPECT_TRUE(review_of(pass.name))
        << pass.name << " needs a row in compiler/passes/pass_table.cc";
  }
}

TEST_F(Actions, PassesThatCheatOrMiscompileStayOut) {
  for (const char* pass :
       {"newgvn", "gvn-sink", "internalize", "strip", "lower-atomic", "asan", "print"})
    EXPECT_FALSE(space.admits(pass)) << pass;
  EXPECT_TRUE(space.admits("sroa<preserve-cfg>"));
}

TEST_F(Actions, AnyPipelineCanStandAmongOthers) {
  EXPECT_EQ(space.action_for("licm").pipeline(), "function(loop-mssa(licm))");
  EXPECT_EQ(space.action_for("sroa,gvn").pipeline(), "function(sroa,gvn)");
  EXPECT_EQ(space.action_for("inline").pipeline(), "cgscc(inline)");
  EXPECT_EQ(space.action_for("globalopt,function(gvn)").pipeline(), "globalopt,function(gvn)");
  EXPECT_THAT([&] { std::ignore = space.action_for("no-such-pass"); }, fails_with("no-such-pass"));
}

TEST_F(Actions, OldFlagsAreTranslatedOrNamed) {
  const Translation old =
      translate_opt_command("opt -mem2reg -functionattrs -die -Oz input.bc -o output.bc", space);
  EXPECT_THAT(old.steps, ElementsAre("function(mem2reg)", "cgscc(function-attrs)", "default<Oz>"));
  EXPECT_THAT(old.gone, ElementsAre("-die"));
}

TEST_F(Actions, APassLeavesAloneAFunctionThatLacksWhatItNeeds) {
  const Opened opened(Opened::sample());
  Context context;
  const auto module = parse_bitcode(opened.environment->program().content(), context);
  const std::vector<pb::Action> actions = space.actions();
  Rng rng(0, 0);
  int skips = 0;
  for (int step = 0; step < 300; ++step) {
    const pb::Action& action = rng.pick(actions);
    for (llvm::Function& function : *module) {
      if (function.isDeclaration() || action.function_pipeline().empty()) continue;
      const FunctionFacts before = facts_of(function, 0);
      runner.run_alone(action.function_pipeline(), function);
      if (has_all(before.features, action.needs())) continue;
      ++skips;
      EXPECT_EQ(function.getInstructionCount(), before.instructions) << action.name();
    }
  }
  EXPECT_GT(skips, 100);
}

}  // namespace
}  // namespace optswarm
