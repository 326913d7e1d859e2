// The episodes that a search by the clock gives to slots which its round leaves idle.

#include <algorithm>

#include "coordinator/search.h"
#include "coordinator/soundness.h"

namespace optswarm {
namespace {

/// Their numbers lie above those of any round, so that they draw other random numbers.
constexpr uint64_t kFirstSpare = uint64_t{1} << 56;
/// One in so many mines rules, if there is work of both kinds.
constexpr uint64_t kSparesPerMine = 5;

}  // namespace

bool Search::has_spare_work() const {
  return is_searching() && !stage_.stopping && !waits() && budget().episodes() == 0 &&
         (SpareChains::suit(record_.state()) || spare_mines_.has_work(record_.state())) &&
         std::ranges::count(home_.job.spec().options().without(), "widening") == 0;
}

Range Search::take_spare(pb::Lease& lease) {
  head(lease);
  lease.mutable_work()->set_stage(kSpareStage);
  next_spare_ = std::max(next_spare_, kFirstSpare + record_.episodes());
  pb::Episodes& episodes = *lease.mutable_episodes();
  episodes.set_first(next_spare_++);
  pb::StrategyState& state = *record_.mutable_state();
  if (spare_mines_.has_work(state) &&
      (episodes.first() % kSparesPerMine == 0 || !SpareChains::suit(state))) {
    *episodes.add_tracks() = spare_mines_.start(episodes.first(), state);
  } else {
    *episodes.add_tracks() = spares_.start(episodes.first(), brief().catalog, state);
    *episodes.mutable_context() = OpenRound::context_for_functions(record_.round());
    parts_.supply(episodes);
  }
  record_.set_inexact(true);
  return {.begin = episodes.first(), .end = episodes.first() + 1};
}

void Search::on_spare_result(const pb::LeaseResult& result) {
  if (!is_searching()) return;
  check_sound(result, brief().catalog);
  build_times_.note_load(result, slots_);
  for (pb::Outcome outcome : result.outcomes()) {
    if (spares_.finish(outcome, *record_.mutable_state()) ||
        spare_mines_.finish(outcome, *record_.mutable_state()))
      tally(outcome);
  }
}

void Search::absorb_round(pb::StrategyState& state, TrackBests bests) {
  pb::Round round = record_.round();
  if (SpareChains::suit(state)) spares_.join(brief(), state, round, bests);
  if (!bests.empty()) home_.planner.absorb(brief(), state, round, bests);
}

}  // namespace optswarm
