#include "search/spare_chains.h"

#include <algorithm>

#include "search/function_rounds.h"
#include "search/shares.h"

namespace optswarm {
namespace {

using Scope = pb::FunctionScopeState;

/// About half a second, which is how long a round's own task may have to wait for the slot.
constexpr double kEpisodeWork = 4'000;
constexpr double kLeastTrials = 2;
constexpr double kMostTrials = 40;

}  // namespace

bool SpareChains::suit(const pb::StrategyState& state) {
  // Functions wait for the first trials of flags, and for a round that may change the flags.
  const Scope& scope = state.function_scope();
  const auto yield = scope.yields().find(Scope::FUNCTIONS);
  return scope.phase() == Scope::MIXED && !state.incumbent().functions().empty() &&
         yield != scope.yields().end() && yield->second.work() > 0;
}

void SpareChains::enqueue(const pb::Candidate& incumbent, int place) {
  const pb::FunctionPlan& function = incumbent.functions(place);
  std::optional<double>& turn = functions_[function.name()].turn;
  turn = turn.value_or(turn_);
  queue_.emplace(*turn, -trial_work(function), place);
}

pb::Track SpareChains::start(uint64_t number, const pb::Catalog& catalog,
                             pb::StrategyState& state) {
  const pb::Candidate& incumbent = state.incumbent();
  if (queue_.empty()) {
    for (int place = 0; place < incumbent.functions_size(); ++place) enqueue(incumbent, place);
  }
  const auto [turn, work, place] = queue_.extract(queue_.begin()).value();
  const pb::FunctionPlan& function = incumbent.functions(place);
  Function& own = functions_[function.name()];
  Scope::Function& known = (*state.mutable_function_scope()->mutable_functions())[function.name()];
  pb::Track track;
  track.set_count(1);
  pb::FunctionEpisode& episode = *track.mutable_function();
  *episode.mutable_start() = own.best.value_or(function);
  episode.set_trials(static_cast<uint32_t>(
      std::clamp(kEpisodeWork / trial_work(function), kLeastTrials, kMostTrials)));
  add_waiting(catalog, known, /*first_chain=*/true, episode);
  turn_ = turn;
  own.turn = turn + episode.trials() / promise_of(function, known);
  enqueue(incumbent, place);
  running_[number] = {
      .start = episode.start(), .trials = episode.trials(), .flags = incumbent.module().flags()};
  return track;
}

bool SpareChains::finish(const pb::Outcome& outcome, pb::StrategyState& state) {
  const auto node = running_.extract(outcome.episode());
  if (node.empty()) return false;
  const Running& run = node.mapped();
  const auto& functions = state.incumbent().functions();
  const auto now = std::ranges::find(functions, run.start.name(), &pb::FunctionPlan::name);
  if (now == functions.end()) return true;
  Function& own = functions_[now->name()];
  own.trials += run.trials;
  if (outcome.best().functions_size() != 1) return true;
  const pb::FunctionPlan& found = outcome.best().functions(0);
  Scope::Function& known = (*state.mutable_function_scope()->mutable_functions())[now->name()];
  if (!suit(state) || now->start_hash() != run.start.start_hash() ||
      !std::ranges::equal(run.flags, state.incumbent().module().flags())) {
    // Its score does not hold for this round, but its passes may suit the new code too.
    if (found.score() < run.start.score() && known.genomes().empty())
      *known.add_genomes() = found.genome();
    return true;
  }
  pb::FunctionPlan best = own.best.value_or(*now);
  // Where another has gained in the meantime, the two gains may add up.
  if (best.score() < run.start.score() || found.score() > best.score()) {
    keep_edits(outcome, known);
    if (found.score() >= best.score()) return true;
  }
  best.set_score(found.score());
  *best.mutable_genome() = found.genome();
  own.best = std::move(best);
  own.best_is_spare = true;
  return true;
}

void SpareChains::note(const pb::FunctionPlan& function) {
  Function& own = functions_[function.name()];
  if (own.best && own.best->score() <= function.score()) return;
  own.best = function;
  own.best_is_spare = false;
}

void SpareChains::join(const Brief& brief, pb::StrategyState& state, pb::Round& round,
                       TrackBests& bests) const {
  double work = 0;
  for (const pb::FunctionPlan& function : state.incumbent().functions()) {
    const auto own = functions_.find(function.name());
    if (own == functions_.end() || own->second.trials == 0) continue;
    pb::Outcome& outcome = bests[round.tracks_size()];
    if (const auto& best = own->second.best; best && own->second.best_is_spare) {
      outcome.mutable_best()->set_score(best->score());
      *outcome.mutable_best()->add_functions() = *best;
    }
    pb::Track& track = *round.add_tracks();
    *track.mutable_function()->mutable_start() = function;
    track.mutable_function()->set_trials(own->second.trials);
    work += own->second.trials * trial_work(function);
  }
  if (work == 0) return;
  Shares shares(brief, state);
  shares.charge(Scope::FUNCTIONS, work);
  shares.settle();
}

void SpareChains::forget_joined() {
  queue_.clear();
  for (auto& [name, function] : functions_) function = {.best = {}, .turn = function.turn};
}

}  // namespace optswarm
