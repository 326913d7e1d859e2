#include "worker/episodes/shortlist.h"

#include <gtest/gtest.h>

#include "tests/counter_backend.h"

namespace optswarm {
namespace {

std::vector<pb::Finalist> shortlist_of(std::initializer_list<uint32_t> actions,
                                       std::optional<uint64_t> time_ms) {
  CounterBackend backend;
  Monitor monitor;
  SessionRuntime runtime(monitor);
  Subject subject;
  subject.program.set_content("4");
  subject.catalog = backend.catalog({}, {});
  Judge judge(backend.open(subject, monitor), runtime);
  pb::Shortlist task;
  if (time_ms) task.set_time_ms(*time_ms);
  task.add_candidates()->set_built(true);
  task.mutable_candidates(0)->mutable_module()->mutable_head()->Add(actions.begin(), actions.end());
  std::vector<pb::Finalist> finalists;
  make_shortlist(judge, task,
                 [&](pb::Finalist finalist) { finalists.push_back(std::move(finalist)); });
  return finalists;
}

TEST(Shortlist, GivesThePlainCandidateAndThenItsShortestForm) {
  const auto finalists = shortlist_of({kHalve, kNothing, kHalve, kHalve, kHalve}, std::nullopt);
  ASSERT_EQ(finalists.size(), 2);
  EXPECT_EQ(finalists[0].recipe().pipeline(), "halve,nothing,halve,halve,halve");
  EXPECT_EQ(finalists[0].bitcode_digest(), "");
  EXPECT_EQ(finalists[1].recipe().pipeline(), "halve,halve,halve");
  EXPECT_NE(finalists[1].bitcode_digest(), "");
}

TEST(Shortlist, BuildsWithoutShorteningIfNoTimeIsLeft) {
  const auto finalists = shortlist_of({kHalve, kNothing}, 0);
  EXPECT_EQ(finalists.back().recipe().pipeline(), "halve,nothing");
  EXPECT_EQ(finalists.back().score(), 2);
}

}  // namespace
}  // namespace optswarm
