#pragma once

// The half of the strategies that runs in a sandbox. An episode's outcome depends only on the
// program, the options, its number, its track and its round's context.

#include "search/rng.h"
#include "worker/episodes/judge.h"

namespace optswarm {

/// See Episodes.parts.
using Parts = google::protobuf::Map<uint64_t, std::string>;

/// Ends early, with `cut` set, if the monitor asks to stop.
pb::Outcome run_episode(Judge& judge, const pb::RoundContext& context, const pb::Track& track,
                        uint64_t number, const Parts& parts = {});

/// One episode under way.
struct Episode {
  Judge& judge;
  const pb::RoundContext& context;
  Rng rng;
  pb::Outcome outcome{};
  const Parts& parts = pb::Episodes::default_instance().parts();

  /// Whether to end now: on request, or after --max-steps.
  bool must_stop(uint64_t steps_taken = 0);

  [[nodiscard]] FunctionLab& lab() const;
  /// Gets the lab ready for one function: from its part, or else by the plan's module passes.
  void select(const pb::ModulePlan& plan, const pb::FunctionPlan& function);
  /// Spares later episodes on this function the module passes.
  void hand_on(const pb::FunctionPlan& function);
};

void walk_at_random(Episode& episode);
void try_each_action(Episode& episode, const pb::ModuleEpisode& spec);
void mutate_pipeline(Episode& episode, const pb::ModuleEpisode& spec);
void extend_pipeline(Episode& episode, const pb::ModuleEpisode& spec);
void restart_pipeline(Episode& episode, const pb::ModuleEpisode& spec);

void survey_functions(Episode& episode, const pb::ModuleEpisode& spec);
/// Leaves all the measuring to slices.
void begin_survey(Episode& episode, const pb::ModuleEpisode& spec);
void measure_slice(Episode& episode, const pb::ModuleEpisode& spec);
void shorten_slice(Episode& episode, const pb::ModuleEpisode& spec);
void try_endings(Episode& episode, const pb::ModuleEpisode& spec);
void climb_function(Episode& episode, const pb::FunctionEpisode& spec);

void link_entrant(Episode& episode, const pb::ModuleEpisode& spec);
void race_entrants(Episode& episode, const pb::ModuleEpisode& spec);

}  // namespace optswarm
