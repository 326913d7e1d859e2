#pragma once

#include <deque>
#include <map>
#include <set>

#include "coordinator/memory.h"
#include "coordinator/scheduler.h"
#include "proto/digest.h"
#include "search/rng.h"
#include "search/strategies.h"
#include "telemetry/log.h"
#include "tests/search/toy_program.h"

namespace optswarm {

inline constexpr int64_t kBaseline = 1'000'000;
inline constexpr uint64_t kStepsPerEpisode = 7;

inline pb::Finalist toy_finalist(const pb::Candidate& candidate) {
  pb::Finalist finalist;
  finalist.set_score(candidate.score());
  finalist.mutable_recipe()->set_pipeline(
      fmt::format("{} {}", candidate.score(), candidate.ShortDebugString()));
  return finalist;
}

/// A toy recipe is its own bitcode, and begins with its score.
inline pb::Verdict toy_verdict(const pb::Finalist& finalist) {
  if (finalist.has_verdict()) return finalist.verdict();
  pb::Verdict verdict;
  *verdict.mutable_recipe() = finalist.recipe();
  verdict.mutable_build()->set_bitcode(finalist.recipe().pipeline());
  verdict.mutable_build()->set_score(
      std::strtoll(finalist.recipe().pipeline().c_str(), nullptr, 10));
  if (finalist.half() != pb::Finalist::COMMANDS && finalist.part() != pb::Finalist::BUILD)
    verdict.mutable_comparison();
  return verdict;
}

inline void answer_closing(const pb::Lease& lease, pb::LeaseResult& result) {
  const pb::Shortlist& shortlist = lease.shortlist();
  for (const pb::Candidate& candidate : shortlist.candidates())
    *result.add_finalists() = toy_finalist(candidate);
  if (shortlist.has_shortened()) {
    pb::Finalist& last = *result.add_finalists() = toy_finalist(shortlist.shortened());
    if (shortlist.may_spread()) {
      last.clear_score();
      last.set_half(pb::Finalist::COMPARISON);
    } else {
      last.set_bitcode_digest(digest_of(last.recipe().pipeline()));
    }
  }
  if (lease.decide().finalists().empty()) return;
  const pb::Finalist& first = lease.decide().finalists(0);
  if (first.half() != pb::Finalist::HALF_UNSPECIFIED || first.score() < lease.decide().bar())
    *result.mutable_verdict() = toy_verdict(first);
}

/// The first round's survey, with nothing measured.
inline pb::Outcome toy_head_start(const pb::Lease& lease) {
  const pb::Prepared program = toy_program();
  pb::StrategyState state;
  pb::Round round = planner_for(lease.options())
                        .plan({.options = lease.options(),
                               .catalog = program.catalog(),
                               .survey = program.survey(),
                               .set_aside = {}},
                              state);
  pb::Track& track = *round.mutable_tracks(0);
  track.mutable_module()->set_may_spread(true);
  pb::Outcome outcome = toy_outcome(round.context(), track, 0);
  outcome.set_steps(kStepsPerEpisode);
  return outcome;
}

/// A program whose name begins with "link" is one. With "edited" in its name, one function's source
/// differs, and with "other" it has many more functions.
inline void name_toy_sources(const std::string& name, pb::Survey& survey) {
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  for (int i = 0; i < (has("other") ? 10 : 1) * kToyFunctions; ++i)
    (*survey.mutable_sources())["f" + std::to_string(i)] = i == 1 && has("edited") ? 1000 : i;
  if (name.starts_with("link")) (*survey.mutable_sections())[".text"] = survey.baseline();
}

/// What a worker would answer. As with real ones, each episode depends on its number and on where
/// its round starts, so a round that was planned too early or too late gives another winner.
inline pb::LeaseResult answer_to(const pb::Lease& lease) {
  pb::LeaseResult result;
  result.set_lease(lease.id());
  *result.mutable_work() = lease.work();
  const bool by_function = lease.options().scope() == "function";
  if (lease.prepare().head_start() != 0) {
    if (lease.prepare().head_start() == 1) *result.add_outcomes() = toy_head_start(lease);
  } else if (lease.has_prepare() && by_function) {
    *result.mutable_prepared() = toy_program();
    if (lease.prepare().for_memory())
      name_toy_sources(lease.name(), *result.mutable_prepared()->mutable_survey());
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
  answer_closing(lease, result);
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
      job.mutable_programs(i)->set_digest(digest_of(content));
    }
    return job;
  }

  pb::Response submit(const pb::JobSpec& job) {
    pb::Request request;
    pb::Blob& blob = *request.mutable_put_blob();
    blob.set_content(content);
    blob.set_digest(digest_of(content));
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

  /// What each program holds.
  std::string content = "program";
  int64_t calendar = 1000;
  JobRules rules{.compiler = "LLVM 1", .objectives = {"size"}, .planner_for = planner_for};
  Store store{":memory:"};
  std::deque<std::pair<WorkerId, pb::ToWorker>> sent;
  std::set<WorkerId> dropped;
  std::unique_ptr<Scheduler> scheduler;
};

}  // namespace optswarm
