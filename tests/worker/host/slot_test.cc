#include "worker/host/slot.h"

#include "proto/digest.h"
#include "tests/counter_backend.h"
#include "tests/errors.h"

namespace optswarm {
namespace {

using testing::HasSubstr;

/// One episode for each action, in a real sandbox.
pb::LeaseResult try_in_turn(Slot& slot, const std::vector<uint32_t>& actions) {
  pb::Program program;
  program.set_content("100");
  pb::SearchOptions options;
  options.set_pass_timeout_ms(actions[0] == kHang ? 200 : 60'000);
  Assignment assignment = assignment_for(program, options);
  auto catalog = std::make_shared<pb::Blob>();
  catalog->set_content(CounterBackend().catalog({}, {}).SerializeAsString());
  catalog->set_digest(digest_of(catalog->content()));
  assignment.blobs.push_back(catalog);
  assignment.lease.set_catalog(catalog->digest());
  pb::Episodes& episodes = *assignment.lease.mutable_episodes();
  episodes.mutable_context()->mutable_incumbent()->set_score(100);
  for (const uint32_t action : actions) {
    pb::Track& track = *episodes.add_tracks();
    track.set_count(1);
    track.mutable_module()->set_kind(pb::ModuleEpisode::GREEDY);
    track.mutable_module()->add_actions(action);
  }
  return slot.run(assignment);
}

struct Misdeed {
  CounterAction action;
  const char* report;
};

class Sandboxes : public testing::TestWithParam<Misdeed> {};

TEST_P(Sandboxes, LoseOneEpisodeAndTellTheTrueCause) {
  Slot slot({.memory_limit = uint64_t{400} << 20});
  const pb::LeaseResult result = try_in_turn(slot, {GetParam().action, kHalve});
  ASSERT_EQ(result.outcomes_size(), 2) << result.error();
  EXPECT_THAT(describe(result.outcomes(0).crash()), HasSubstr(GetParam().report));
  EXPECT_EQ(result.outcomes(0).crash().action_index(), GetParam().action);
  EXPECT_EQ(result.outcomes(1).best().score(), 50);
  EXPECT_THAT(slot.close(), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Each, Sandboxes,
                         testing::Values(Misdeed{kCrash, "crash was killed by SIGABRT: last words"},
                                         Misdeed{kHang,
                                                 "hang hung: it used more than 0.2 s of CPU time"},
                                         Misdeed{kHog, "hog used more than 400 MiB of memory"}),
                         [](const auto& test) { return std::to_string(test.param.action); });

}  // namespace
}  // namespace optswarm
