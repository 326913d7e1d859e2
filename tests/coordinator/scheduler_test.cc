#include <gmock/gmock.h>

#include "tests/coordinator/simulation.h"

namespace optswarm {
namespace {

using testing::HasSubstr;

struct Scheduling : testing::Test, Simulation {
  /// A job of one program, past its baseline, with its first episodes leased to worker 1.
  void start(uint64_t episodes) {
    submit("job", episodes);
    join(1);
    work(1, 1);
  }
};

TEST_F(Scheduling, CountsALateResultOnce) {
  start(4);
  const pb::Lease late = lease_to(1).value_or(pb::Lease());
  join(2);
  advance(11, {2});
  EXPECT_TRUE(dropped.contains(1));
  work(2, 3);
  join(1);
  hand_in(1, answer_to(late));
  scheduler->on_disconnect(1);
  work(2);
  EXPECT_EQ(status().state(), "done");
  EXPECT_EQ(status().episodes(), 4U);
  EXPECT_EQ(status().steps(), 4 * kStepsPerEpisode);
}

TEST_F(Scheduling, AnUnsoundResultFailsItsSearchAndNothingElse) {
  using Spoil = std::function<void(pb::Candidate&)>;
  const std::map<std::string, Spoil> spoilers{
      {"catalog", [](pb::Candidate& best) { best.mutable_module()->add_flags(0); }},
      {"score", [](pb::Candidate& best) { best.set_score(INT64_MIN); }},
      {"size", [](pb::Candidate& best) { best.add_functions()->set_score(-1); }},
      {"scope", [](pb::Candidate& best) { best.set_function_scope(true); }}};
  join(1);
  for (const auto& [id, spoil] : spoilers) {
    sent.clear();
    join(1);
    submit(id, 1);
    work(1, 1);
    pb::LeaseResult result = answer_to(lease_to(1).value_or(pb::Lease()));
    spoil(*result.mutable_outcomes(0)->mutable_best());
    hand_in(1, result);
    EXPECT_THAT(status(id).programs(0).error(), HasSubstr(id));
  }
  submit("job", 4);
  work(1);
  EXPECT_EQ(status().episodes(), 4U);
}

TEST_F(Scheduling, RefusesTimesThatWouldOverflow) {
  pb::JobSpec job = spec("job", 0);
  job.mutable_budget()->set_time_ms(UINT64_MAX);
  EXPECT_THAT(submit(job).error(), HasSubstr("ten years"));
}

TEST_F(Scheduling, DoesNotWaitForAStraggler) {
  start(4);
  join(2);
  work(2);
  EXPECT_EQ(status().state(), "running");
  advance(3, {1, 2});
  work(2);
  advance(3, {1, 2});
  work(2);
  EXPECT_EQ(status().state(), "done");
  EXPECT_TRUE(dropped.empty());
}

TEST_F(Scheduling, SetsAsideAnEpisodeThatKillsEveryWorker) {
  submit("job", 20);
  WorkerId worker = 1;
  for (join(worker); status().state() == "running" && worker < 20;) {
    const pb::LeaseResult result = answer_to(lease_to(worker).value_or(pb::Lease()));
    if (std::ranges::count(result.outcomes(), 7, &pb::Outcome::episode) == 0) {
      hand_in(worker, result);
      continue;
    }
    scheduler->on_disconnect(worker);
    join(++worker);
  }
  const pb::ProgramStatus program = status().programs(0);
  EXPECT_EQ(program.steps(), 19 * kStepsPerEpisode);
  ASSERT_EQ(program.crash_reports_size(), 1);
  EXPECT_EQ(program.crash_reports(0).action(), "episode 7");
}

TEST_F(Scheduling, SetsAsideACrashingActionAtTheRoundsEnd) {
  start(8);
  for (int episode = 0; episode < 4; ++episode) {
    const pb::Lease lease = lease_to(1).value_or(pb::Lease());
    if (lease.episodes().first() >= 4) break;
    EXPECT_TRUE(lease.episodes().context().set_aside().empty());
    pb::LeaseResult result = answer_to(lease);
    for (pb::Outcome& outcome : *result.mutable_outcomes())
      outcome.mutable_crash()->set_action_index(0);
    hand_in(1, result);
  }
  EXPECT_THAT(lease_to(1).value_or(pb::Lease()).episodes().context().set_aside(),
              testing::ElementsAre(0));
}

TEST_F(Scheduling, RefusesAnotherVersionByName) {
  pb::Hello other = hello();
  other.set_compiler("LLVM 2");
  join(1, other);
  EXPECT_EQ(sent.back().second.refusal().reason(),
            "the worker has LLVM 2, and the coordinator LLVM 1");
  other.set_protocol(9);
  join(2, other);
  EXPECT_EQ(sent.back().second.refusal().reason(),
            "the worker speaks protocol 9, and the coordinator protocol 5");
  EXPECT_EQ(scheduler->stats().workers, 0U);
}

TEST_F(Scheduling, SharesWorkersBetweenJobsNotPrograms) {
  submit("small", 1'000'000);
  submit("wide", 1'000'000, 8);
  join(1);
  work(1, 300);
  EXPECT_NEAR(static_cast<double>(status("small").episodes()) /
                  static_cast<double>(status("wide").episodes()),
              1, 0.2);
}

TEST_F(Scheduling, ALargerBudgetEndsAsIfItHadBeenThereAtFirst) {
  submit("whole", 30, 1, "auto");
  submit("job", 7, 1, "auto");
  join(1);
  work(1);
  submit("job", 7, 1, "auto");
  EXPECT_EQ(status().state(), "done");
  submit("job", 30, 1, "auto");
  work(1);
  EXPECT_EQ(status().episodes(), 30U);
  EXPECT_EQ(status().programs(0).verdict(), status("whole").programs(0).verdict());
}

TEST_F(Scheduling, SpendsNoTimeWhileThereIsNoWorker) {
  submit("job", 0);
  advance(60, {});
  EXPECT_EQ(status().elapsed_ms(), 0U);
  join(1);
  work(1, 5);
  advance(6, {1});
  work(1);
  EXPECT_EQ(status().programs(0).status(), "improved");
}

TEST_F(Scheduling, AFirstEpisodeThatTheClockCutsIsNoSearch) {
  submit(spec("job", 0, 1, "auto", "function"));
  join(1);
  work(1, 1);
  pb::LeaseResult result = answer_to(lease_to(1).value_or(pb::Lease()));
  for (pb::Outcome& outcome : *result.mutable_outcomes()) {
    outcome.clear_best();
    outcome.set_cut(true);
  }
  advance(5, {1});
  hand_in(1, result);
  advance(3, {1});
  EXPECT_GT(status().episodes(), 0U);
  EXPECT_EQ(status().programs(0).status(), "no_gain");
  EXPECT_GT(status().programs(0).needs_ms(), 5000U);
}

constexpr int kPrograms = 150;

/// A job by the clock, whose baselines worker 1 has built.
void start_many_programs(Simulation& cluster) {
  pb::JobSpec job = cluster.spec("job", 0, kPrograms);
  job.mutable_budget()->set_time_ms(10'000);
  cluster.submit(job);
  cluster.join(1);
  cluster.work(1, kPrograms);
  cluster.scheduler->tick(100ms);
}

TEST_F(Scheduling, ManyProgramsAllGetASearchThoughTheirLastStepsMightFillTheBudget) {
  start_many_programs(*this);
  work(1, 3 * kPrograms);
  scheduler->tick(100ms);
  work(1, 3 * kPrograms);
  const pb::JobStatus early = status();
  EXPECT_THAT(early.programs(),
              testing::Each(testing::Property(&pb::ProgramStatus::episodes, testing::Gt(0U))));
  EXPECT_EQ(early.programs(0).status(), "improved");
  EXPECT_EQ(early.programs(kPrograms - 1).status(), "searching");
  advance(8, {1});
  work(1);
  EXPECT_EQ(status().state(), "done");
}

TEST_F(Scheduling, TheProgramThatHasHadTheMostWorkStopsFirst) {
  start_many_programs(*this);
  for (int turn = 0; turn < 5 * kPrograms; ++turn) {
    const pb::Lease lease = lease_to(1).value_or(pb::Lease());
    pb::LeaseResult result = answer_to(lease);
    if (lease.name() == std::to_string(kPrograms - 1)) result.set_busy_us(60'000'000);
    hand_in(1, result);
  }
  scheduler->tick(100ms);
  work(1, 3 * kPrograms);
  EXPECT_EQ(status().programs(kPrograms - 1).status(), "improved");
  EXPECT_EQ(status().programs(kPrograms - 2).status(), "searching");
}

TEST_F(Scheduling, NothingWaitsBehindASlowStepWhileAnotherWorkerCouldTakeIt) {
  submit(spec("job", 400, 1, "auto", "function"));
  for (const WorkerId worker : {1, 2}) join(worker);
  int slow_steps = 0;
  for (int turn = 0; turn < 600; ++turn) {
    const WorkerId worker = 1 + turn % 2;
    const std::optional<pb::Lease> lease = lease_to(worker);
    if (!lease) continue;
    for (const pb::Track& track : lease->episodes().tracks()) {
      if (track.module().phase() <= pb::FunctionScopeState::SEEDS) continue;
      ++slow_steps;
      EXPECT_EQ(lease->episodes().tracks_size(), 1);
      ASSERT_FALSE(lease_to(worker));
    }
    hand_in(worker, answer_to(*lease));
  }
  EXPECT_GT(slow_steps, 10);
}

TEST_F(Scheduling, ASurveyThatRanBesideTheBaselineIsNotRunAgain) {
  content.resize(50'000);
  submit(spec("job", 20, 1, "auto", "function"));
  for (const WorkerId worker : {1, 2}) join(worker);
  advance(1, {1, 2});
  const pb::Lease baseline = lease_to(1).value_or(pb::Lease());
  const pb::Lease head_start = lease_to(2).value_or(pb::Lease());
  hand_in(1, answer_to(baseline));
  EXPECT_EQ(status().programs(0).status(), "queued");
  for (const WorkerId worker : {1, 2}) work(worker);
  hand_in(2, answer_to(head_start));
  const pb::Lease next = lease_to(1).value_or(pb::Lease());
  ASSERT_TRUE(next.has_episodes());
  EXPECT_EQ(next.episodes().tracks(0).module().kind(), pb::ModuleEpisode::SLICE);
}

TEST_F(Scheduling, KeepsToItsLimitsAndItsRetention) {
  rules.most_running_jobs = 1;
  rules.most_programs = 2;
  rules.retention = 1h;
  restart();
  EXPECT_THAT(submit("job", 1, 3).error(), HasSubstr("at most 2 programs"));
  start(1);
  EXPECT_EQ(submit("other", 1).code(), pb::Response::OVER_LIMIT);
  work(1);
  advance(6, {1});
  EXPECT_EQ(status().state(), "done");
  calendar += 3601;
  advance(6, {1});
  EXPECT_EQ(look_up("job").code(), pb::Response::NOT_FOUND);
  EXPECT_FALSE(store.has_blob(digest_of("program")));
}

}  // namespace
}  // namespace optswarm
