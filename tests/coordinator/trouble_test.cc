#include <gmock/gmock.h>

#include "tests/coordinator/simulation.h"

namespace optswarm {
namespace {

using testing::HasSubstr;

constexpr const char* kFull = "/tmp is full";

struct Troubles : testing::Test, Simulation {
  /// Hands back all that the worker holds, and returns how many leases that was.
  int fail_leases(WorkerId worker) {
    int count = 0;
    for (; const auto lease = lease_to(worker); ++count) {
      pb::LeaseResult result;
      result.set_lease(lease->id());
      *result.mutable_work() = lease->work();
      result.set_handed_back(true);
      result.set_trouble(kFull);
      hand_in(worker, result);
    }
    return count;
  }

  void beat(WorkerId worker, const std::string& trouble) const {
    pb::ToCoordinator message;
    message.mutable_heartbeat()->set_trouble(trouble);
    scheduler->on_message(worker, message);
  }

  void suffer(WorkerId worker, int seconds) const {
    for (; seconds > 0; --seconds) {
      beat(worker, kFull);
      scheduler->tick(1s);
    }
  }

  [[nodiscard]] pb::ProgramStatus program() const { return status().programs(0); }

  static int64_t undisturbed_best() {
    Simulation calm;
    calm.join(1);
    calm.submit("job", 8);
    calm.work(1);
    return calm.status().programs(0).best();
  }
};

TEST_F(Troubles, MoveTheWorkToAnotherWorker) {
  join(1);
  submit("job", 8);
  join(2);
  ASSERT_EQ(fail_leases(1), 1);
  work(2);
  EXPECT_EQ(program().best(), undisturbed_best());
  EXPECT_FALSE(lease_to(1));
  pb::Request request;
  request.mutable_list_workers();
  EXPECT_EQ(scheduler->answer(request).workers(0).trouble(), kFull);
  EXPECT_EQ(scheduler->stats().workers_in_trouble, 1);
  EXPECT_EQ(scheduler->stats().slots, 1);
}

TEST_F(Troubles, LoseNothingAtAnyStep) {
  for (int step = 0;; ++step) {
    // A job of its own each time, since a finished one would not run again.
    const std::string id = std::to_string(step);
    join(1);
    submit(id, 8);
    work(1, step);
    if (fail_leases(1) == 0) {
      EXPECT_GT(step, 3);
      break;
    }
    suffer(1, 11);
    EXPECT_EQ(status(id).programs(0).status(), "failed");
    EXPECT_THAT(status(id).programs(0).error(), HasSubstr(kFull));
    submit(id, 8);
    beat(1, "");
    work(1);
    EXPECT_EQ(status(id).programs(0).best(), undisturbed_best()) << "at step " << step;
    EXPECT_EQ(status(id).episodes(), 8);
  }
}

TEST_F(Troubles, CostNoBudgetIfTheyPassSoon) {
  join(1);
  submit("job", /*episodes=*/0);
  work(1, 1);
  fail_leases(1);
  suffer(1, 8);
  beat(1, "");
  EXPECT_EQ(program().status(), "searching");
  EXPECT_EQ(program().elapsed_ms(), 0);
  EXPECT_TRUE(lease_to(1));
}

TEST_F(Troubles, EndASearchThatBringsThemAgainAndAgain) {
  join(1);
  submit("job", 8);
  int tries = 0;
  for (; fail_leases(1) > 0 && tries < 100; ++tries) beat(1, "");
  EXPECT_EQ(tries, Search::kMostSetbacks);
  submit("other", 8);
  work(1);
  advance(11, {1});
  EXPECT_THAT(program().error(), HasSubstr(kFull));
  EXPECT_EQ(status("other").programs(0).status(), "improved");
}

TEST_F(Troubles, AreNoLackOfGainInACancelledJob) {
  join(1);
  submit("job", 8);
  work(1, 4);
  fail_leases(1);
  pb::Request request;
  request.set_cancel("job");
  scheduler->answer(request);
  EXPECT_EQ(program().status(), "failed");
}

TEST_F(Troubles, HeartbeatsListOnlyJobsThatRun) {
  join(1);
  submit("job", 8);
  beat(1, "");
  EXPECT_EQ(sent.back().second.heartbeat().leases_size(), 1);
  sent.pop_back();
  work(1);
  ASSERT_TRUE(sent.back().second.has_heartbeat());
  EXPECT_EQ(sent.back().second.heartbeat().leases_size(), 0);
}

}  // namespace
}  // namespace optswarm
