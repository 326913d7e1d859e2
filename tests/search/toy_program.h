// A program of function scope whose episodes are arithmetic.
#pragma once

#include "proto/cluster.pb.h"
#include "search/rng.h"

namespace optswarm {

inline constexpr int kToyFunctions = 6;

/// Each function calls the next. Inlining "f1" saves 500 in "f0"; inlining any other costs 900.
inline pb::Prepared toy_program() {
  pb::Prepared prepared;
  pb::Catalog& catalog = *prepared.mutable_catalog();
  catalog.add_actions()->set_name("pass");
  catalog.mutable_actions(0)->set_function_pipeline("pass");
  catalog.set_space(1);
  for (auto* list :
       {catalog.mutable_heads(), catalog.mutable_function_seeds(), catalog.mutable_tails()})
    list->Add()->add_actions(0);
  catalog.add_attributes()->set_text("attribute");
  pb::Survey& survey = *prepared.mutable_survey();
  survey.set_baseline(1'000'000);
  survey.set_has_function_scope(true);
  for (int i = 1; i < kToyFunctions; ++i) {
    pb::CallEdge& edge = *survey.add_calls();
    edge.set_caller("f" + std::to_string(i - 1));
    edge.set_callee("f" + std::to_string(i));
    edge.set_sites(1);
    edge.set_discardable(true);
  }
  return prepared;
}

/// Each action in a genome saves one byte.
inline int64_t toy_score(const pb::FunctionPlan& function) {
  const auto change = static_cast<int64_t>((function.start_hash() + 5'000) % 10'000) - 5'000;
  return 100'000 + change - function.genome().actions_size();
}

inline void leave_unfinished(pb::Outcome& outcome) {
  outcome.set_unfinished(true);
  outcome.mutable_best()->clear_score();
  for (pb::FunctionPlan& function : *outcome.mutable_best()->mutable_functions()) {
    function.clear_score();
    function.set_pending(pb::FunctionPlan::UNMEASURED);
  }
}

inline pb::Candidate toy_survey(const pb::Candidate& incumbent, const pb::ModulePlan& plan) {
  pb::Candidate candidate;
  candidate.set_function_scope(true);
  *candidate.mutable_module() = plan;
  for (int i = 0; i < kToyFunctions; ++i) {
    pb::FunctionPlan& function = *candidate.add_functions();
    if (i < incumbent.functions_size()) function = incumbent.functions(i);
    int change = 0;
    for (const pb::CallChoice& call : plan.calls()) {
      if (call.inlined() && call.callee() == "f" + std::to_string(i + 1))
        change = i == 0 ? -500 : 900;
    }
    function.set_name("f" + std::to_string(i));
    function.set_start_hash(10'000 * (i + 1) + change);
    function.set_instructions(i == 2 ? 40'000 : 500);
    function.set_calls(1);
    function.mutable_genome();
    function.set_score(toy_score(function));
    candidate.set_score(candidate.score() + function.score());
  }
  return candidate;
}

inline pb::Outcome toy_outcome(const pb::RoundContext& context, const pb::Track& track,
                               uint64_t episode) {
  pb::Outcome outcome;
  outcome.set_episode(episode);
  if (track.has_function()) {
    pb::FunctionPlan function = track.function().start();
    for (const pb::Genome& genome : track.function().genomes()) {
      const int more = genome.actions_size() - function.genome().actions_size();
      if (track.function().trials() != 0 || more <= 0) continue;
      function.set_score(function.score() - more);
      *function.mutable_genome() = genome;
    }
    const int gain = track.function().trials() == 0 ? 0 : Rng(function.score(), episode).below(3);
    if (function.score() - gain == track.function().start().score()) return outcome;
    for (int i = 0; i < gain; ++i) function.mutable_genome()->add_actions(0);
    function.set_score(function.score() - gain);
    outcome.mutable_best()->set_score(function.score());
    *outcome.mutable_best()->add_functions() = function;
  } else if (track.module().kind() == pb::ModuleEpisode::SURVEY) {
    *outcome.mutable_best() = toy_survey(context.incumbent(), track.module().plan());
    if (track.module().may_spread()) leave_unfinished(outcome);
  } else if (track.module().kind() == pb::ModuleEpisode::SLICE) {
    *outcome.mutable_best() = track.module().entrants(0);
    for (pb::FunctionPlan& function : *outcome.mutable_best()->mutable_functions())
      function.set_score(toy_score(function));
  } else if (track.module().kind() == pb::ModuleEpisode::SHORTEN) {
    // The attribute tells which functions were shortened.
    *outcome.mutable_best() = track.module().entrants(0);
    for (pb::FunctionPlan& function : *outcome.mutable_best()->mutable_functions())
      function.mutable_genome()->add_attributes(0);
  } else {
    *outcome.mutable_best() = context.incumbent();
    outcome.mutable_best()->set_built(true);
  }
  return outcome;
}

}  // namespace optswarm
