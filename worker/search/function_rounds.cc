#include "worker/search/function_rounds.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "worker/search/edits.h"
#include "worker/session/function_lab.h"

namespace optswarm {
namespace {

using Known = pb::FunctionScopeState::Function;

/// A trial's fixed cost, in instructions.
constexpr double kTrialOverhead = 25;
constexpr int kMostArms = 256;
constexpr int kMostEdits = 8;
/// Trials after which a function's old gains are forgotten.
constexpr double kFunctionMemory = 40;
/// The share of tries that an average move wins, and the tries that this guess is worth.
constexpr double kUsualWinRate = 0.04;
constexpr double kPriorTries = 60;

/// How keen to be on a function: its recent gain for each trial, as a share of its size. With no
/// gain it sinks as trials go by, but never to nothing.
double heat(const pb::FunctionPlan& function, const Known& known) {
  const double trials = known.yield().work() / trial_work(function);
  const double recent = known.yield().recent_work() / trial_work(function);
  const double hope =
      0.05 * std::min(1.0, function.instructions() / 60.0) / std::sqrt(1 + trials / 30);
  // One that breaks a guard holds up all the others' gain.
  const double urgency = function.score() >= kPenalty ? 1 : 0;
  return (known.yield().recent_gain() / static_cast<double>(function.score() + 1) + hope +
          urgency) /
         (recent + 10);
}

void add_moves(const Brief& brief, pb::FunctionScopeState& scope, pb::RoundContext& context) {
  if (scope.arms().empty()) {
    for (const pb::Sequence& move : brief.catalog.moves()) *scope.add_arms()->mutable_move() = move;
  }
  const bool learns = std::ranges::count(brief.options.without(), "bandit") == 0;
  for (const auto& arm : scope.arms()) {
    pb::Sequence& move = *context.add_moves() = arm.move();
    const double rate =
        (arm.won() + move.weight() * kUsualWinRate * kPriorTries) / (arm.tried() + kPriorTries);
    if (learns) move.set_weight(static_cast<float>(rate));
    if (uses_any(move.actions(), brief.set_aside)) move.set_weight(0);
  }
}

/// Gives an episode the next of the trials that every function should get: the attributes, and
/// the seeds. Returns false if none is left.
bool add_opening(const pb::Catalog& catalog, Known& known, pb::FunctionEpisode& episode) {
  const int attributes = catalog.attributes_size();
  const int seeds = catalog.function_seeds_size();
  for (int turn = static_cast<int>(known.seeds_tried()); turn < 2 * std::max(attributes, seeds);
       ++turn) {
    known.set_seeds_tried(turn + 1);
    if (turn % 2 == 1 && turn / 2 < attributes) {
      episode.add_edits()->add_toggle_attributes(turn / 2);
      return true;
    }
    const int seed = turn / 2;
    if (turn % 2 == 0 && seed < seeds && !catalog.function_seeds(seed).actions().empty() &&
        !std::ranges::equal(catalog.function_seeds(seed).actions(),
                            episode.start().genome().actions())) {
      *episode.add_genomes()->mutable_actions() = catalog.function_seeds(seed).actions();
      return true;
    }
  }
  return false;
}

/// A pair that won becomes a move of its own.
void note_moves(pb::FunctionScopeState& scope, const pb::Outcome& outcome) {
  auto& arms = *scope.mutable_arms();
  for (const uint32_t move : outcome.moves_tried()) {
    if (std::cmp_less(move, arms.size()))
      arms[static_cast<int>(move)].set_tried(arms[static_cast<int>(move)].tried() + 1);
  }
  for (const uint32_t move : outcome.moves_won()) {
    if (std::cmp_less(move, arms.size()))
      arms[static_cast<int>(move)].set_won(arms[static_cast<int>(move)].won() + 1);
  }
  for (const pb::Edit& edit : outcome.edits()) {
    const auto same = [&](const auto& arm) {
      return std::ranges::equal(arm.move().actions(), edit.insert());
    };
    if (edit.insert_size() < 2 || edit.insert_size() > 3 || arms.size() >= kMostArms ||
        std::ranges::any_of(arms, same))
      continue;
    pb::Sequence& move = *arms.Add()->mutable_move();
    *move.mutable_actions() = edit.insert();
    move.set_weight(1);
  }
}

}  // namespace

void book(Yield& yield, double work, double gain, double memory) {
  const double kept = memory / (memory + work);
  yield.set_work(yield.work() + work);
  yield.set_recent_work(yield.recent_work() * kept + work);
  yield.set_recent_gain(yield.recent_gain() * kept + gain);
}

double trial_work(const pb::FunctionPlan& function) {
  return function.instructions() + kTrialOverhead;
}

void add_function_tracks(const Brief& brief, pb::StrategyState& state, double work, Rng& rng,
                         pb::Round& round) {
  pb::FunctionScopeState& scope = *state.mutable_function_scope();
  add_moves(brief, scope, *round.mutable_context());
  std::vector<const pb::FunctionPlan*> functions;
  double demand = 0;
  for (const pb::FunctionPlan& function : state.incumbent().functions()) {
    functions.push_back(&function);
    demand += heat(function, (*scope.mutable_functions())[function.name()]) * trial_work(function);
  }
  // The longest episodes first, so that the round's end is even.
  std::ranges::stable_sort(functions, std::greater{}, &pb::FunctionPlan::instructions);
  // Several episodes on one function waste a little, but let a round spread over many cores.
  const double episode_work = std::clamp(work / 3, 4000.0, 60000.0);
  for (const pb::FunctionPlan* function : functions) {
    Known& known = (*scope.mutable_functions())[function->name()];
    known.set_credit(known.credit() + work * heat(*function, known) / demand);
    if (known.credit() < 2) continue;
    const double trials = std::floor(known.credit());
    known.set_credit(known.credit() - trials);
    const double episodes =
        std::min(std::ceil(trials * trial_work(*function) / episode_work), std::floor(trials / 2));
    for (int i = 0; i < static_cast<int>(episodes); ++i) {
      pb::Track& track = *round.add_tracks();
      track.set_count(1);
      pb::FunctionEpisode& episode = *track.mutable_function();
      *episode.mutable_start() = *function;
      episode.set_trials(static_cast<uint32_t>(std::ceil(trials / episodes)));
      episode.mutable_edits()->Swap(known.mutable_edits());
      while (std::cmp_less(episode.genomes_size() + episode.edits_size(), episode.trials()) &&
             add_opening(brief.catalog, known, episode)) {
      }
      for (int donor = 0; donor < 2; ++donor) *episode.add_donors() = rng.pick(functions)->genome();
    }
  }
}

pb::Candidate absorb_function_tracks(pb::StrategyState& state, const pb::Round& round,
                                     const TrackBests& bests) {
  pb::FunctionScopeState& scope = *state.mutable_function_scope();
  struct Result {
    double trials = 0;
    std::vector<const pb::Outcome*> outcomes;
  };
  std::map<std::string, Result> results;
  for (int track = 0; track < round.tracks_size(); ++track) {
    const auto found = bests.find(track);
    if (!round.tracks(track).has_function() || found == bests.end()) continue;
    const pb::FunctionEpisode& episode = round.tracks(track).function();
    Result& result = results[episode.start().name()];
    result.trials += episode.trials();
    if (found->second.best().functions_size() == 1) result.outcomes.push_back(&found->second);
    note_moves(scope, found->second);
  }
  pb::Candidate next = state.incumbent();
  for (pb::FunctionPlan& function : *next.mutable_functions()) {
    const auto found = results.find(function.name());
    if (found == results.end()) continue;
    auto& [trials, outcomes] = found->second;
    std::ranges::stable_sort(outcomes, {},
                             [](const pb::Outcome* outcome) { return outcome->best().score(); });
    Known& known = (*scope.mutable_functions())[function.name()];
    const int64_t before = function.score();
    if (!outcomes.empty()) function = outcomes[0]->best().functions(0);
    for (size_t i = 1; i < outcomes.size(); ++i) {
      for (const pb::Edit& edit : outcomes[i]->edits()) {
        if (known.edits_size() < kMostEdits) *known.add_edits() = edit;
      }
    }
    next.set_score(next.score() - (before - function.score()));
    book(*known.mutable_yield(), trials * trial_work(function),
         static_cast<double>(std::min(before - function.score(), function.score())),
         kFunctionMemory * trial_work(function));
  }
  return next;
}

}  // namespace optswarm
