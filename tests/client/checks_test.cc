#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "client/results.h"

namespace optswarm {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// A job with one winner, of whose 200 blocks so many ran.
JobResult job_that_ran(uint32_t blocks) {
  JobResult job;
  ProgramResult& program = job.programs.emplace_back();
  program.status.set_status("improved");
  pb::FunctionComparison& function = *program.comparison.add_functions();
  function.set_verdict(blocks > 0 ? "same" : "unknown");
  function.set_blocks(200);
  function.set_blocks_run(blocks);
  return job;
}

TEST(Checks, ClaimBehaviourOnlyForTheBlocksThatRan) {
  EXPECT_EQ(job_that_ran(200).checks(),
            "Checked: each winner was rebuilt in a fresh process, passes the verifier and keeps "
            "its exported symbols; its IR behaves as the input's on generated inputs (functions: 1 "
            "same, 0 different, 0 unknown; blocks run: 100%). Not checked: the code generator's "
            "work, since the machine code was never run (see --check).");
  EXPECT_THAT(job_that_ran(58).checks(), AllOf(HasSubstr("in the 29% of its blocks that ran"),
                                               HasSubstr("Not checked: the other 71%")));
  EXPECT_THAT(job_that_ran(1).checks(), Not(HasSubstr("behaves")));
  EXPECT_THAT(job_that_ran(0).checks(),
              AllOf(Not(HasSubstr("behaves")), HasSubstr("Not checked: the IR, of which nothing")));
}

TEST(Checks, ClaimNothingIfNoProgramChanged) {
  JobResult job = job_that_ran(200);
  job.programs[0].status.set_status("no_gain");
  EXPECT_EQ(job.checks(), "Checked: nothing, since no program changed.");
}

TEST(Checks, SayOfHowManyWinnersAClaimHolds) {
  JobResult job = job_that_ran(200);
  job.programs.emplace_back().status.set_status("improved");
  EXPECT_THAT(job.checks(), HasSubstr("generated inputs (for 1 of the 2 winners)"));
}

TEST(Checks, SayWhetherALinkWasAudited) {
  JobResult job = job_that_ran(200);
  EXPECT_THAT(job.checks(), Not(HasSubstr("audit")));
  job.programs[0].linked = "app";
  EXPECT_THAT(job.checks(), HasSubstr("Not checked: its link, which was not audited"));
  job.programs[0].audited = true;
  EXPECT_THAT(job.checks(),
              AllOf(ContainsRegex("passed an audit.*Not checked"), Not(HasSubstr("not audited"))));
}

TEST(Checks, DoNotClaimACommandThatNeverRan) {
  JobResult job = job_that_ran(200);
  job.job.mutable_options()->set_check("true");
  EXPECT_THAT(job.checks(), HasSubstr("it passes your --check"));
  job.programs[0].overflow = "section '.text' will not fit in region 'FLASH'";
  EXPECT_THAT(job.checks(), AllOf(Not(HasSubstr("it passes your")), HasSubstr("does not fit")));
}

}  // namespace
}  // namespace optswarm
