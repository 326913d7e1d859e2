#include "worker/episodes/head_start.h"

#include "search/strategies.h"
#include "worker/episodes/episodes.h"

namespace optswarm {

std::optional<pb::Outcome> make_head_start(Judge& judge, const pb::Prepare& task) {
  Environment& environment = judge.environment();
  if (environment.function_lab() == nullptr) return std::nullopt;
  pb::Survey survey;
  survey.set_has_function_scope(true);
  // A planner knows a link by its sections.
  if (environment.program().has_link()) (*survey.mutable_sections())[".text"] = 0;
  if (auto earlier = task.has_earlier() ? environment.candidate(task.earlier()) : std::nullopt)
    *survey.mutable_earlier() = std::move(*earlier);
  const Brief brief{.options = environment.options(),
                    .catalog = judge.catalog(),
                    .survey = survey,
                    .set_aside = {}};
  pb::StrategyState state;
  const pb::Round round = planner_for(brief.options).plan(brief, state);
  if (std::cmp_greater(task.head_start(), round.tracks_size())) return std::nullopt;
  const pb::ModuleEpisode& spec = round.tracks(static_cast<int>(task.head_start()) - 1).module();
  if (spec.kind() != pb::ModuleEpisode::SURVEY) return std::nullopt;
  Episode episode{.judge = judge, .context = round.context(), .rng = {0, 0}};
  begin_survey(episode, spec);
  episode.outcome.set_episode(task.head_start() - 1);
  return std::move(episode.outcome);
}

}  // namespace optswarm
