// The episode that tries module passes after the functions', and flags that act across functions.

#include <algorithm>

#include "search/edits.h"
#include "worker/episodes/episodes.h"

namespace optswarm {

void try_endings(Episode& episode, const pb::ModuleEpisode& spec) {
  const pb::Catalog& catalog = episode.judge.catalog();
  Rng& rng = episode.rng;
  const std::vector<uint32_t> flags = knobs_where(catalog.flags(), /*whole_module=*/true);
  pb::Candidate best = episode.context.incumbent();
  if (spec.only_edits()) {
    best.set_score(kInvalidScore);
  } else {
    episode.judge.score(best);
  }
  // The endings are tried in turn, from spec.actions(0) on; then once more without a step.
  const size_t choices = flags.size() + catalog.tails_size();
  for (uint32_t trial = 0; trial < spec.trials() && !episode.must_stop(); ++trial) {
    pb::Candidate candidate = best;
    pb::ModulePlan& plan = *candidate.mutable_module();
    Indexes& tail = *plan.mutable_tail();
    // The steps that it began with stay last: they remove what the others leave dead.
    const int end = std::max(0, tail.size() - catalog.tails(0).actions_size());
    const size_t turn = spec.actions(0) + trial;
    const size_t choice = turn % choices;
    if (turn >= choices && builds_are_cheap(catalog) && rng.chance(0.8)) {
      const Indexes insert = random_stretch(catalog, 1, rng);
      splice(tail, rng.chance(0.4) ? end : rng.below(end + 1), 0, insert);
    } else if (choice < flags.size()) {
      toggle(*plan.mutable_whole_module_flags(), flags[choice], catalog.flags());
    } else if (choice + 1 < choices && (turn < choices || !builds_are_cheap(catalog))) {
      splice(tail, end, 0, catalog.tails(static_cast<int>(choice - flags.size()) + 1).actions());
    } else {
      const int position = rng.below(builds_are_cheap(catalog) ? end : tail.size());
      splice(tail, position, 1);
    }
    drop_unvetted(tail, catalog, episode.judge.environment().options());
    if (uses_any(tail, episode.context.set_aside())) continue;
    episode.judge.score(candidate);
    const bool shorter = end > 0 && tail.size() < best.module().tail_size();
    if (candidate.score() < best.score() + (shorter && builds_are_cheap(catalog) ? 1 : 0))
      best = std::move(candidate);
  }
  *episode.outcome.mutable_best() = std::move(best);
}

}  // namespace optswarm
