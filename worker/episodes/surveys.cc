// The episodes that measure each function under a plan of module passes and flags.

#include <algorithm>
#include <map>

#include "proto/digest.h"
#include "search/inlining.h"
#include "search/shares.h"
#include "search/slices.h"
#include "worker/episodes/episodes.h"
#include "worker/session/retreat.h"

namespace optswarm {
namespace {

void measure(Episode& episode, const pb::ModulePlan& plan, pb::FunctionPlan& function) {
  FunctionLab& lab = episode.lab();
  function.set_score(evaluate(lab, function.name(), function.genome()));
  // A pipeline that was cut to fit the old code may lack what the new code needs.
  if (function.pending() == pb::FunctionPlan::RESHAPED &&
      !std::ranges::equal(function.genome().actions(), plan.fallback().actions())) {
    pb::Genome general = function.genome();
    *general.mutable_actions() = plan.fallback().actions();
    if (const int64_t score = evaluate(lab, function.name(), general); score < function.score()) {
      function.set_score(score);
      *function.mutable_genome() = general;
    }
  }
  if (function.score() >= kPenalty) retreat(lab, function, episode.judge.catalog());
  function.clear_pending();
}

/// Whether the plan's module passes are those that made the candidate's functions.
bool begins_alike(const pb::ModulePlan& plan, const pb::Candidate& candidate) {
  const auto beginning = [](const pb::ModulePlan& whole) {
    pb::ModulePlan part;
    *part.mutable_calls() = whole.calls();
    *part.mutable_head() = whole.head();
    return canonical_bytes(part);
  };
  return beginning(plan) == beginning(candidate.module());
}

/// What a candidate's module passes made, without running them again.
FunctionLab::Split split_of(const pb::Candidate& candidate) {
  FunctionLab::Split split;
  split.rest = candidate.score();
  for (pb::FunctionPlan function : candidate.functions()) {
    split.rest -= function.score();
    function.clear_score();
    split.functions.push_back(std::move(function));
  }
  return split;
}

/// The plan's functions with the incumbent's genomes. Those whose score may differ are pending.
class Draft {
 public:
  Draft(Episode& episode, const pb::ModulePlan& plan, const FunctionLab::Split& split)
      : episode_(episode) {
    const pb::Candidate& incumbent = episode.context.incumbent();
    std::map<std::string_view, const pb::FunctionPlan*> before;
    for (const pb::FunctionPlan& function : incumbent.functions())
      before[function.name()] = &function;
    const bool same_flags = std::ranges::equal(plan.flags(), incumbent.module().flags());
    candidate_.set_function_scope(true);
    candidate_.set_score(split.rest);
    *candidate_.mutable_module() = plan;
    for (const pb::CallChoice& choice : split.calls) choose(*candidate_.mutable_module(), choice);
    for (const pb::FunctionPlan& start : split.functions) {
      pb::FunctionPlan& function = *candidate_.add_functions() = start;
      const auto found = before.find(function.name());
      const pb::FunctionPlan* old = found != before.end() ? found->second : nullptr;
      const bool same_code = old != nullptr && old->start_hash() == function.start_hash();
      if (!same_code) changed_.push_back(&function);
      *function.mutable_genome() = old != nullptr ? old->genome() : plan.fallback();
      if (same_code && same_flags) {
        function.set_score(old->score());
        candidate_.set_score(candidate_.score() + function.score());
        continue;
      }
      const bool reshaped = old != nullptr && old->instructions() != 0 &&
                            old->instructions() != function.instructions();
      function.set_pending(reshaped ? pb::FunctionPlan::RESHAPED : pb::FunctionPlan::UNMEASURED);
      work_ += trial_work(function);
    }
  }

  [[nodiscard]] bool is_worth_slicing() const { return work_ >= kWorthSlicing; }

  void leave_unfinished() {
    episode_.outcome.set_unfinished(true);
    hand_in(/*with_code=*/true);
  }

  void finish(const pb::ModuleEpisode& spec) {
    for (pb::FunctionPlan& function : *candidate_.mutable_functions()) {
      if (episode_.must_stop()) return;
      if (function.pending() == pb::FunctionPlan::PENDING_UNSPECIFIED) continue;
      measure(episode_, spec.plan(), function);
      candidate_.set_score(candidate_.score() + function.score());
    }
    hand_in(spec.phase() == pb::FunctionScopeState::SEEDS ||
            candidate_.score() < episode_.context.incumbent().score());
  }

 private:
  void hand_in(bool with_code) {
    for (size_t i = 0; with_code && i < changed_.size(); ++i) episode_.hand_on(*changed_[i]);
    *episode_.outcome.mutable_best() = std::move(candidate_);
  }

  Episode& episode_;
  pb::Candidate candidate_;
  std::vector<const pb::FunctionPlan*> changed_;
  double work_ = 0;
};

}  // namespace

void begin_survey(Episode& episode, const pb::ModuleEpisode& spec) {
  Draft(episode, spec.plan(), episode.lab().select(spec.plan())).leave_unfinished();
}

void survey_functions(Episode& episode, const pb::ModuleEpisode& spec) {
  const pb::Candidate& incumbent = episode.context.incumbent();
  const bool known = incumbent.function_scope() && spec.phase() != pb::FunctionScopeState::SEEDS &&
                     begins_alike(spec.plan(), incumbent);
  Draft draft(episode, spec.plan(),
              known ? split_of(incumbent) : episode.lab().select(spec.plan()));
  if (spec.may_spread() && draft.is_worth_slicing()) return draft.leave_unfinished();
  if (known) episode.lab().select(spec.plan());
  draft.finish(spec);
}

void measure_slice(Episode& episode, const pb::ModuleEpisode& spec) {
  for (const pb::Candidate& slice : spec.entrants()) {
    for (pb::FunctionPlan function : slice.functions()) {
      if (episode.must_stop()) return;
      episode.select(spec.plan(), function);
      measure(episode, spec.plan(), function);
      *episode.outcome.mutable_best()->add_functions() = std::move(function);
    }
  }
}

}  // namespace optswarm
