#include "worker/episodes/episodes.h"

#include "system/error.h"

namespace optswarm {
namespace {

void seek_rules(Episode& episode, const pb::ModuleEpisode& spec) {
  Environment& environment = episode.judge.environment();
  try {
    *episode.outcome.mutable_mining() =
        spec.kind() == pb::ModuleEpisode::MINE
            ? environment.mine(spec.mining())
            : environment.harvest(environment.recipe(episode.context.incumbent()), spec);
  } catch (const Error&) {
    return;  // What does not build has no windows.
  }
  if (spec.kind() == pb::ModuleEpisode::MINE) episode.must_stop();
}

void run_module_episode(Episode& episode, const pb::ModuleEpisode& spec) {
  switch (spec.kind()) {
    case pb::ModuleEpisode::RANDOM:
      return walk_at_random(episode);
    case pb::ModuleEpisode::GREEDY:
      return try_each_action(episode, spec);
    case pb::ModuleEpisode::MUTATE:
      return mutate_pipeline(episode, spec);
    case pb::ModuleEpisode::EXTEND:
      return extend_pipeline(episode, spec);
    case pb::ModuleEpisode::RESTART:
      return restart_pipeline(episode, spec);
    case pb::ModuleEpisode::SURVEY:
      return survey_functions(episode, spec);
    case pb::ModuleEpisode::SLICE:
      return measure_slice(episode, spec);
    case pb::ModuleEpisode::SHORTEN:
      return shorten_slice(episode, spec);
    case pb::ModuleEpisode::BUILD:
      return try_endings(episode, spec);
    case pb::ModuleEpisode::LINK:
      return link_entrant(episode, spec);
    case pb::ModuleEpisode::RACE:
      return race_entrants(episode, spec);
    case pb::ModuleEpisode::HARVEST:
    case pb::ModuleEpisode::MINE:
      return seek_rules(episode, spec);
    default:
      fail("unknown kind of episode {}", static_cast<int>(spec.kind()));
  }
}

}  // namespace

bool Episode::must_stop(uint64_t steps_taken) {
  if (judge.monitor().stop_requested()) outcome.set_cut(true);
  const uint32_t limit = judge.environment().options().max_steps();
  return outcome.cut() || (limit != 0 && steps_taken >= limit);
}

FunctionLab& Episode::lab() const {
  FunctionLab* lab = judge.environment().function_lab();
  if (lab == nullptr) fail("this backend has no function scope");
  return *lab;
}

void Episode::select(const pb::ModulePlan& plan, const pb::FunctionPlan& function) {
  const auto code = parts.find(function.start_hash());
  if (code != parts.end() && lab().select_alone(plan, function, code->second)) return;
  lab().select(plan);
  hand_on(function);
}

void Episode::hand_on(const pb::FunctionPlan& function) {
  if (std::string code = lab().code_of(function.name()); !code.empty())
    (*outcome.mutable_parts())[function.start_hash()] = std::move(code);
}

pb::Outcome run_episode(Judge& judge, const pb::RoundContext& context, const pb::Track& track,
                        uint64_t number, const Parts& parts) {
  Monitor& monitor = judge.monitor();
  const uint64_t steps = monitor.steps();
  const uint64_t remembered = monitor.remembered();
  Episode episode{.judge = judge,
                  .context = context,
                  .rng = {judge.environment().options().seed(), number},
                  .parts = parts};
  if (track.has_function()) {
    climb_function(episode, track.function());
  } else {
    run_module_episode(episode, track.module());
  }
  if (auto dropped = judge.take_dropped(); dropped && !episode.outcome.has_crash())
    *episode.outcome.mutable_crash() = std::move(*dropped);
  episode.outcome.set_episode(number);
  episode.outcome.set_steps(monitor.steps() - steps);
  episode.outcome.set_remembered(monitor.remembered() - remembered);
  return std::move(episode.outcome);
}

}  // namespace optswarm
