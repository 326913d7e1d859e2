// Takes in a round of function scope. Its tracks all began at one incumbent, so their gains are
// put together: at once where that is exact, and else in a plan that the next round measures.

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "proto/call_kinds.h"
#include "search/call_trials.h"
#include "search/edits.h"
#include "search/function_planner.h"
#include "search/function_rounds.h"
#include "search/scores.h"

namespace optswarm {
namespace {

using Scope = pb::FunctionScopeState;
using Functions = std::map<std::string_view, const pb::FunctionPlan*>;

Functions functions_of(const pb::Candidate& candidate) {
  Functions functions;
  for (const pb::FunctionPlan& function : candidate.functions())
    functions[function.name()] = &function;
  return functions;
}

/// The function of `others` with the same name and code, or null.
const pb::FunctionPlan* twin_of(const pb::FunctionPlan& function, const Functions& others) {
  const auto found = others.find(function.name());
  return found != others.end() && found->second->start_hash() == function.start_hash()
             ? found->second
             : nullptr;
}

/// `survey` with what the chains have found for the functions that it leaves unchanged.
pb::Candidate rebased(pb::Candidate survey, const Functions& climbed) {
  for (pb::FunctionPlan& function : *survey.mutable_functions()) {
    const pb::FunctionPlan* twin = twin_of(function, climbed);
    if (twin == nullptr) continue;
    survey.set_score(survey.score() - function.score() + twin->score());
    function.set_score(twin->score());
    *function.mutable_genome() = twin->genome();
  }
  return survey;
}

/// Without the penalties, which would dwarf all other gains.
int64_t gain_between(int64_t before, int64_t after) { return before % kPenalty - after % kPenalty; }

}  // namespace

/// One call of absorb.
class FunctionPlanner::Results {
 public:
  Results(const Brief& brief, pb::StrategyState& state, const pb::Round& round,
          const TrackBests& bests)
      : brief_(brief),
        state_(state),
        scope_(*state.mutable_function_scope()),
        shares_(brief, state),
        round_(round),
        bests_(bests),
        before_(state.incumbent()) {
    int batch = 0;
    for (int track = 0; track < round.tracks_size(); ++track) {
      has_chains_ |= round.tracks(track).has_function();
      if (round.tracks(track).has_function()) continue;
      const pb::ModuleEpisode& episode = round.tracks(track).module();
      // A round of release 0.1.0 has one phase.
      Trial trial{
          .episode = &episode,
          .phase = episode.phase() != Scope::PHASE_UNSPECIFIED ? episode.phase() : scope_.phase()};
      if (trial.phase == Scope::CALLS || trial.phase == Scope::CONVENTIONS)
        trial.batch = &scope_.calls_on_trial(batch++).choices();
      const auto found = bests.find(track);
      if (found == bests.end() || !found->second.has_best() ||
          found->second.best().score() >= kInvalidScore)
        continue;
      trial.result = &found->second.best();
      (trial.result->built() ? builds_ : surveys_).push_back(trial);
    }
    for (std::vector<Trial>* trials : {&builds_, &surveys_})
      std::ranges::stable_sort(*trials, {},
                               [](const Trial& trial) { return trial.result->score(); });
  }

  void absorb() {
    const bool adopted = take_best();
    take_builds();
    if (scope_.phase() == Scope::SEEDS) {
      cool_unedited(brief_.survey.earlier(), state_);
    } else if (scope_.phase() != Scope::FLAG_SETS && scope_.phase() != Scope::CATCH_UP) {
      merge();
    }
    if (adopted) relieve_frames();
    for (pb::ModulePlan* plan : {scope_.has_merged() ? scope_.mutable_merged() : nullptr,
                                 scope_.has_simpler() ? scope_.mutable_simpler() : nullptr}) {
      if (plan == nullptr) continue;
      copy_ending(current(), *plan);
      *plan->mutable_flags() = current().flags();
    }
    if (scope_.has_merged() &&
        scope_.merged().SerializeAsString() == current().SerializeAsString()) {
      scope_.clear_merged();
      scope_.clear_changing();
    }
  }

 private:
  struct Trial {
    const pb::ModuleEpisode* episode;
    Phase phase;
    const CallList* batch = nullptr;
    const pb::Candidate* result = nullptr;
  };

  [[nodiscard]] const pb::ModulePlan& current() const { return state_.incumbent().module(); }
  [[nodiscard]] bool has_other_flags(const pb::Candidate& survey) const {
    return !std::ranges::equal(survey.module().flags(), before_.module().flags());
  }
  static void copy_ending(const pb::ModulePlan& from, pb::ModulePlan& to) {
    *to.mutable_tail() = from.tail();
    *to.mutable_whole_module_flags() = from.whole_module_flags();
  }

  bool take_seed() {
    if (surveys_.empty()) return false;
    // Among equals, a head that is spelt out as passes leaves the search more to change.
    const auto rank = [](const Trial& trial) {
      return std::pair(trial.result->score(), -trial.result->module().head_size());
    };
    const pb::Candidate& best = *std::ranges::min_element(surveys_, {}, rank)->result;
    if (!round_.context().incumbent().function_scope())
      scope_.set_preset_score(best.score() % kPenalty);
    if (before_.function_scope() && before_.score() <= best.score()) return false;
    promote(state_, best);
    return true;
  }

  /// Makes the best whose score is exact the incumbent. Returns whether that is a survey.
  bool take_best() {
    if (scope_.phase() == Scope::SEEDS) return take_seed();
    const pb::Candidate climbed = absorb_function_tracks(state_, round_, bests_);
    if (scope_.phase() != Scope::CATCH_UP)
      shares_.credit(Scope::FUNCTIONS, gain_between(before_.score(), climbed.score()));
    const Functions functions = functions_of(climbed);
    std::optional<pb::Candidate> winner;
    for (const Trial& trial : surveys_) {
      if (trial.result->score() >= before_.score() ||
          (has_chains_ && has_other_flags(*trial.result)))
        continue;
      pb::Candidate candidate = has_chains_ ? rebased(*trial.result, functions) : *trial.result;
      if (candidate.score() < (winner ? *winner : climbed).score()) winner = std::move(candidate);
    }
    if (winner) keep_lost_gains(climbed, *winner);
    const pb::Candidate& next = winner ? *winner : climbed;
    if (next.score() < before_.score()) promote(state_, next);
    *state_.mutable_incumbent() = next;
    return winner.has_value();
  }

  /// What a chain found for code that `winner` changes may suit the new code too.
  void keep_lost_gains(const pb::Candidate& climbed, const pb::Candidate& winner) {
    const Functions now = functions_of(winner);
    for (int i = 0; i < climbed.functions_size(); ++i) {
      const pb::FunctionPlan& function = climbed.functions(i);
      if (function.score() >= before_.functions(i).score() || !now.contains(function.name()) ||
          twin_of(function, now) != nullptr)
        continue;
      auto& genomes = *(*scope_.mutable_functions())[function.name()].mutable_genomes();
      genomes.Clear();
      *genomes.Add() = function.genome();
    }
  }

  void take_builds() {
    if (builds_.empty()) return;
    const pb::Candidate& best = *builds_[0].result;
    if (!scope_.has_best_build() || best.score() < scope_.best_build().score())
      *scope_.mutable_best_build() = best;
    // Without a build of the ending so far, another is not known to be better.
    const auto base = std::ranges::find_if(
        builds_, [](const Trial& trial) { return !trial.episode->only_edits(); });
    if (!best.function_scope() || base == builds_.end()) return;
    const pb::Candidate& build = base->result->score() == best.score() ? *base->result : best;
    const int64_t offset = build.score() - before_.score();
    if (build.module().SerializeAsString() != before_.module().SerializeAsString())
      shares_.credit(Scope::TAIL, std::max<int64_t>(scope_.offset() - offset, 1));
    scope_.set_offset(offset);
    copy_ending(build.module(), *state_.mutable_incumbent()->mutable_module());
  }

  /// The best of the plans that won as a whole, with each inlining choice that won.
  void merge() {
    const auto base = std::ranges::find_if(surveys_, [&](const Trial& trial) {
      return trial.result->score() < before_.score() &&
             (trial.phase == Scope::HEAD || trial.phase == Scope::MERGE);
    });
    const pb::Candidate& start = base != surveys_.end() ? *base->result : before_;
    if (base != surveys_.end() && base->phase == Scope::HEAD)
      shares_.credit(Scope::HEAD, gain_between(before_.score(), start.score()));
    *scope_.mutable_merged() = start.module();
    const Functions now = functions_of(state_.incumbent());
    for (const pb::FunctionPlan& function : start.functions()) {
      if (twin_of(function, now) == nullptr) scope_.add_changing(function.name());
    }
    merge_calls();
    merge_flags();
  }

  /// Many a choice wins by the luck of a large caller, which does not add up. So only what the
  /// merge gains counts for its phases. If it loses, the choices that still gained get another
  /// turn.
  std::vector<CallGain> review_merge(const CallGraph& before) {
    const auto merge = std::ranges::find(surveys_, Scope::MERGE, &Trial::phase);
    if (merge == surveys_.end()) return {};
    const CallList added = choices_added(before_.module(), merge->episode->plan());
    std::vector<CallGain> gains = gains_of(added, before, {brief_.survey, *merge->result});
    if (merge->result->score() >= before_.score())
      return std::ssize(gains) < added.size() ? gains : std::vector<CallGain>();
    int64_t claimed = 0;
    for (const CallGain& won : gains) claimed += won.gain;
    const int64_t real = std::min(claimed, gain_between(before_.score(), merge->result->score()));
    const double share =
        static_cast<double>(real) / static_cast<double>(std::max<int64_t>(claimed, 1));
    for (const CallGain& won : gains) {
      shares_.credit(kind_of(won.choice) == CallKind::kInlining ? Scope::CALLS : Scope::CONVENTIONS,
                     std::llround(share * static_cast<double>(won.gain)));
    }
    return {};
  }

  void merge_calls() {
    const CallGraph before(brief_.survey, before_);
    std::vector<CallGain> gains = review_merge(before);
    for (const Trial& trial : surveys_) {
      if (trial.batch != nullptr)
        std::ranges::move(gains_of(*trial.batch, before, {brief_.survey, *trial.result}),
                          std::back_inserter(gains));
    }
    std::ranges::stable_sort(gains, {}, &CallGain::gain);
    // Beside all of them, those are tried that cannot disturb each other.
    if (const CallList apart = best_apart(gains); apart.size() < std::ssize(gains)) {
      *scope_.mutable_simpler() = scope_.merged();
      for (const pb::CallChoice& choice : apart) choose(*scope_.mutable_simpler(), choice);
    }
    // The best last, so that it overrules the others.
    for (const CallGain& won : gains) {
      choose(*scope_.mutable_merged(), won.choice);
      scope_.mutable_changing()->Add(won.footprint.begin(), won.footprint.end());
    }
  }

  /// Flags that win alone may lose together, so the best one is also measured alone.
  void merge_flags() {
    pb::ModulePlan all;
    *all.mutable_flags() = before_.module().flags();
    int winners = 0;
    const auto measure_next = [&] {
      if (!std::ranges::equal(all.flags(), current().flags())) *scope_.add_flag_sets() = all;
    };
    for (const Trial& trial : surveys_) {
      if (!has_other_flags(*trial.result) || trial.result->score() >= before_.score()) continue;
      if (++winners == 2) measure_next();
      const Indexes& old = before_.module().flags();
      const Indexes& flags = trial.result->module().flags();
      std::vector<uint32_t> changed;
      std::ranges::set_difference(flags, old, std::back_inserter(changed));
      if (changed.empty()) std::ranges::set_difference(old, flags, std::back_inserter(changed));
      for (const uint32_t flag : changed)
        toggle(*all.mutable_flags(), flag, brief_.catalog.flags());
      shares_.credit(Scope::FLAGS, gain_between(before_.score(), trial.result->score()));
    }
    if (winners > 0) measure_next();
  }

  /// Other inlining than the baseline's may have made stack frames too large. It is undone next;
  /// or, where none is left to undo, conventions are.
  void relieve_frames() {
    std::set<std::string> hosts;
    for (const pb::FunctionPlan& function : state_.incumbent().functions()) {
      if (function.score() >= kPenalty) hosts.insert(function.name());
    }
    if (hosts.empty()) return;
    if (!scope_.has_merged()) *scope_.mutable_merged() = current();
    const CallGraph graph(brief_.survey, state_.incumbent());
    bool undoes = false;
    for (const pb::CallChoice& choice : graph.choices_to_relieve(hosts, brief_.survey)) {
      const auto same = [&](const pb::CallChoice& made) {
        return made.callee() == choice.callee() && made.caller().empty() && !made.inlined() &&
               kind_of(made) == CallKind::kInlining;
      };
      if (std::ranges::any_of(current().calls(), same)) continue;
      choose(*scope_.mutable_merged(), choice);
      undoes = true;
    }
    if (!undoes) relieve_conventions(graph, hosts);
  }

  /// To undo only those in and around `hosts` may move the growth to others, so a second plan has
  /// none at all.
  void relieve_conventions(const CallGraph& graph, const std::set<std::string>& hosts) {
    const Functions functions = functions_of(state_.incumbent());
    const auto is_host = [&](const std::string& name) { return hosts.contains(name); };
    pb::ModulePlan plain = current();
    bool differs = false;
    for (pb::CallChoice& choice : *plain.mutable_calls()) {
      const std::string usual = std::string("0123").substr(0, choice.convention().size());
      if (choice.convention() == usual || !functions.contains(choice.callee())) continue;
      choice.set_convention(usual);
      differs = true;
      if (std::ranges::any_of(graph.footprint(choice), is_host))
        choose(*scope_.mutable_merged(), choice);
    }
    if (differs) *scope_.mutable_simpler() = std::move(plain);
  }

  const Brief& brief_;
  pb::StrategyState& state_;
  Scope& scope_;
  Shares shares_;
  const pb::Round& round_;
  const TrackBests& bests_;
  const pb::Candidate before_;
  bool has_chains_ = false;
  /// The best first.
  std::vector<Trial> builds_;
  std::vector<Trial> surveys_;
};

void FunctionPlanner::absorb(const Brief& brief, pb::StrategyState& state, const pb::Round& round,
                             const TrackBests& bests) const {
  if (state.function_scope().phase() == Scope::PHASE_UNSPECIFIED) {
    ClimbingPlanner::absorb(brief, state, round, bests);
  } else {
    Results(brief, state, round, bests).absorb();
  }
}

}  // namespace optswarm
