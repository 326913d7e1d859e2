#include "worker/search/function_planner.h"

#include <algorithm>

#include "worker/search/edits.h"
#include "worker/search/function_rounds.h"
#include "worker/search/inlining.h"
#include "worker/session/function_lab.h"

namespace optswarm {
namespace {

using Scope = pb::FunctionScopeState;
using Phase = Scope::Phase;
using Kind = pb::ModuleEpisode;

struct Share {
  Phase phase;
  const char* part;
  /// Of the work, while nothing is known; and the same where builds are cheap.
  double share;
  double cheap_share;
  /// Its first round waits as if it had this many whole compilations behind it.
  double delay;
};
constexpr std::array<Share, 5> kShares{{{Scope::CALLS, "calls", 0.20, 0.2, 0},
                                        {Scope::FLAGS, "flags", 0.12, 0.01, 0},
                                        {Scope::FUNCTIONS, "", 0.60, 0.4, 4},
                                        {Scope::HEAD, "head", 0.04, 0.2, 0.6},
                                        {Scope::TAIL, "endings", 0.04, 0.2, 0.8}}};
/// The work of the module passes, and of code generation, as shares of a whole compilation.
constexpr double kHeadWork = 0.35;
constexpr double kCodegenWork = 0.6;
/// Whole compilations after which a phase's old gains are forgotten.
constexpr double kPhaseMemory = 12;
constexpr int kFewAttributes = 12;

bool searches_functions(const pb::StrategyState& state) {
  return state.incumbent().function_scope();
}

}  // namespace

/// One call of plan or absorb.
class FunctionPlanner::Turn {
 public:
  Turn(const Brief& brief, pb::StrategyState& state)
      : brief_(brief),
        catalog_(brief.catalog),
        state_(state),
        scope_(*state.mutable_function_scope()),
        rng_(~brief.options.seed(), state.rounds()) {
    for (const pb::FunctionPlan& function : state.incumbent().functions())
      whole_ += trial_work(function);
    for (const Share& share : kShares) spent_ += yield(share.phase).work();
  }

  pb::Round plan_seeds() {
    round_ = begin_round(brief_, state_);
    scope_.set_phase(Scope::SEEDS);
    scope_.set_offset(brief_.survey.outside());
    if (brief_.survey.has_earlier()) {
      *round_.mutable_context()->mutable_incumbent() = brief_.survey.earlier();
      add_survey(brief_.survey.earlier().module());
      return std::move(round_);
    }
    for (int seed = 0; seed < catalog_.heads_size(); ++seed) {
      pb::ModulePlan plan;
      *plan.mutable_head() = catalog_.heads(seed).actions();
      for (const uint32_t flag : presets(catalog_.flags())) {
        const bool whole = catalog_.flags(static_cast<int>(flag)).whole_module();
        (whole ? plan.mutable_whole_module_flags() : plan.mutable_flags())->Add(flag);
      }
      *plan.mutable_tail() = catalog_.tails(0).actions();
      *plan.mutable_fallback()->mutable_actions() = catalog_.function_seeds(seed).actions();
      *plan.mutable_fallback()->mutable_attributes() = presets(catalog_.attributes());
      add_survey(plan);
    }
    add_probes(brief_, round_);
    return std::move(round_);
  }

  pb::Round plan() {
    round_ = begin_round(brief_, state_);
    if (scope_.has_merged()) {
      scope_.set_merging(scope_.phase());
      scope_.set_phase(Scope::MERGE);
      add_survey(scope_.merged());
      scope_.clear_merged();
    }
    // A phase may have nothing to try. It is charged all the same, so that another gets its turn.
    for (int tries = 0; round_.tracks().empty() && tries < 100; ++tries) {
      const Phase phase = next_phase();
      scope_.set_phase(phase);
      const double work = fill(phase);
      if (round_.tracks().empty())
        book(yield(phase), std::max(work, whole_), 0, kPhaseMemory * whole_);
      scope_.set_round_work(work);
    }
    if (scope_.phase() == Scope::FUNCTIONS)
      round_.mutable_context()->mutable_incumbent()->clear_functions();
    return std::move(round_);
  }

  void absorb(const pb::Round& round, const TrackBests& bests) {
    const Phase phase = scope_.phase();
    const int64_t before = state_.incumbent().score();
    std::vector<const pb::Candidate*> surveys(round.tracks_size());
    const pb::Candidate* winner = nullptr;
    for (int track = 0; track < round.tracks_size(); ++track) {
      const auto found = bests.find(track);
      if (found == bests.end() || !found->second.has_best() || round.tracks(track).has_function())
        continue;
      const pb::Candidate& best = found->second.best();
      if (best.built()) {
        take_build(best);
      } else if (best.score() < kInvalidScore) {
        surveys[track] = &best;
        if (winner == nullptr || best.score() < winner->score()) winner = &best;
      }
    }
    if (phase == Scope::CALLS) merge_calls(surveys);
    if (phase == Scope::FLAGS) merge_flags(surveys);
    if (phase == Scope::FUNCTIONS || phase == Scope::TAIL) {
      const pb::Candidate next = absorb_function_tracks(state_, round, bests);
      if (next.score() < before) promote(state_, next);
      *state_.mutable_incumbent() = next;
    } else if (winner != nullptr && (phase == Scope::SEEDS || winner->score() < before)) {
      promote(state_, *winner);
      relieve_frames();
    }
    if (scope_.has_merged() &&
        scope_.merged().SerializeAsString() == state_.incumbent().module().SerializeAsString())
      scope_.clear_merged();
    if (phase == Scope::SEEDS) return;
    const Phase payer = phase == Scope::MERGE ? scope_.merging() : phase;
    book(yield(payer == Scope::TAIL ? Scope::FUNCTIONS : payer),
         phase == Scope::MERGE ? kHeadWork * whole_ : scope_.round_work(),
         static_cast<double>(
             std::max<int64_t>(0, before % kPenalty - state_.incumbent().score() % kPenalty)),
         kPhaseMemory * whole_);
  }

 private:
  Yield& yield(Phase phase) { return (*scope_.mutable_yields())[phase]; }
  [[nodiscard]] const pb::ModulePlan& current() const { return state_.incumbent().module(); }
  void add_survey(const pb::ModulePlan& plan) {
    *add_track(round_, Kind::SURVEY).mutable_plan() = plan;
  }

  /// The phase that is furthest behind its share, which follows its recent gains.
  Phase next_phase() {
    double gain = 0;
    double work = 0;
    for (const Share& share : kShares) {
      gain += yield(share.phase).recent_gain();
      work += yield(share.phase).recent_work();
    }
    const double usual = (gain + 1) / (work + whole_);
    Phase next = Scope::FUNCTIONS;
    double least = std::numeric_limits<double>::infinity();
    for (const Share& share : kShares) {
      if (std::ranges::count(brief_.options.without(), share.part) != 0) continue;
      const Yield& past = yield(share.phase);
      const double rate =
          (past.recent_gain() + 2 * whole_ * usual) / (past.recent_work() + 2 * whole_);
      const double due = (builds_are_cheap(catalog_) ? share.cheap_share : share.share) *
                         std::clamp(rate / usual, 0.25, 4.0);
      // With many choices for each function, its first trials gain more than inlining does.
      const bool swapped = catalog_.attributes_size() > kFewAttributes &&
                           (share.phase == Scope::CALLS || share.phase == Scope::FUNCTIONS);
      const double behind =
          (past.work() + (swapped ? (share.phase == Scope::CALLS ? 1 : 0) : share.delay) * whole_) /
          due;
      if (behind < least) std::tie(least, next) = std::pair(behind, share.phase);
    }
    return next;
  }

  /// Rounds grow with the search, so that a long one keeps a cluster busy.
  [[nodiscard]] double round_work() const { return std::max(4 * whole_, spent_ / 12); }
  [[nodiscard]] int width() const {
    return static_cast<int>(std::clamp(spent_ / whole_ / 40, 2.0, 64.0));
  }

  /// Adds the phase's tracks, and returns their work.
  double fill(Phase phase) {
    switch (phase) {
      case Scope::CALLS:
        return add_call_tracks();
      case Scope::FLAGS:
        return add_flag_tracks();
      case Scope::HEAD:
        return add_head_tracks();
      case Scope::TAIL:
        add_tail_track();
        [[fallthrough]];
      default:
        round_.mutable_context()->clear_moves();
        add_function_tracks(brief_, state_, round_work(), rng_, round_);
        return round_work();
    }
  }

  double add_call_tracks() {
    const CallGraph graph(brief_.survey, state_.incumbent());
    auto& queue = *scope_.mutable_call_queue();
    if (queue.empty()) {
      for (pb::CallChoice& choice : graph.choices()) *queue.Add() = std::move(choice);
    }
    scope_.clear_calls_on_trial();
    double work = 0;
    for (int track = 0; track < 2 * width() && !queue.empty(); ++track) {
      pb::ModulePlan plan = current();
      auto& batch = *scope_.add_calls_on_trial()->mutable_choices();
      std::set<std::string> taken;
      google::protobuf::RepeatedPtrField<pb::CallChoice> left;
      // It looks only so far ahead, or long shots would take the place of better choices.
      const int reach = 6 + state_.incumbent().functions_size() / 2;
      for (int i = 0; i < queue.size(); ++i) {
        const std::set<std::string> footprint =
            i < reach ? graph.footprint(queue[i]) : std::set<std::string>{};
        if (i >= reach || std::ranges::any_of(footprint, [&](const std::string& name) {
              return taken.contains(name);
            })) {
          *left.Add() = std::move(queue[i]);
          continue;
        }
        taken.insert(footprint.begin(), footprint.end());
        choose(plan, queue[i]);
        *batch.Add() = queue[i];
      }
      queue.Swap(&left);
      add_survey(plan);
      work += kHeadWork * whole_;
      for (const std::string& name : taken) work += graph.function(name).instructions();
    }
    return work;
  }

  void merge_calls(const std::vector<const pb::Candidate*>& surveys) {
    const CallGraph before(brief_.survey, state_.incumbent());
    std::vector<std::pair<int64_t, const pb::CallChoice*>> winners;
    for (int track = 0; track < scope_.calls_on_trial_size(); ++track) {
      if (surveys[track] == nullptr) continue;
      const CallGraph after(brief_.survey, *surveys[track]);
      for (const pb::CallChoice& choice : scope_.calls_on_trial(track).choices()) {
        int64_t change = 0;
        for (const std::string& name : before.footprint(choice))
          change += after.function(name).score() - before.function(name).score();
        if (change < 0) winners.emplace_back(change, &choice);
      }
    }
    // The best last, so that it overrules the others.
    std::ranges::stable_sort(winners, std::greater{},
                             [](const auto& winner) { return winner.first; });
    if (!winners.empty()) *scope_.mutable_merged() = current();
    for (const auto& [change, choice] : winners) choose(*scope_.mutable_merged(), *choice);
  }

  /// Other inlining than the baseline's may have made stack frames too large. It is undone next.
  void relieve_frames() {
    std::set<std::string> hosts;
    for (const pb::FunctionPlan& function : state_.incumbent().functions()) {
      if (function.score() >= kPenalty) hosts.insert(function.name());
    }
    if (hosts.empty()) return;
    *scope_.mutable_merged() = current();
    for (const pb::CallChoice& choice :
         CallGraph(brief_.survey, state_.incumbent()).choices_to_relieve(hosts, brief_.survey)) {
      const auto same = [&](const pb::CallChoice& made) {
        return made.callee() == choice.callee() && made.caller().empty() && !made.inlined();
      };
      if (std::ranges::none_of(current().calls(), same)) choose(*scope_.mutable_merged(), choice);
    }
  }

  double add_flag_tracks() {
    const std::vector<uint32_t> flags = knobs_where(catalog_.flags(), /*whole_module=*/false);
    const int tracks = std::min(2 * width(), static_cast<int>(flags.size()));
    for (int track = 0; track < tracks; ++track) {
      pb::ModulePlan plan = current();
      toggle(*plan.mutable_flags(), flags[scope_.flag_cursor() % flags.size()], catalog_.flags());
      scope_.set_flag_cursor(scope_.flag_cursor() + 1);
      add_survey(plan);
    }
    return tracks * kCodegenWork * whole_;
  }

  void merge_flags(const std::vector<const pb::Candidate*>& surveys) {
    for (const pb::Candidate* survey : surveys) {
      if (survey == nullptr || survey->score() >= state_.incumbent().score()) continue;
      if (!scope_.has_merged()) *scope_.mutable_merged() = current();
      const Indexes& flags = survey->module().flags();
      std::vector<uint32_t> changed;
      std::ranges::set_difference(flags, current().flags(), std::back_inserter(changed));
      if (changed.empty())
        std::ranges::set_difference(current().flags(), flags, std::back_inserter(changed));
      for (const uint32_t flag : changed)
        toggle(*scope_.mutable_merged()->mutable_flags(), flag, catalog_.flags());
    }
  }

  double add_head_tracks() {
    const std::vector<uint32_t> actions = usable_actions(catalog_, brief_.set_aside);
    for (int track = 0; track < width() && !actions.empty(); ++track) {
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
      if (!uses_any(head, brief_.set_aside)) add_survey(plan);
    }
    return width() * 0.7 * whole_;
  }

  /// A whole build runs beside a round of the functions, since it would leave other cores idle.
  void add_tail_track() {
    const bool cheap = builds_are_cheap(catalog_);
    const uint32_t trials =
        cheap ? catalog_.tails_size() * (scope_.tail_cursor() > 0 ? 2 : 1) : 2 + width();
    add_track(round_, Kind::BUILD, 1, trials).add_actions(scope_.tail_cursor());
    scope_.set_tail_cursor(scope_.tail_cursor() + trials);
    book(yield(Scope::TAIL), whole_ * (1 + trials * (cheap ? 0.2 : kCodegenWork)), 0,
         kPhaseMemory * whole_);
  }

  void take_build(const pb::Candidate& build) {
    if (build.score() >= kInvalidScore) return;
    if (!scope_.has_best_build() || build.score() < scope_.best_build().score())
      *scope_.mutable_best_build() = build;
    if (!build.function_scope()) return;
    const int64_t offset = build.score() - state_.incumbent().score();
    if (build.module().SerializeAsString() != current().SerializeAsString()) {
      book(yield(Scope::TAIL), 0,
           static_cast<double>(std::max<int64_t>(scope_.offset() - offset, 1)),
           kPhaseMemory * whole_);
    }
    scope_.set_offset(offset);
    *state_.mutable_incumbent()->mutable_module() = build.module();
  }

  const Brief& brief_;
  const pb::Catalog& catalog_;
  pb::StrategyState& state_;
  Scope& scope_;
  Rng rng_;
  pb::Round round_;
  /// The work of compiling every function once, and of all rounds so far.
  double whole_ = 1;
  double spent_ = 0;
};

pb::Round FunctionPlanner::plan(const Brief& brief, pb::StrategyState& state) const {
  if (state.rounds() == 0 && brief.survey.has_function_scope())
    return Turn(brief, state).plan_seeds();
  if (searches_functions(state))
    return state.incumbent().functions().empty() ? pb::Round() : Turn(brief, state).plan();
  state.mutable_function_scope()->clear_phase();
  return ClimbingPlanner::plan(brief, state);
}

void FunctionPlanner::absorb(const Brief& brief, pb::StrategyState& state, const pb::Round& round,
                             const TrackBests& bests) const {
  if (state.function_scope().phase() == Scope::PHASE_UNSPECIFIED) {
    ClimbingPlanner::absorb(brief, state, round, bests);
  } else {
    Turn(brief, state).absorb(round, bests);
  }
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
