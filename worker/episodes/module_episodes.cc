// Episodes that search for one pipeline for the whole module.

#include <algorithm>

#include "search/edits.h"
#include "worker/episodes/episodes.h"

namespace optswarm {
namespace {

std::vector<uint32_t> usable(const Episode& episode) {
  return usable_actions(episode.judge.catalog(), episode.context.set_aside());
}

pb::Candidate with_pipeline(pb::Candidate candidate, const Indexes& actions) {
  *candidate.mutable_module()->mutable_head() = actions;
  return candidate;
}

/// The episode's best so far, or the round's.
const pb::Candidate& leader(const Episode& episode) {
  return episode.outcome.has_best() ? episode.outcome.best() : episode.context.incumbent();
}

/// Builds a candidate, and keeps it if it is better, or as good and shorter.
void offer(Episode& episode, pb::Candidate candidate) {
  episode.judge.score(candidate);
  const auto rank = [](const pb::Candidate& c) {
    return std::pair(c.score(), c.module().head_size());
  };
  if (rank(candidate) < rank(leader(episode)))
    *episode.outcome.mutable_best() = std::move(candidate);
}

Session session_after(Episode& episode, const Indexes& actions) {
  Session session = episode.judge.start();
  const Monitor::Uncounted uncounted(episode.judge.monitor());
  for (const uint32_t action : actions) session.apply(action);
  return session;
}

void count_gain(Episode& episode, uint32_t action, int64_t gain) {
  episode.judge.monitor().count_gain(
      episode.judge.catalog().actions(static_cast<int>(action)).name(), gain);
}

}  // namespace

void walk_at_random(Episode& episode) {
  const std::vector<uint32_t> actions = usable(episode);
  if (actions.empty()) return;
  const uint32_t given = episode.judge.environment().options().patience();
  const uint32_t patience =
      given != 0 ? given : std::max(1U, episode.judge.catalog().space() * 5 / 4);
  Session session = episode.judge.start();
  int64_t best = session.score();
  size_t best_length = 0;
  for (uint64_t steps = 0, idle = 0; idle < patience && !episode.must_stop(steps); ++steps) {
    const uint32_t action = episode.rng.pick(actions);
    ++idle;
    if (!session.apply(action)) continue;
    if (const int64_t score = session.score(); score < best) {
      count_gain(episode, action, best - score);
      best = score;
      best_length = session.effective().size();
      idle = 0;
    }
  }
  const auto begin = session.effective().begin();
  pb::Candidate candidate =
      with_pipeline({}, Indexes(begin, begin + static_cast<ptrdiff_t>(best_length)));
  if (episode.judge.times_runs()) {
    offer(episode, std::move(candidate));
  } else if (best < episode.context.incumbent().score()) {
    // A build would cost half an episode again, so the session's score stands until the shortlist.
    candidate.set_built(true);
    candidate.set_score(best);
    *episode.outcome.mutable_best() = std::move(candidate);
  }
}

void try_each_action(Episode& episode, const pb::ModuleEpisode& spec) {
  const pb::Candidate& incumbent = episode.context.incumbent();
  const auto followed_by = [&](uint32_t action) {
    pb::Candidate candidate = incumbent;
    candidate.mutable_module()->add_head(action);
    return candidate;
  };
  Session start = session_after(episode, incumbent.module().head());
  int64_t best = start.score();
  std::optional<uint32_t> winner;
  for (const uint32_t action : spec.actions()) {
    if (episode.must_stop()) break;
    Session session = start.fork();
    if (!session.apply(action)) continue;
    if (episode.judge.times_runs()) {
      offer(episode, followed_by(action));
    } else if (const int64_t score = session.score(); score < best) {
      count_gain(episode, action, best - score);
      best = score;
      winner = action;
    }
  }
  if (winner) offer(episode, followed_by(*winner));
}

void mutate_pipeline(Episode& episode, const pb::ModuleEpisode& spec) {
  const pb::Catalog& catalog = episode.judge.catalog();
  const std::vector<uint32_t> actions = usable(episode);
  Rng& rng = episode.rng;
  if (spec.has_plan()) {
    pb::Candidate given;
    *given.mutable_module() = spec.plan();
    offer(episode, given);
  }
  for (uint32_t trial = 0; trial < spec.trials() && !actions.empty() && !episode.must_stop(trial);
       ++trial) {
    pb::Candidate candidate = leader(episode);
    Indexes& head = *candidate.mutable_module()->mutable_head();
    const double roll = rng.unit();
    if (roll < 0.3 && !catalog.flags().empty()) {
      // Early flags are the likelier ones.
      const int flag = std::min(rng.below(catalog.flags_size()), rng.below(catalog.flags_size()));
      toggle(*candidate.mutable_module()->mutable_flags(), flag, catalog.flags());
    } else if (roll < 0.5) {
      const int position = rng.below(head.size());
      splice(head, position, 1 + rng.below(3));
    } else {
      Indexes insert = catalog.moves().empty() || rng.chance(0.3)
                           ? only(rng.pick(actions))
                           : catalog.moves(rng.weighted(catalog.moves())).actions();
      if (uses_any(insert, episode.context.set_aside())) continue;
      if (rng.chance(0.5)) insert.Add(rng.pick(actions));
      const int position = rng.below(head.size() + 1);
      splice(head, position, rng.chance(0.2) ? 1 : 0, insert);
    }
    offer(episode, std::move(candidate));
  }
}

void extend_pipeline(Episode& episode, const pb::ModuleEpisode& spec) {
  const pb::Catalog& catalog = episode.judge.catalog();
  const std::vector<uint32_t> actions = usable(episode);
  if (actions.empty()) return;
  Session session = session_after(episode, episode.context.incumbent().module().head());
  const auto replayed = static_cast<ptrdiff_t>(session.effective().size());
  int64_t best = session.score();
  for (uint32_t trial = 0; trial < spec.trials() && !episode.must_stop(trial); ++trial) {
    Session next = session.fork();
    bool changed = false;
    for (int count = 1 + episode.rng.below(3); count > 0; --count)
      changed |= next.apply(episode.rng.pick(actions));
    if (!changed) continue;
    if (!catalog.cleanups().empty() && episode.rng.chance(0.5)) {
      for (const uint32_t action : episode.rng.pick(catalog.cleanups()).actions()) {
        if (!uses_any(only(action), episode.context.set_aside())) next.apply(action);
      }
    }
    if (const int64_t score = next.score(); score < best) {
      count_gain(episode, next.effective().back(), best - score);
      best = score;
      session = std::move(next);
    }
  }
  if (session.effective().begin() + replayed == session.effective().end()) return;
  pb::Candidate candidate = episode.context.incumbent();
  candidate.mutable_module()->mutable_head()->Add(session.effective().begin() + replayed,
                                                  session.effective().end());
  offer(episode, std::move(candidate));
}

void restart_pipeline(Episode& episode, const pb::ModuleEpisode& spec) {
  const pb::Catalog& catalog = episode.judge.catalog();
  const std::vector<uint32_t> actions = usable(episode);
  for (uint32_t trial = 0; trial < spec.trials() && !actions.empty() && !episode.must_stop(trial);
       ++trial) {
    Indexes pipeline;
    for (int count = 2 + episode.rng.below(14); count > 0; --count)
      pipeline.Add(episode.rng.pick(actions));
    pipeline.MergeFrom(episode.rng.chance(0.5) ? catalog.baseline().actions()
                                               : leader(episode).module().head());
    offer(episode, with_pipeline(leader(episode), pipeline));
  }
}

}  // namespace optswarm
