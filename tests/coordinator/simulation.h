#pragma once

#include <deque>
#include <map>
#include <set>

#include "coordinator/scheduler.h"
#include "proto/digest.h"
#include "search/rng.h"
#include "search/strategies.h"
#include "telemetry/log.h"
#include "tests/search/toy_program.h"

namespace optswarm {

inline constexpr int64_t kBaseline = 1'000'000;
inline constexpr uint64_t kStepsPerEpisode = 7;

/// What a worker would answer. As with real ones, each episode depends on its number and on where
/// its round starts, so a round that was planned too early or too late gives another winner.
inline pb::LeaseResult answer_to(const pb::Lease& lease) {
  pb::LeaseResult result;
  result.set_lease(lease.id());
  *result.mutable_work() = lease.work();
  const bool by_function = lease.options().scope() == "function";
  if (lease.has_prepare() && by_function) {
    *result.mutable_prepared() = toy_program();
  } else if (lease.has_prepare()) {
    result.mutable_prepared()->mutable_survey()->set_baseline(kBaseline);
    result.mutable_prepared()->mutable_catalog()->add_actions()->set_name("pass");
  }
  uint64_t episode = lease.episodes().first();
  const pb::Candidate& start = lease.episodes().context().incumbent();
  for (const pb::Track& track : lease.episodes().tracks()) {
    for (uint32_t i = 0; i < track.count(); ++i, ++episode) {
      pb::Outcome& outcome = *result.add_outcomes();
      outcome.set_episode(episode);
      if (by_function) outcome = toy_outcome(lease.episodes().context(), track, episode);
      if (track.module().kind() != pb::ModuleEpisode::SLICE) outcome.set_steps(kStepsPerEpisode);
      if (by_function) continue;
      // Few values, so that there are ties.
      const int gain = Rng(start.score(), episode).below(4);
      if (gain == 0) continue;
      pb::Candidate& best = *outcome.mutable_best() = start;
      best.set_built(true);
      best.set_score(start.score() - gain);
      // So that the winner tells which episodes it came from.
      best.mutable_module()->add_calls()->set_ordinal(episode);
    }
  }
  result.set_busy_us(50'000 * (result.outcomes_size() + 1));
  for (const pb::Candidate& candidate : lease.shortlist().candidates()) {
    pb::Finalist& finalist = *result.add_finalists();
    finalist.set_score(candidate.score());
    finalist.mutable_recipe()->set_pipeline(candidate.ShortDebugString());
  }
  if (!lease.decide().finalists().empty() &&
      lease.decide().finalists(0).score() < lease.decide().bar()) {
    *result.mutable_verdict()->mutable_recipe() = lease.decide().finalists(0).recipe();
    result.mutable_verdict()->mutable_build()->set_score(lease.decide().finalists(0).score());
  }
  return result;
}

/// A scheduler on a store in memory, with its messages in the test's hands.
struct Simulation {
  Simulation() {
    log::configure(log::Level::kError, log::Format::kPlain);
    rules.calendar = [this] { return calendar; };
    restart();
  }

  /// As after kill -9: only what was saved is left.
  void restart() {
    sent.clear();
    scheduler = std::make_unique<Scheduler>(
        store, rules,
        Scheduler::Ports{
            .send = [this](WorkerId to,
                           pb::ToWorker message) { sent.emplace_back(to, std::move(message)); },
            .drop = [this](WorkerId worker) { dropped.insert(worker); }});
  }

  [[nodiscard]] pb::JobSpec spec(const std::string& id, uint64_t episodes, int programs = 1,
                                 const std::string& strategy = "random",
                                 const std::string& scope = "module") const {
    pb::JobSpec job;
    job.set_id(id);
    job.set_compiler(rules.compiler);
    job.mutable_options()->set_objective("size");
    job.mutable_options()->set_strategy(strategy);
    job.mutable_options()->set_scope(scope);
    job.mutable_budget()->set_episodes(episodes);
    job.mutable_budget()->set_time_ms(episodes == 0 ? 5000 : 0);
    for (int i = 0; i < programs; ++i) {
      job.add_programs()->set_name(std::to_string(i));
      job.mutable_programs(i)->set_digest(digest_of("program"));
    }
    return job;
  }

  pb::Response submit(const pb::JobSpec& job) {
    pb::Request request;
    pb::Blob& blob = *request.mutable_put_blob();
    blob.set_content("program");
    blob.set_digest(digest_of("program"));
    scheduler->answer(request);
    *request.mutable_submit() = job;
    return scheduler->answer(request);
  }
  pb::Response submit(const std::string& id, uint64_t episodes, int programs = 1,
                      const std::string& strategy = "random") {
    return submit(spec(id, episodes, programs, strategy));
  }

  [[nodiscard]] pb::Response look_up(const std::string& id) const {
    pb::Request request;
    request.mutable_get_job()->set_id(id);
    request.mutable_get_job()->set_details(true);
    return scheduler->answer(request);
  }
  [[nodiscard]] pb::JobStatus status(const std::string& id = "job") const {
    return look_up(id).jobs(0);
  }

  [[nodiscard]] pb::Hello hello(uint32_t slots = 1) const {
    pb::Hello hello;
    hello.set_protocol(kProtocolVersion);
    hello.set_compiler(rules.compiler);
    hello.set_slots(slots);
    return hello;
  }

  void join(WorkerId worker, const std::optional<pb::Hello>& as = {}) const {
    pb::ToCoordinator message;
    *message.mutable_hello() = as.value_or(hello());
    scheduler->on_message(worker, message);
  }

  /// The oldest lease that was sent to `worker` and not yet taken.
  std::optional<pb::Lease> lease_to(WorkerId worker) {
    const auto found = std::ranges::find_if(
        sent, [&](const auto& entry) { return entry.first == worker && entry.second.has_lease(); });
    if (found == sent.end()) return std::nullopt;
    pb::Lease lease = found->second.lease();
    sent.erase(found);
    return lease;
  }

  void hand_in(WorkerId worker, const pb::LeaseResult& result) const {
    pb::ToCoordinator message;
    *message.mutable_result() = result;
    scheduler->on_message(worker, message);
  }

  /// Answers up to `most` of a worker's leases.
  void work(WorkerId worker, int most = INT32_MAX) {
    for (std::optional<pb::Lease> lease; most-- > 0 && (lease = lease_to(worker));)
      hand_in(worker, answer_to(*lease));
  }

  /// Lets seconds pass in which these workers are heard of.
  void advance(int seconds, const std::vector<WorkerId>& alive) const {
    pb::ToCoordinator beat;
    beat.mutable_heartbeat();
    for (; seconds > 0; --seconds) {
      for (const WorkerId worker : alive) scheduler->on_message(worker, beat);
      scheduler->tick(1s);
    }
  }

  int64_t calendar = 1000;
  JobRules rules{.compiler = "LLVM 1", .objectives = {"size"}, .planner_for = planner_for};
  Store store{":memory:"};
  std::deque<std::pair<WorkerId, pb::ToWorker>> sent;
  std::set<WorkerId> dropped;
  std::unique_ptr<Scheduler> scheduler;
};

}  // namespace optswarm
