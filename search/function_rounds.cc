#include "search/function_rounds.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "search/edits.h"
#include "search/scores.h"
#include "search/shares.h"

namespace optswarm {
namespace {

using Known = pb::FunctionScopeState::Function;

constexpr int kMostEdits = 32;
/// The work of one step of a chain, which bounds what a lost worker or a deadline can waste.
constexpr double kStepWork = 30'000;
/// A long round is cut into at least so many chains.
constexpr double kChains = 256;
/// On a fleet a survey is sliced, and takes this share of a whole compilation's time.
constexpr double kSlicedStep = 0.25;
/// Trials after which a function's old gains are forgotten.
constexpr double kFunctionMemory = 40;
/// A guess: a recipe does not tell how long its search was.
constexpr double kEarlierTrials = 100;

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

struct Chain {
  const pb::FunctionPlan* function;
  bool first;
  uint32_t steps;
  uint32_t trials_per_step;
  /// See Track.after.
  uint32_t last = 0;
};

/// Shares the work out among the functions, the largest first so that the round's end is even.
std::vector<Chain> chains_for(pb::StrategyState& state, double work, double slots) {
  pb::FunctionScopeState& scope = *state.mutable_function_scope();
  std::vector<const pb::FunctionPlan*> functions;
  double demand = 0;
  for (const pb::FunctionPlan& function : state.incumbent().functions()) {
    functions.push_back(&function);
    demand +=
        promise_of(function, (*scope.mutable_functions())[function.name()]) * trial_work(function);
  }
  std::ranges::stable_sort(functions, std::greater{}, &pb::FunctionPlan::instructions);
  // Several chains on one function waste a little, but let a round spread over many cores. Beside a
  // whole-program step, one that is no longer than that holds nothing up.
  const double step_work = whole_work(state.incumbent()) * (slots > 0 ? kSlicedStep : 1);
  const double chain_work = std::max({std::clamp(work / std::max(3.0, slots), 4000.0, 60000.0),
                                      step_work, work / std::max(kChains, slots)});
  const std::set<std::string> changing(scope.changing().begin(), scope.changing().end());
  std::vector<Chain> chains;
  for (const pb::FunctionPlan* function : functions) {
    Known& known = (*scope.mutable_functions())[function->name()];
    known.set_credit(known.credit() + work * promise_of(*function, known) / demand);
    if (known.credit() < 2 || changing.contains(function->name())) continue;
    const double trials = std::floor(known.credit());
    known.set_credit(known.credit() - trials);
    const auto pieces = [&](double of_trials, double most_work) {
      return std::max(1.0, std::min(std::ceil(of_trials * trial_work(*function) / most_work),
                                    std::floor(of_trials / 2)));
    };
    const double count = pieces(trials, chain_work);
    const double steps = pieces(trials / count, kStepWork);
    for (int i = 0; i < static_cast<int>(count); ++i) {
      chains.push_back(
          {.function = function,
           .first = i == 0,
           .steps = static_cast<uint32_t>(steps),
           .trials_per_step = static_cast<uint32_t>(std::ceil(trials / count / steps))});
    }
  }
  return chains;
}

}  // namespace

double promise_of(const pb::FunctionPlan& function, const Known& known) {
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

void add_waiting(const pb::Catalog& catalog, Known& known, bool first_chain,
                 pb::FunctionEpisode& episode) {
  const auto has_room = [&] {
    return std::cmp_less(episode.genomes_size() + episode.edits_size(), episode.trials());
  };
  if (first_chain) episode.mutable_genomes()->Swap(known.mutable_genomes());
  while (first_chain && has_room() && !known.edits().empty()) {
    *episode.add_edits() = known.edits(0);
    known.mutable_edits()->DeleteSubrange(0, 1);
  }
  while (has_room() && add_opening(catalog, known, episode)) {
  }
}

void keep_edits(const pb::Outcome& outcome, Known& known) {
  for (const pb::Edit& edit : outcome.edits()) {
    if (known.edits_size() < kMostEdits) *known.add_edits() = edit;
  }
}

void add_function_tracks(const Brief& brief, pb::StrategyState& state, double work, Rng& /*rng*/,
                         pb::Round& round) {
  auto& known = *state.mutable_function_scope()->mutable_functions();
  for (std::vector<Chain> chains = chains_for(state, work, slots_to_fill(brief));
       !chains.empty();) {
    for (Chain& chain : chains) {
      pb::Track& track = *round.add_tracks();
      track.set_count(1);
      track.set_after(std::exchange(chain.last, round.tracks_size()));
      pb::FunctionEpisode& episode = *track.mutable_function();
      *episode.mutable_start() = *chain.function;
      episode.set_trials(chain.trials_per_step);
      add_waiting(brief.catalog, known[chain.function->name()], chain.first, episode);
      --chain.steps;
    }
    std::erase_if(chains, [](const Chain& chain) { return chain.steps == 0; });
  }
}

void cool_unedited(const pb::Candidate& earlier, pb::StrategyState& state) {
  std::set<std::string_view> unedited;
  for (const pb::FunctionPlan& function : earlier.functions()) {
    if (function.unedited()) unedited.insert(function.name());
  }
  for (const pb::FunctionPlan& function : state.incumbent().functions()) {
    if (unedited.contains(function.name()))
      count_trials(function, kEarlierTrials,
                   (*state.mutable_function_scope()->mutable_functions())[function.name()]);
  }
}

void count_trials(const pb::FunctionPlan& function, double trials, Known& known) {
  Yield& yield = *known.mutable_yield();
  yield.set_work(std::max(yield.work(), trials * trial_work(function)));
  yield.set_recent_work(
      std::max(yield.recent_work(), std::min(trials, kFunctionMemory) * trial_work(function)));
}

void add_waiting_genomes(pb::StrategyState& state, pb::Round& round) {
  auto& known = *state.mutable_function_scope()->mutable_functions();
  for (const pb::FunctionPlan& function : state.incumbent().functions()) {
    auto& genomes = *known[function.name()].mutable_genomes();
    if (genomes.empty()) continue;
    pb::Track& track = *round.add_tracks();
    track.set_count(1);
    *track.mutable_function()->mutable_start() = function;
    track.mutable_function()->mutable_genomes()->Swap(&genomes);
  }
}

bool presets_are_due(const Brief& brief, const pb::StrategyState& state) {
  return state.rounds() == 1 && brief.survey.has_preset_score() &&
         (!state.incumbent().function_scope() ||
          state.incumbent().score() > brief.survey.preset_score());
}

pb::Candidate absorb_function_tracks(pb::StrategyState& state, const pb::Round& round,
                                     const TrackBests& bests) {
  pb::FunctionScopeState& scope = *state.mutable_function_scope();
  struct Step {
    int chain;
    const pb::Outcome* outcome;
  };
  struct Result {
    double trials = 0;
    std::vector<Step> steps;
  };
  std::map<std::string, Result> results;
  std::vector<int> chains;
  for (int track = 0; track < round.tracks_size(); ++track) {
    const uint32_t after = round.tracks(track).after();
    chains.push_back(after != 0 ? chains[after - 1] : track);
    const auto found = bests.find(track);
    if (!round.tracks(track).has_function() || found == bests.end()) continue;
    const pb::FunctionEpisode& episode = round.tracks(track).function();
    Result& result = results[episode.start().name()];
    result.trials += episode.trials();
    if (found->second.best().functions_size() == 1)
      result.steps.push_back({.chain = chains.back(), .outcome = &found->second});
  }
  pb::Candidate next = state.incumbent();
  for (pb::FunctionPlan& function : *next.mutable_functions()) {
    const auto found = results.find(function.name());
    if (found == results.end()) continue;
    const auto& [trials, steps] = found->second;
    Known& known = (*scope.mutable_functions())[function.name()];
    const int64_t before = function.score();
    int winner = -1;
    for (const Step& step : steps) {
      if (step.outcome->best().score() > function.score()) continue;
      function.set_score(step.outcome->best().functions(0).score());
      *function.mutable_genome() = step.outcome->best().functions(0).genome();
      winner = step.chain;
    }
    for (const Step& step : steps) {
      if (step.chain != winner) keep_edits(*step.outcome, known);
    }
    next.set_score(next.score() - (before - function.score()));
    // What another search has found says nothing of what more trials would.
    if (trials == 0) continue;
    book(*known.mutable_yield(), trials * trial_work(function),
         static_cast<double>(std::min(before - function.score(), function.score())),
         kFunctionMemory * trial_work(function));
  }
  return next;
}

}  // namespace optswarm
