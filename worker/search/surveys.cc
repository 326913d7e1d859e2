// The episodes that measure each function under a plan of module passes and flags.

#include <algorithm>
#include <map>

#include "search/inlining.h"
#include "search/shares.h"
#include "worker/search/episodes.h"

namespace optswarm {
namespace {

/// From this work on, other workers help.
constexpr double kWorthSpreading = 8'000;

int64_t evaluate(FunctionLab& lab, const std::string& function, const pb::Genome& genome) {
  lab.run(function, genome);
  return lab.measure(function, genome);
}

/// Gives a function that breaks a guard no attributes, or no passes, or else one other attribute.
void retreat(FunctionLab& lab, pb::FunctionPlan& function, const pb::Catalog& catalog) {
  std::vector<pb::Genome> genomes(2);
  *genomes[0].mutable_actions() = function.genome().actions();
  for (int attribute = catalog.attributes_size() - 1; attribute >= 0; --attribute) {
    // The others seldom change a frame.
    if (catalog.attributes(attribute).text() == "-minsize" ||
        catalog.attributes(attribute).text().ends_with("licm"))
      genomes.emplace_back().add_attributes(attribute);
  }
  for (const pb::Genome& genome : genomes) {
    const int64_t score = evaluate(lab, function.name(), genome);
    if (score >= kPenalty) continue;
    function.set_score(score);
    *function.mutable_genome() = genome;
    return;
  }
}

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

}  // namespace

void survey_functions(Episode& episode, const pb::ModuleEpisode& spec) {
  const pb::Candidate& incumbent = episode.context.incumbent();
  std::map<std::string_view, const pb::FunctionPlan*> before;
  for (const pb::FunctionPlan& function : incumbent.functions())
    before[function.name()] = &function;
  const bool same_flags = std::ranges::equal(spec.plan().flags(), incumbent.module().flags());

  const FunctionLab::Split& split = episode.lab().select(spec.plan());
  pb::Candidate candidate;
  candidate.set_function_scope(true);
  *candidate.mutable_module() = spec.plan();
  for (const pb::CallChoice& choice : split.calls) choose(*candidate.mutable_module(), choice);
  std::vector<const pb::FunctionPlan*> changed;
  double work = 0;
  for (const pb::FunctionPlan& start : split.functions) {
    pb::FunctionPlan& function = *candidate.add_functions() = start;
    const auto found = before.find(function.name());
    const pb::FunctionPlan* old = found != before.end() ? found->second : nullptr;
    const bool same_code = old != nullptr && old->start_hash() == function.start_hash();
    if (!same_code) changed.push_back(&start);
    *function.mutable_genome() = old != nullptr ? old->genome() : spec.plan().fallback();
    if (same_code && same_flags) {
      function.set_score(old->score());
      continue;
    }
    const bool reshaped = old != nullptr && old->instructions() != 0 &&
                          old->instructions() != function.instructions();
    function.set_pending(reshaped ? pb::FunctionPlan::RESHAPED : pb::FunctionPlan::UNMEASURED);
    work += trial_work(function);
  }
  const bool spread = spec.may_spread() && work >= kWorthSpreading;
  int64_t total = split.rest;
  for (pb::FunctionPlan& function : *candidate.mutable_functions()) {
    if (episode.must_stop()) return;
    if (!spread && function.pending() != pb::FunctionPlan::PENDING_UNSPECIFIED)
      measure(episode, spec.plan(), function);
    total += function.score();
  }
  candidate.set_score(total);
  if (spread || spec.phase() == pb::FunctionScopeState::SEEDS || total < incumbent.score()) {
    for (const pb::FunctionPlan* function : changed) episode.hand_on(*function);
  }
  episode.outcome.set_unfinished(spread);
  *episode.outcome.mutable_best() = std::move(candidate);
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
