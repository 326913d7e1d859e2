#include "coordinator/closing.h"

#include <gmock/gmock.h>

#include "system/error.h"
#include "tests/coordinator/simulation.h"

namespace optswarm {
namespace {

using Alter = std::function<void(const pb::Lease&, pb::LeaseResult&)>;

class ALargeProgram : public testing::Test {
 protected:
  ALargeProgram() { options_.set_scope("function"); }

  /// Runs all tasks. `alter` may change what a worker answers.
  std::vector<pb::Finalist> close(uint64_t slots, const Alter& alter = nullptr) {
    pb::Shortlist shortlist;
    pb::Candidate& candidate = *shortlist.add_candidates() = toy_survey({}, {});
    for (pb::FunctionPlan& function : *candidate.mutable_functions())
      function.mutable_genome()->add_actions(0);
    TaskQueue tasks;
    Closing closing(shortlist, tasks);
    while (!tasks.is_done()) {
      pb::Lease lease;
      *lease.mutable_options() = options_;
      lease.mutable_work()->set_task(tasks.next());
      closing.describe(tasks.next(), slots, std::nullopt, lease);
      pb::LeaseResult result = answer_to(lease);
      if (alter) alter(lease, result);
      closing.finish(result,
                     {.options = options_,
                      .catalog = program_.catalog(),
                      .survey = program_.survey(),
                      .set_aside = {},
                      .slots = slots},
                     tasks);
    }
    return closing.finalists();
  }

  /// Changes the verdict of one half.
  static Alter in(pb::Finalist::Half half, const std::function<void(pb::Verdict&)>& change) {
    return [=](const pb::Lease& lease, pb::LeaseResult& result) {
      if (lease.has_decide() && lease.decide().finalists(0).half() == half)
        change(*result.mutable_verdict());
    };
  }

  /// Changes the verdict of one part of the first half.
  static Alter in(pb::Finalist::Part part, const std::function<void(pb::Verdict&)>& change) {
    return [=](const pb::Lease& lease, pb::LeaseResult& result) {
      if (lease.has_decide() && lease.decide().finalists(0).part() == part)
        change(*result.mutable_verdict());
    };
  }

  pb::Prepared program_ = toy_program();
  pb::SearchOptions options_;
};

TEST_F(ALargeProgram, HasTheSameFinalistOnOneSlotAndOnTwo) {
  const std::vector<pb::Finalist> alone = close(1);
  std::vector<pb::Finalist> spread = close(2);
  ASSERT_EQ(alone.size(), 1);
  ASSERT_EQ(spread.size(), 1);
  EXPECT_THAT(alone[0].recipe().pipeline(), testing::ContainsRegex("(attributes: 0.*){6}"));
  EXPECT_FALSE(alone[0].has_verdict());
  EXPECT_TRUE(spread[0].verdict().has_comparison());
  spread[0].clear_verdict();
  EXPECT_EQ(spread[0].DebugString(), alone[0].DebugString());
}

TEST_F(ALargeProgram, IsComparedBesideBothBuildsOnThreeSlots) {
  std::vector<pb::Finalist::Part> parts;
  const auto note = [&](const pb::Lease& lease, pb::LeaseResult& /*result*/) {
    if (lease.has_decide()) parts.push_back(lease.decide().finalists(0).part());
  };
  EXPECT_EQ(close(3, note).at(0).DebugString(), close(2).at(0).DebugString());
  EXPECT_THAT(parts, testing::ElementsAre(pb::Finalist::PART_UNSPECIFIED, pb::Finalist::IR,
                                          pb::Finalist::BUILD));
}

TEST_F(ALargeProgram, IsRejectedIfEitherPartRejectsIt) {
  for (const auto part : {pb::Finalist::IR, pb::Finalist::BUILD}) {
    const auto reject = [](pb::Verdict& verdict) { verdict.add_rejected(); };
    EXPECT_EQ(close(3, in(part, reject)).at(0).verdict().rejected_size(), 1) << part;
  }
}

TEST_F(ALargeProgram, KeepsTheObjectAndTheRepairOfWhatItsComparisonRejects) {
  const auto alter = [](const pb::Lease& lease, pb::LeaseResult& result) {
    in(pb::Finalist::IR, [](pb::Verdict& verdict) {
      verdict.add_rejected();
      verdict.mutable_recipe()->set_pipeline("mended");
    })(lease, result);
    in(pb::Finalist::BUILD,
       [](pb::Verdict& verdict) { verdict.mutable_build()->set_object("built"); })(lease, result);
  };
  const pb::Verdict verdict = close(3, alter).at(0).verdict();
  EXPECT_EQ(verdict.rejected(0).object(), "built");
  EXPECT_EQ(verdict.recipe().pipeline(), "mended");
}

TEST_F(ALargeProgram, HasNoVerdictUnlessTheBitcodeThatShipsWasCompared) {
  const auto differ = [](pb::Verdict& verdict) { verdict.mutable_build()->set_bitcode("other"); };
  for (const Alter& alter :
       {in(pb::Finalist::IR, differ), in(pb::Finalist::IR, &pb::Verdict::Clear),
        in(pb::Finalist::IR, &pb::Verdict::clear_comparison)})
    EXPECT_FALSE(close(3, alter).at(0).has_verdict());
}

TEST_F(ALargeProgram, TakesTheComparisonOfABuildThatDepartedFromItsRecipe) {
  const auto compare = [](pb::Verdict& verdict) { verdict.mutable_comparison()->add_functions(); };
  const pb::Finalist finalist = close(3, in(pb::Finalist::BUILD, compare)).at(0);
  EXPECT_EQ(finalist.verdict().comparison().functions_size(), 1);
}

TEST_F(ALargeProgram, IsRejectedIfEitherHalfRejectsIt) {
  for (const auto half : {pb::Finalist::COMPARISON, pb::Finalist::COMMANDS}) {
    const auto reject = [](pb::Verdict& verdict) { verdict.add_rejected(); };
    EXPECT_EQ(close(2, in(half, reject)).at(0).verdict().rejected_size(), 1) << half;
  }
}

TEST_F(ALargeProgram, KeepsTheProofAndTheRunOfEitherHalf) {
  for (const auto half : {pb::Finalist::COMPARISON, pb::Finalist::COMMANDS}) {
    const auto check = [](pb::Verdict& verdict) {
      verdict.mutable_build()->mutable_proof()->set_proved_bytes(40);
      verdict.mutable_machine_comparison()->add_functions()->set_bytes_run(30);
    };
    const pb::Verdict whole = close(2, in(half, check)).at(0).verdict();
    EXPECT_EQ(whole.build().proof().proved_bytes(), 40) << half;
    ASSERT_EQ(whole.machine_comparison().functions_size(), 1) << half;
    EXPECT_EQ(whole.machine_comparison().functions(0).bytes_run(), 30);
  }
}

TEST_F(ALargeProgram, HasNoVerdictUnlessBothHalvesBuiltIt) {
  for (const auto half : {pb::Finalist::COMPARISON, pb::Finalist::COMMANDS})
    EXPECT_FALSE(close(2, in(half, &pb::Verdict::Clear)).at(0).has_verdict()) << half;
}

TEST_F(ALargeProgram, CannotPassAReplayIfItsBuildsDiffer) {
  const auto differ = [](pb::Verdict& verdict) { verdict.mutable_build()->set_bitcode("other"); };
  const pb::Finalist finalist = close(2, in(pb::Finalist::COMMANDS, differ)).at(0);
  EXPECT_FALSE(finalist.has_verdict());
  EXPECT_THAT(finalist.bitcode_digest(),
              testing::Not(
                  testing::AnyOf("", digest_of("other"), digest_of(finalist.recipe().pipeline()))));
}

TEST_F(ALargeProgram, IsBuiltInTurnIfItIsTimed) {
  options_.set_run("./program");
  EXPECT_FALSE(close(2).at(0).has_verdict());
}

TEST_F(ALargeProgram, KeepsThePassesOfASliceThatCrashes) {
  const auto crash = [](const pb::Lease& lease, pb::LeaseResult& result) {
    if (!lease.has_episodes()) return;
    result.mutable_outcomes(0)->clear_best();
    result.mutable_outcomes(0)->mutable_crash();
  };
  EXPECT_THAT(close(1, crash).at(0).recipe().pipeline(),
              testing::AllOf(testing::ContainsRegex("(actions: 0.*){6}"),
                             testing::Not(testing::HasSubstr("attributes"))));
}

TEST_F(ALargeProgram, RefusesASliceWithoutItsFunctions) {
  const auto lose = [](const pb::Lease& /*lease*/, pb::LeaseResult& result) {
    result.mutable_outcomes(0)->clear_best();
  };
  EXPECT_THROW(close(1, lose), Error);
}

}  // namespace
}  // namespace optswarm
