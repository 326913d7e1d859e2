#include "worker/episodes/decision.h"

#include <gtest/gtest.h>

namespace optswarm {
namespace {

pb::Lease lease_of(std::initializer_list<std::pair<const char*, int>> finalists) {
  pb::Lease lease;
  lease.mutable_decide()->set_bar(100);
  for (const auto& [pipeline, score] : finalists) {
    pb::Finalist& finalist = *lease.mutable_decide()->add_finalists();
    finalist.mutable_recipe()->set_pipeline(pipeline);
    finalist.set_score(score);
  }
  return lease;
}

/// "wrong" fails its check, and so does "mendable", which is right as "mended". "large" is larger
/// than its estimate. As with the judge, a first build is not checked.
pb::Verdict verify(const pb::Finalist& finalist) {
  const std::string& pipeline = finalist.recipe().pipeline();
  const bool fails =
      !finalist.bitcode_digest().empty() && (pipeline == "wrong" || pipeline == "mendable");
  pb::Verdict verdict;
  verdict.mutable_build()->set_score(pipeline == "large" ? 100 : finalist.score());
  if (fails) verdict.add_rejected()->set_cause(pipeline);
  if (!fails || pipeline == "mendable")
    verdict.mutable_recipe()->set_pipeline(fails ? "mended" : pipeline);
  return verdict;
}

TEST(Decision, TakesTheFirstThatPassesAndReallyBeatsTheBar) {
  const pb::Verdict winner =
      choose_winner(lease_of({{"wrong", 70}, {"large", 80}, {"right", 90}}), verify);
  EXPECT_EQ(winner.recipe().pipeline(), "right");
  EXPECT_EQ(winner.rejected_size(), 1);
}

TEST(Decision, PrefersARepairToAnEarlierCandidate) {
  EXPECT_EQ(choose_winner(lease_of({{"mendable", 70}, {"right", 90}}), verify).recipe().pipeline(),
            "mended");
}

TEST(Decision, RepairsAFailedFirstBuildOnceAndBuildsTheRepairTwice) {
  std::vector<std::string> built;
  choose_winner(lease_of({{"broken", 70}}), [&](const pb::Finalist& finalist) {
    built.push_back(finalist.recipe().pipeline());
    pb::Verdict verdict;
    if (built.back() == "broken") verdict.add_rejected();
    verdict.mutable_recipe()->set_pipeline("mended");
    return verdict;
  });
  EXPECT_EQ(built, (std::vector<std::string>{"broken", "mended", "mended"}));
}

TEST(Decision, TrustsAKnownVerdictButChecksItsRepair) {
  pb::Lease lease = lease_of({{"right", 70}, {"earlier", 90}});
  pb::Finalist& first = *lease.mutable_decide()->mutable_finalists(0);
  first.set_bitcode_digest("digest");
  first.mutable_verdict()->mutable_recipe()->set_pipeline("known");
  EXPECT_EQ(choose_winner(lease, verify).recipe().pipeline(), "known");

  first.mutable_verdict()->add_rejected();
  first.mutable_verdict()->mutable_recipe()->set_pipeline("wrong");
  const pb::Verdict winner = choose_winner(lease, verify);
  EXPECT_EQ(winner.recipe().pipeline(), "earlier");
  EXPECT_EQ(winner.rejected_size(), 2);
}

TEST(Decision, HasNoWinnerIfNonePasses) {
  EXPECT_FALSE(choose_winner(lease_of({{"wrong", 70}, {"right", 100}}), verify).has_recipe());
}

}  // namespace
}  // namespace optswarm
