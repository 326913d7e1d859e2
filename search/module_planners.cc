#include "search/module_planners.h"

#include <algorithm>

#include "search/edits.h"
#include "search/objective.h"

namespace optswarm {
namespace {

using Kind = pb::ModuleEpisode;

constexpr int kHistory = 6;
constexpr size_t kActionsPerGreedyEpisode = 8;

}  // namespace

pb::Round ModulePlanner::begin_round(const Brief& brief, pb::StrategyState& state) {
  if (state.rounds() == 0) {
    *state.mutable_incumbent()->mutable_module()->mutable_head() =
        brief.catalog.baseline().actions();
    state.mutable_incumbent()->set_score(brief.survey.baseline());
  }
  state.set_rounds(state.rounds() + 1);
  pb::Round round;
  *round.mutable_context()->mutable_incumbent() = state.incumbent();
  round.mutable_context()->mutable_set_aside()->Add(brief.set_aside.begin(), brief.set_aside.end());
  return round;
}

pb::ModuleEpisode& ModulePlanner::add_track(pb::Round& round, Kind::Kind kind, uint32_t count,
                                            uint32_t trials) {
  pb::Track& track = *round.add_tracks();
  track.set_count(count);
  track.mutable_module()->set_kind(kind);
  track.mutable_module()->set_trials(trials);
  return *track.mutable_module();
}

void ModulePlanner::promote(pb::StrategyState& state, const pb::Candidate& candidate) {
  auto& history = *state.mutable_history();
  if (state.incumbent().built() || state.incumbent().function_scope())
    *history.Add() = state.incumbent();
  *state.mutable_incumbent() = candidate;
  if (history.size() <= kHistory) return;
  // A fault may be in every late candidate, so early ones stay: the one closest to its elder goes.
  int closest = 1;
  const auto gap = [&](int i) { return history[i - 1].score() - history[i].score(); };
  for (int i = 2; i + 1 < history.size(); ++i) closest = gap(i) < gap(closest) ? i : closest;
  history.DeleteSubrange(closest, 1);
}

void ModulePlanner::absorb(const Brief& /*brief*/, pb::StrategyState& state, const pb::Round& round,
                           const TrackBests& bests) const {
  const pb::Candidate* winner = nullptr;
  for (int track = 0; track < round.tracks_size(); ++track) {
    const auto found = bests.find(track);
    if (found == bests.end() || !found->second.best().built()) continue;
    if (winner == nullptr || found->second.best().score() < winner->score())
      winner = &found->second.best();
  }
  if (winner == nullptr) return;
  if (winner->score() < state.incumbent().score()) {
    promote(state, *winner);
  } else {
    *state.mutable_incumbent() = *winner;
  }
}

std::vector<pb::Candidate> ModulePlanner::proposals(const pb::StrategyState& state) const {
  if (!state.incumbent().built() && !state.incumbent().function_scope()) return {};
  std::vector<pb::Candidate> all{state.incumbent()};
  all.insert(all.end(), state.history().rbegin(), state.history().rend());
  return all;
}

int64_t ModulePlanner::estimate(const pb::StrategyState& state) const {
  return state.incumbent().score();
}

pb::Round RandomPlanner::plan(const Brief& brief, pb::StrategyState& state) const {
  pb::Round round = begin_round(brief, state);
  // Rounds grow, so that few cores wait at their ends; the first are short, to meet crashes early.
  add_track(round, Kind::RANDOM, 1U << std::min(2 * state.rounds(), 16U));
  return round;
}

pb::Round GreedyPlanner::plan(const Brief& brief, pb::StrategyState& state) const {
  const auto appended = static_cast<uint32_t>(std::max(
      0, state.incumbent().module().head_size() - brief.catalog.baseline().actions_size()));
  // An episode that crashed may have held the best action, so the round is tried once more.
  const bool stuck =
      state.rounds() >
      appended + (brief.set_aside.empty() && brief.options.extra_actions().empty() ? 0 : 2);
  if (stuck || (brief.options.max_steps() != 0 && appended >= brief.options.max_steps())) return {};
  pb::Round round = begin_round(brief, state);
  pb::ModuleEpisode* episode = nullptr;
  for (const uint32_t action : usable_actions(brief.catalog, brief.set_aside)) {
    const bool alone = brief.catalog.actions(static_cast<int>(action)).extra();
    if (episode == nullptr || alone ||
        std::cmp_equal(episode->actions_size(), kActionsPerGreedyEpisode))
      episode = &add_track(round, Kind::GREEDY);
    episode->add_actions(action);
  }
  return round;
}

void ClimbingPlanner::add_probes(const Brief& brief, pb::Round& round) {
  for (const uint32_t action : usable_actions(brief.catalog, brief.set_aside)) {
    if (brief.catalog.actions(static_cast<int>(action)).extra())
      add_track(round, Kind::GREEDY, 2).add_actions(action);
  }
}

pb::Round ClimbingPlanner::plan(const Brief& brief, pb::StrategyState& state) const {
  pb::Round round = begin_round(brief, state);
  const Objective objective = objective_of(brief.options);
  const bool timed = objective.is_timed();
  if (!state.incumbent().built()) {
    // The baseline as one action cannot be edited, so the climb starts from its steps.
    pb::ModulePlan plan;
    *plan.mutable_head() = brief.catalog.baseline_steps().actions();
    *round.mutable_context()->mutable_incumbent()->mutable_module() = plan;
    *plan.mutable_flags() = presets(brief.catalog.flags());
    *add_track(round, Kind::MUTATE, 1, 2).mutable_plan() = plan;
  }
  if (state.rounds() == 1) add_probes(brief, round);
  const uint32_t count = std::min(1 + state.rounds() / 16, 256U);
  add_track(round, Kind::MUTATE, timed ? 2 * count : count, timed ? 2 : 8);
  if (objective.extension_trials > 0)
    add_track(round, Kind::EXTEND, count, objective.extension_trials);
  if (state.rounds() % 2 == 1) add_track(round, Kind::RESTART, count, timed ? 1 : 3);
  return round;
}

}  // namespace optswarm
