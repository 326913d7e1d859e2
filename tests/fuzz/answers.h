#pragma once

// What sandboxes would answer for a program of three functions, without a compiler.

#include "proto/episode_range.h"
#include "tests/coordinator/simulation.h"

namespace optswarm {

inline void add_function_scope(pb::Prepared& prepared) {
  pb::Catalog& catalog = *prepared.mutable_catalog();
  catalog.add_actions()->set_name("other");
  catalog.set_space(2);
  for (uint32_t i = 0; i < 2; ++i) {
    for (pb::Sequence* sequence : {catalog.add_heads(), catalog.add_function_seeds(),
                                   catalog.add_moves(), catalog.add_tails()}) {
      sequence->add_actions(i);
    }
    catalog.add_attributes()->set_group(std::to_string(i));
    catalog.add_flags()->set_group(std::to_string(i));
    pb::CallEdge& edge = *prepared.mutable_survey()->add_calls();
    edge.set_caller(fmt::format("f{}", i));
    edge.set_callee(fmt::format("f{}", i + 1));
    edge.set_sites(2);
    edge.set_callee_instructions(100);
  }
  prepared.mutable_survey()->set_has_function_scope(true);
}

inline void answer_by_function(const pb::Track& track, pb::Outcome& outcome) {
  const int gain = Rng(0, outcome.episode()).below(9);
  pb::Candidate& best = *outcome.mutable_best();
  if (track.has_function()) {
    best.Clear();
    *best.add_functions() = track.function().start();
    best.set_score(std::max<int64_t>(best.functions(0).score(), 10) - gain);
    best.mutable_functions(0)->set_score(best.score());
    outcome.add_edits()->add_insert(0);
    outcome.mutable_edits(0)->add_insert(1);
    outcome.add_moves_tried(0);
    outcome.add_moves_won(0);
  } else if (track.module().kind() == pb::ModuleEpisode::SURVEY) {
    best.Clear();
    best.set_function_scope(true);
    *best.mutable_module() = track.module().plan();
    for (int i = 0; i < 3; ++i) {
      pb::FunctionPlan& function = *best.add_functions();
      function.set_name(fmt::format("f{}", i));
      function.set_score(900 - gain - static_cast<int64_t>(outcome.episode() % 256));
      function.set_instructions(30);
      function.set_calls(i);
      best.set_score(best.score() + function.score());
    }
  } else if (outcome.has_best()) {
    best.mutable_module()->clear_calls();
  }
}

/// It hands in at most a few episodes, whatever the lease asks.
inline pb::LeaseResult full_answer_to(pb::Lease lease) {
  if (lease.has_episodes()) {
    pb::Episodes& episodes = *lease.mutable_episodes();
    *episodes.mutable_tracks() = slice(episodes.tracks(), 0, 8);
    pb::Candidate& start = *episodes.mutable_context()->mutable_incumbent();
    start.set_score(std::clamp<int64_t>(start.score(), 10, kBaseline));
  }
  pb::LeaseResult result = answer_to(lease);
  if (lease.has_prepare()) add_function_scope(*result.mutable_prepared());
  auto outcome = result.mutable_outcomes()->begin();
  for (const pb::Track& track : lease.episodes().tracks()) {
    for (uint32_t i = 0; i < track.count(); ++i) answer_by_function(track, *outcome++);
  }
  return result;
}

inline pb::HostReply answer_to(const pb::HostRequest& request) {
  pb::HostReply reply;
  reply.set_program("program");
  for (int i = 0; i < request.request().step().observations_size(); ++i)
    reply.mutable_reply()->add_observations()->set_scalar(i);
  return reply;
}

}  // namespace optswarm
