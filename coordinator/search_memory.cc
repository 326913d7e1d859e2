// What a search takes from the memory and adds to it, and when.

#include "coordinator/program_memory.h"
#include "coordinator/search.h"
#include "search/function_rounds.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

/// How often a search by the clock trades with others. A trade takes some 20 µs for each function.
constexpr uint64_t kTradeEveryMs = 2000;

}  // namespace

bool Search::has_memory() const {
  return home_.memory != nullptr && record_.has_memory() && survey_.has_function_scope() &&
         !survey_.sources().empty();
}

bool Search::trades() const {
  const pb::JobSpec& spec = home_.job.spec();
  return has_memory() && budget().episodes() == 0 &&
         (!spec.has_snapshot() || spec.snapshot() == Memory::kLatest);
}

ProgramMemory Search::memory(const Brief& known) const {
  return {*home_.memory, trades() ? Memory::kLatest : record_.memory().snapshot(), known,
          home_.job.spec().compiler()};
}

bool Search::expects_to_recall() const {
  return home_.memory != nullptr && record_.has_memory() &&
         ProgramMemory::knows(*home_.memory, record_.memory().snapshot(), name_);
}

bool Search::recall_program() {
  // A recipe that the user has named goes first.
  if (!has_memory() || survey_.has_earlier()) return false;
  const Brief known = brief();
  std::optional<ProgramMemory::Start> start = memory(known).nearest(name_);
  ++(start ? home_.stats.memory.programs_found : home_.stats.memory.programs_missed);
  if (!start) return false;
  log::debug("{}: it starts from the choices for {}", name_, start->program);
  if (trades()) record_.set_inexact(true);
  record_.mutable_memory()->set_program(start->program);
  record_.clear_state();
  *record_.mutable_state()->mutable_function_scope() = std::move(start->scope);
  *survey_.mutable_earlier() = std::move(start->candidate);
  survey_.set_preset_score(start->preset_score);
  return true;
}

void Search::trade() {
  pb::StrategyState& state = *record_.mutable_state();
  if (!has_memory() || !state.incumbent().function_scope()) return;
  const Brief known = brief();
  if (presets_are_due(known, state)) return;
  const bool first = state.function_scope().phase() == pb::FunctionScopeState::SEEDS;
  if (!first && (!trades() || record_.elapsed_ms() < traded_at_ms_ + kTradeEveryMs)) return;
  traded_at_ms_ = record_.elapsed_ms();
  const ProgramMemory view = memory(known);
  const pb::MemoryUse use = view.catch_up(state);
  if (trades()) record_.set_inexact(true);
  if (!first) {
    view.add_rules(state.mining());
    return view.add_progress(state);
  }
  view.offer_rules(*state.mutable_mining());
  record_.mutable_memory()->MergeFrom(use);
  home_.stats.memory.exact += use.exact();
  home_.stats.memory.near += use.near();
  home_.stats.memory.missed += use.missed();
}

void Search::remember(const pb::Verdict& verdict) {
  if (!has_memory()) return;
  const pb::StrategyState state = state_with_open_round();
  if (!state.incumbent().function_scope()) return;
  const Brief known = brief();
  memory(known).add_rules(state.mining());
  if (!verdict.has_recipe()) {
    if (verdict.rejected().empty()) memory(known).add_progress(state);
    return;
  }
  std::set<std::string> faulty;
  for (const pb::Crash& crash : verdict.rejected()) faulty.insert(crash.function());
  const pb::Candidate& built = state.function_scope().best_build();
  const pb::Candidate& latest = shortened_ ? *shortened_ : state.incumbent();
  const bool built_won = built.function_scope() && built.score() == verdict.build().score();
  pb::Candidate best = built_won ? built : latest;
  *best.mutable_rules() = state.mining().rules();
  memory(known).add_result(name_, best, state.function_scope(), verdict.build().score(), faulty);
}

bool Search::could_follow() const {
  return is_searching() && trades() && !survey_.sections().empty() && !survey_.has_earlier() &&
         record_.episodes() == 0 && home_.job.spec().programs_size() > 1;
}

double Search::likeness_to(const Search& other) const {
  return survey_.target() == other.survey_.target()
             ? likeness(survey_.sources(), other.survey_.sources())
             : 0;
}

void Search::publish() {
  if (!is_open() || !has_memory()) return;
  const pb::StrategyState state = state_with_open_round();
  if (!state.incumbent().function_scope()) return;
  const Brief known = brief();
  memory(known).add_result(name_, state.incumbent(), state.function_scope(), std::nullopt);
}

void Search::follow() {
  waits_ = false;
  if (!could_follow() || stage_.stopping || !recall_program()) return;
  record_.set_survey(home_.blobs.put(survey_));
  next_round();
}

}  // namespace optswarm
