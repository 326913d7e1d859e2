// Plans the rounds of function scope; function_results.cc takes them in.
#include "search/function_planner.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "search/call_trials.h"
#include "search/chains.h"
#include "search/edits.h"
#include "search/function_rounds.h"
#include "search/presets.h"

namespace optswarm {
namespace {

using Scope = pb::FunctionScopeState;
using Kind = pb::ModuleEpisode;

/// The work of the module passes, and of code generation, as shares of a whole compilation.
constexpr double kHeadWork = 0.35;
constexpr double kCodegenWork = 0.6;
/// And that of taking each function out.
constexpr double kSplitWork = 0.1;
/// A function with new code has all of its passes run, where a chain's trial runs only the last.
constexpr double kNewCodeWork = 3;
/// From this work on, and on a fleet, a build is a task of its own.
constexpr double kLargeBuild = 20'000;
constexpr int kEndingsPerTurn = 4;
/// In whole compilations.
constexpr double kMostRivalWork = 8;
/// A large build takes twice as long as a sliced survey, so on a fleet only one in so many rounds
/// has any.
constexpr uint32_t kRoundsPerEndings = 4;
/// The merge of a round's trials is measured in one or two surveys.
constexpr double kMergeSurveys = 1.5;
/// A fleet also measures parts of the merge, one for so many slots.
constexpr uint64_t kSlotsPerPartOfMerge = 8;
/// In builds.
constexpr double kShortestRound = 0.5;
/// Work takes up to a quarter longer than planned, and a round that ends late gets no merge.
constexpr double kPlannedShare = 0.8;

/// The first track that comes after so much of the functions' work.
int first_after(const google::protobuf::RepeatedPtrField<pb::Track>& tracks, double work) {
  int place = 0;
  for (; place < tracks.size() && (work > 0 || tracks[place].has_module()); ++place)
    work -= tracks[place].function().trials() * trial_work(tracks[place].function().start());
  return place;
}

}  // namespace

/// One call of plan.
class FunctionPlanner::Turn {
 public:
  Turn(const Brief& brief, pb::StrategyState& state)
      : brief_(brief),
        catalog_(brief.catalog),
        state_(state),
        scope_(*state.mutable_function_scope()),
        rng_(~brief.options.seed(), state.rounds()),
        shares_(brief, state),
        round_(begin_round(brief, state)) {}

  pb::Round plan_seeds() {
    scope_.set_phase(Scope::SEEDS);
    scope_.set_offset(brief_.survey.outside());
    if (brief_.survey.has_earlier()) {
      *round_.mutable_context()->mutable_incumbent() = brief_.survey.earlier();
      add_survey(round_, Scope::SEEDS, brief_.survey.earlier().module());
      scope_.set_preset_score(brief_.survey.preset_score());
      return std::move(round_);
    }
    return plan_presets();
  }

  pb::Round plan_presets() {
    // Each preset has its own genomes, and not those of a start from the memory.
    if (state_.incumbent().function_scope()) {
      pb::Candidate& baseline = *round_.mutable_context()->mutable_incumbent() = {};
      *baseline.mutable_module()->mutable_head() = catalog_.baseline().actions();
      baseline.set_score(brief_.survey.baseline());
    }
    // A link begins with the last, its baseline's own passes. They inline as the guards expect, so
    // a budget that allows just one survey still gives a gain.
    const int first = brief_.survey.sections().empty() ? 0 : catalog_.heads_size() - 1;
    for (int seed = 0; seed < catalog_.heads_size(); ++seed)
      add_survey(round_, Scope::SEEDS,
                 preset_plan(catalog_, (first + seed) % catalog_.heads_size()));
    add_probes(brief_, round_);
    return std::move(round_);
  }

  /// Other flags change every function's score, so nothing can run beside them. They need no module
  /// passes, so the round is short.
  pb::Round plan_flag_sets() {
    scope_.set_phase(Scope::FLAG_SETS);
    for (const pb::ModulePlan& set : scope_.flag_sets()) {
      pb::ModulePlan plan = current();
      *plan.mutable_flags() = set.flags();
      add_survey(round_, Scope::FLAG_SETS, plan);
    }
    scope_.clear_flag_sets();
    return std::move(round_);
  }

  pb::Round plan() {
    if (scope_.catches_up()) {
      scope_.set_catches_up(false);
      scope_.set_phase(Scope::CATCH_UP);
      add_waiting_genomes(state_, round_);
      if (!round_.tracks().empty()) return std::move(round_);
    }
    if (!scope_.flag_sets().empty()) return plan_flag_sets();
    scope_.set_phase(Scope::MIXED);
    scope_.clear_calls_on_trial();
    if (scope_.has_merged()) add_survey(round_, Scope::MERGE, scope_.merged());
    if (scope_.has_simpler()) add_survey(round_, Scope::MERGE, scope_.simpler());
    if (scope_.has_merged() && is_widened()) {
      for (const pb::ModulePlan& part :
           parts_of_merge(current(), scope_.merged(), brief_.slots / kSlotsPerPartOfMerge))
        add_survey(round_, Scope::MERGE, part);
    }
    // A phase may have nothing to try, and a function may have to save up for its first trial.
    for (int tries = 0; tries == 0 || (round_.tracks().empty() && tries < 100); ++tries) fill();
    scope_.clear_merged();
    scope_.clear_simpler();
    scope_.clear_changing();
    return std::move(round_);
  }

 private:
  [[nodiscard]] const pb::ModulePlan& current() const { return state_.incumbent().module(); }
  [[nodiscard]] double whole() const { return shares_.whole(); }
  [[nodiscard]] bool is_widened() const { return slots_to_fill(brief_) > 0; }

  static void add_survey(pb::Round& round, Phase phase, const pb::ModulePlan& plan) {
    Kind& episode = add_track(round, Kind::SURVEY);
    *episode.mutable_plan() = plan;
    episode.set_phase(phase);
  }

  [[nodiscard]] double lanes() const { return std::max(1.0, static_cast<double>(brief_.slots)); }

  /// In builds. A fleet measures its functions in slices.
  [[nodiscard]] double survey_time() const { return is_widened() ? 0.5 : 1; }

  /// In builds: how long this round may take if another is to follow, which merges its trials.
  [[nodiscard]] double time_for_trials() const {
    const double merges = (scope_.has_merged() ? 1 : 0) + (scope_.has_simpler() ? 1 : 0);
    return brief_.builds_left.value_or(HUGE_VAL) - kMergeSurveys * survey_time() -
           (lanes() > 1 ? 0 : merges);
  }

  /// The last rounds are cut to fit, since the clock would leave out all of the small functions.
  [[nodiscard]] double round_work() const {
    const double time = time_for_trials() >= survey_time()
                            ? kPlannedShare * time_for_trials()
                            : std::max(brief_.builds_left.value_or(0), kShortestRound);
    return std::min(shares_.round_work(), time * lanes() * whole());
  }

  [[nodiscard]] bool is_too_late_for(Phase phase) const {
    if (phase == Scope::FUNCTIONS) return false;
    // A turn of endings is several builds, which should not take most of the time that is left.
    const double builds =
        phase == Scope::TAIL ? std::max(1.0, 2 * (1 + kEndingsPerTurn) / lanes()) : survey_time();
    return time_for_trials() < builds;
  }

  void fill() {
    // Functions that are tuned first hide what flags would gain, and a fleet can tune
    // them all at once in the next round.
    const bool functions_wait = is_widened() && !shares_.has_begun() &&
                                !knobs_where(catalog_.flags(), /*whole_module=*/false).empty();
    for (double left = round_work(); left > 0;) {
      const std::optional<Phase> next =
          shares_.next(functions_wait ? Scope::FUNCTIONS : Scope::PHASE_UNSPECIFIED);
      if (!next && !trials_.tracks().empty()) break;
      const Phase phase = next.value_or(Scope::FUNCTIONS);
      if (phase == Scope::FUNCTIONS && is_widened() &&
          shares_.charged(phase) >= kLeastRound * whole()) {
        // Spare chains do the rest of its share, and the round does not wait for those.
        shares_.pass_over(phase, whole());
        left -= whole();
        continue;
      }
      const double work =
          is_too_late_for(phase) || has_had_enough(phase) ? 0 : add_trial(phase, left);
      if (work > 0) shares_.charge(phase, work);
      if (work == 0) shares_.close(phase);
      left -= work;
    }
    const double function_work = shares_.charged(Scope::FUNCTIONS);
    if (function_work > 0) add_function_tracks(brief_, state_, function_work, rng_, round_);
    shares_.settle();
    // A trial pays only in the round after, so it waits for the functions in case the budget ends;
    // but it is long, so not for all of them, and on a fleet for none.
    insert_tracks(round_, first_after(round_.tracks(), is_widened() ? 0 : 0.5 * function_work),
                  std::exchange(trials_, {}).tracks());
  }

  /// Only one head and one ending can win in a round, so a wide one gains little by more of them.
  [[nodiscard]] bool has_had_enough(Phase phase) const {
    if (!is_widened()) return false;
    if (phase == Scope::TAIL && whole() >= kLargeBuild && state_.rounds() % kRoundsPerEndings != 0)
      return true;
    return (phase == Scope::HEAD || phase == Scope::TAIL) &&
           shares_.charged(phase) >= kMostRivalWork * whole();
  }

  /// Returns its work; 0 if the phase has nothing to try.
  double add_trial(Phase phase, double left) {
    switch (phase) {
      case Scope::CALLS:
      case Scope::CONVENTIONS:
        return add_calls(phase);
      case Scope::FLAGS:
        return add_flag();
      case Scope::HEAD:
        return add_head();
      case Scope::TAIL:
        return add_endings();
      default:
        return brief_.builds_left ? std::min(left, whole()) : whole();
    }
  }

  /// Tries a batch of inlining choices, or of conventions.
  double add_calls(Phase phase) {
    const bool inlines = phase == Scope::CALLS;
    CallList& queue = inlines ? *scope_.mutable_call_queue() : *scope_.mutable_convention_queue();
    if (!graph_) graph_.emplace(brief_.survey, state_.incumbent());
    // A round begins no second turn, which would repeat its own trials.
    if (queued_.insert(phase).second && queue.empty()) {
      for (pb::CallChoice& choice : inlines ? graph_->choices() : graph_->conventions())
        *queue.Add() = std::move(choice);
    }
    if (queue.empty()) return 0;
    std::set<std::string> touched;
    // It looks only so far ahead, or long shots would take the place of better choices.
    CallList batch =
        take_batch(*graph_, queue, 6 + state_.incumbent().functions_size() / 2, touched);
    pb::ModulePlan plan = current();
    for (const pb::CallChoice& choice : batch) choose(plan, choice);
    scope_.add_calls_on_trial()->mutable_choices()->Swap(&batch);
    add_survey(trials_, phase, plan);
    double work = (inlines ? kHeadWork : kSplitWork) * whole();
    for (const std::string& name : touched)
      work += kNewCodeWork * graph_->function(name).instructions();
    return work;
  }

  double add_flag() {
    const std::vector<uint32_t> flags = knobs_where(catalog_.flags(), /*whole_module=*/false);
    if (flags_tried_++ >= flags.size()) return 0;
    pb::ModulePlan plan = current();
    toggle(*plan.mutable_flags(), flags[scope_.flag_cursor() % flags.size()], catalog_.flags());
    scope_.set_flag_cursor(scope_.flag_cursor() + 1);
    add_survey(trials_, Scope::FLAGS, plan);
    return kCodegenWork * whole();
  }

  double add_head() {
    const std::vector<uint32_t> actions = usable_actions(catalog_, brief_.set_aside);
    if (actions.empty()) return 0;
    pb::ModulePlan plan = current();
    Indexes& head = *plan.mutable_head();
    const uint32_t turn = scope_.head_cursor();
    scope_.set_head_cursor(turn + 1);
    // Each of the catalog's sequences of module passes once, then chance.
    if (std::cmp_less(turn + 1, catalog_.tails_size())) {
      splice(head, head.size(), 0, catalog_.tails(static_cast<int>(turn) + 1).actions());
      head.MergeFrom(catalog_.tails(0).actions());
    } else if (builds_are_cheap(catalog_) && rng_.chance(0.6)) {
      const Indexes insert = random_stretch(catalog_, 8, rng_);
      splice(head, rng_.chance(0.4) ? head.size() : rng_.below(head.size() + 1), 0, insert);
    } else {
      const int position = rng_.below(head.size() + 1);
      const int erase = rng_.chance(0.25) ? 1 : 0;
      Indexes insert;
      for (int count = erase == 1 ? 0 : 1 + rng_.below(3); count > 0; --count)
        insert.Add(rng_.pick(actions));
      if (erase == 0 && rng_.chance(0.5)) insert = rng_.pick(catalog_.tails()).actions();
      splice(head, position, erase, insert);
    }
    drop_unvetted(head, catalog_, brief_.options);
    if (!uses_any(head, brief_.set_aside)) add_survey(trials_, Scope::HEAD, plan);
    return 0.7 * whole();
  }

  double add_endings() {
    const auto add = [&](uint32_t trials, bool only_edits) {
      Kind& episode = add_track(trials_, Kind::BUILD, 1, trials);
      episode.add_actions(scope_.tail_cursor());
      episode.set_only_edits(only_edits);
      scope_.set_tail_cursor(scope_.tail_cursor() + trials);
    };
    if (builds_are_cheap(catalog_)) {
      const uint32_t trials = catalog_.tails_size() * (scope_.tail_cursor() > 0 ? 2 : 1);
      add(trials, /*only_edits=*/false);
      return whole() * (1 + trials * 0.2);
    }
    if (whole() < kLargeBuild && !is_widened()) {
      add(kEndingsPerTurn, /*only_edits=*/false);
    } else {
      if (shares_.charged(Scope::TAIL) == 0) add(0, /*only_edits=*/false);
      for (int i = 0; i < kEndingsPerTurn; ++i) add(1, /*only_edits=*/true);
    }
    return whole() * (1 + kEndingsPerTurn * kCodegenWork);
  }

  const Brief& brief_;
  const pb::Catalog& catalog_;
  pb::StrategyState& state_;
  Scope& scope_;
  Rng rng_;
  Shares shares_;
  pb::Round round_;
  /// The tracks on the whole program, until they join the round.
  pb::Round trials_;
  std::optional<CallGraph> graph_;
  std::set<Phase> queued_;
  size_t flags_tried_ = 0;
};

pb::Round FunctionPlanner::plan(const Brief& brief, pb::StrategyState& state) const {
  if (state.rounds() == 0 && brief.survey.has_function_scope())
    return Turn(brief, state).plan_seeds();
  if (presets_are_due(brief, state)) return Turn(brief, state).plan_presets();
  if (state.incumbent().function_scope())
    return state.incumbent().functions().empty() ? pb::Round() : Turn(brief, state).plan();
  state.mutable_function_scope()->clear_phase();
  return ClimbingPlanner::plan(brief, state);
}

std::vector<pb::Candidate> FunctionPlanner::proposals(const pb::StrategyState& state) const {
  std::vector<pb::Candidate> all = ClimbingPlanner::proposals(state);
  for (pb::Candidate& candidate : all)
    candidate.set_score(candidate.score() + state.function_scope().offset());
  if (state.function_scope().has_best_build())
    all.insert(all.begin() + (all.empty() ? 0 : 1), state.function_scope().best_build());
  return all;
}

int64_t FunctionPlanner::estimate(const pb::StrategyState& state) const {
  return state.incumbent().score() + state.function_scope().offset();
}

}  // namespace optswarm
