// The real Scheduler and real Workers, over a network that loses, doubles, delays and reorders.

#include <gtest/gtest.h>

#include "system/instrumented.h"
#include "tests/coordinator/simulation.h"
#include "worker/host/worker.h"

namespace optswarm {
namespace {

constexpr uint64_t kEpisodes = 48;
constexpr Millis kStep = 200ms;
constexpr int kPatience = 20'000;

class FaultyCluster : public Simulation {
 public:
  FaultyCluster(uint64_t seed, bool faulty, const std::string& scope)
      : rng_(seed, 0), faults_left_(faulty ? 12 : 0), kills_left_(faulty ? 3 : 0) {
    rules.memory = std::make_shared<Memory>();
    restart();
    content.resize(scope == "function" ? 50'000 : 7);  // Large enough for head starts.
    // Half of the runs at function scope start from an earlier job, and half from nothing.
    if (scope == "function" && seed % 2 == 1) search_calmly("earlier", kEpisodes / 4);
    machines_.resize(1 + rng_.below(3));
    for (Machine& machine : machines_) boot(machine);
    pb::JobSpec job = spec("job", kEpisodes, 2, "auto", scope);
    job.set_snapshot(Memory::kLatest);
    submit(job);
  }

  /// Runs a job from the latest memory, without faults. Returns its best.
  int64_t search_calmly(const std::string& id, uint64_t episodes) {
    restart();
    pb::JobSpec job = spec(id, episodes, 1, "auto", "function");
    job.set_snapshot(Memory::kLatest);
    submit(job);
    join(++last_id_);
    work(last_id_);
    restart();
    return status(id).programs(0).best();
  }

  /// Returns the job's last status.
  pb::JobStatus run() {
    std::array<int64_t, 2> best{INT64_MAX, INT64_MAX};
    for (; now_ < kPatience; ++now_) {
      const pb::JobStatus job = status();
      for (size_t i = 0; i < best.size(); ++i) {
        const pb::ProgramStatus& program = job.programs(static_cast<int>(i));
        if (program.baseline() == 0) continue;
        EXPECT_LE(program.best(), best.at(i)) << "the best got worse";
        best.at(i) = program.best();
      }
      if (job.state() != "running") break;
      if (strikes(0.02)) {
        // What was not saved is done again, but what was saved must stand.
        if (rng_.chance(0.5)) {
          scheduler->save();
        } else {
          best.fill(INT64_MAX);
        }
        restart();
        for (Machine& machine : machines_) reconnect(machine);
      }
      step();
    }
    return status();
  }

 private:
  struct Machine {
    WorkerId id = 0;
    std::shared_ptr<Worker> worker;
    int frozen_until = 0;
  };

  bool strikes(double chance) {
    if (faults_left_ == 0 || !rng_.chance(chance)) return false;
    --faults_left_;
    return true;
  }
  void after(int steps, std::function<void()> event) {
    events_.emplace(now_ + steps, std::move(event));
  }

  void transmit(const std::function<void()>& arrival) {
    if (strikes(0.02)) return;
    if (strikes(0.02)) after(rng_.below(30), arrival);
    after(strikes(0.02) ? rng_.below(80) : rng_.below(2), arrival);
  }

  void boot(Machine& machine) {
    const auto send = [this, &machine](const pb::ToCoordinator& message) {
      transmit([this, &machine, id = machine.id, message] {
        if (machine.id == id) scheduler->on_message(id, message);
      });
    };
    const auto start = [this, &machine](size_t slot, const Assignment& assignment) {
      after(strikes(0.03) ? 60 : rng_.below(3),
            [weak = std::weak_ptr(machine.worker), slot, assignment] {
              if (const auto worker = weak.lock())
                worker->on_slot_done(slot, answer_to(assignment.lease));
            });
    };
    machine.worker = std::make_shared<Worker>(hello(1 + rng_.below(2)),
                                              Worker::Ports{.send = send, .start = start});
    reconnect(machine);
  }

  void reconnect(Machine& machine) {
    scheduler->on_disconnect(machine.id);
    machine.id = ++last_id_;
    machine.worker->on_disconnect();
    machine.worker->on_connect();
  }

  void step() {
    while (!events_.empty() && events_.begin()->first <= now_)
      events_.extract(events_.begin()).mapped()();
    for (Machine& machine : machines_) {
      if (kills_left_ > 0 && rng_.chance(0.01)) {
        --kills_left_;
        machine.frozen_until = rng_.chance(0.5) ? now_ + 70 : now_;
        if (machine.frozen_until == now_) boot(machine);
      }
      if (now_ >= machine.frozen_until &&
          (!machine.worker->tick(kStep) || dropped.contains(machine.id)))
        reconnect(machine);
    }
    scheduler->tick(strikes(0.01) ? Millis(rng_.chance(0.5) ? 1h : -1h) : kStep);
    for (const auto& [to, message] : std::exchange(sent, {})) {
      transmit([this, to, message] {
        for (const Machine& machine : machines_) {
          if (machine.id == to && now_ >= machine.frozen_until) machine.worker->on_message(message);
        }
      });
    }
  }

  Rng rng_;
  int faults_left_;
  int kills_left_;
  int now_ = 0;
  WorkerId last_id_ = 0;
  std::deque<Machine> machines_;
  std::multimap<int, std::function<void()>> events_;
};

class Faults : public testing::TestWithParam<const char*> {};

TEST_P(Faults, ChangeNeitherTheCountNorTheWinner) {
  const std::array calm_runs{FaultyCluster(0, false, GetParam()).run(),
                             FaultyCluster(1, false, GetParam()).run()};
  const bool remembers = std::string_view(GetParam()) == "function";
  ASSERT_EQ(calm_runs[0].programs(0).status(), "improved");
  ASSERT_EQ(calm_runs[1].programs(0).best() < calm_runs[0].programs(0).best(), remembers);
  for (uint64_t seed = 1; seed <= (kInstrumented ? 30 : 500) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    FaultyCluster cluster(seed, true, GetParam());
    const pb::JobStatus job = cluster.run();
    const pb::JobStatus& calm = calm_runs.at(seed % 2);
    if (remembers && seed % 5 == 0) {
      EXPECT_EQ(cluster.search_calmly("later", 1), job.programs(0).best());
    }
    EXPECT_EQ(job.state(), "done");
    EXPECT_EQ(job.episodes(), 2 * kEpisodes);
    EXPECT_EQ(job.steps(), 2 * kEpisodes * kStepsPerEpisode);
    for (int i = 0; i < 2; ++i) EXPECT_EQ(job.programs(i).verdict(), calm.programs(i).verdict());
  }
}

INSTANTIATE_TEST_SUITE_P(EachScope, Faults, testing::Values("function", "module"));

TEST(Worker, RunsNothingBesideALeaseThatMeasures) {
  std::vector<std::pair<size_t, uint64_t>> started;
  Worker worker(Simulation().hello(2), {.send = [](const pb::ToCoordinator&) {},
                                        .start =
                                            [&](size_t slot, const Assignment& given) {
                                              started.emplace_back(slot, given.lease.id());
                                            }});
  pb::ToWorker message;
  for (uint64_t id = 1; id <= 4; ++id) {
    message.mutable_lease()->set_id(id);
    message.mutable_lease()->set_program(digest_of("program"));
    message.mutable_lease()->set_quiet(id == 2);
    worker.on_message(message);
  }
  message.mutable_blob()->set_digest(digest_of("program"));
  message.mutable_blob()->set_content("program");
  worker.on_message(message);
  for (const uint64_t alone : {1, 2}) {
    ASSERT_EQ(started.size(), alone);
    EXPECT_EQ(started.back().second, alone);
    worker.on_slot_done(started.back().first, {});
  }
  EXPECT_EQ(started.size(), 4);
}

}  // namespace
}  // namespace optswarm
