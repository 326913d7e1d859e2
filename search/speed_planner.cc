#include "search/speed_planner.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "search/speed_model.h"

namespace optswarm {
namespace {

using Kind = pb::ModuleEpisode;

constexpr int kMostRemembered = 256;
constexpr int kMostEntrants = 16;
constexpr int kMostChanges = 6;
/// By how much a program is likely to differ from what the model expects of it.
constexpr double kSurprise = 0.03;
/// Any change moves code about, which alone changes the time by about this share.
constexpr double kLayoutNoise = 0.007;
/// What a plan that does not build, or runs wrong, teaches.
constexpr double kFailureGain = -0.05;
constexpr double kFailureError = 0.02;
/// Gains do not add up as well when they are large.
constexpr double kMisfit = 0.15;

const Indexes& choices_of(const pb::Candidate& candidate) {
  return candidate.module().speed_choices();
}

template <class List>
void keep_latest(List& list) {
  if (list.size() > kMostRemembered) list.DeleteSubrange(0, list.size() - kMostRemembered);
}

/// A race takes about as long as the builds of its entrants would on two cores.
uint32_t runs_for(const pb::Survey& survey, int entrants) {
  const double each_ms = static_cast<double>(survey.run_us() + 1) / 1000;
  const double laps = std::max(500.0, 0.4 * static_cast<double>(survey.build_ms())) / each_ms;
  return static_cast<uint32_t>(std::clamp(laps, 7.0, 30.0) * entrants);
}

/// New plans near `start`, for one round.
std::vector<Indexes> variants_of(const Indexes& start, const Brief& brief,
                                 const pb::StrategyState& state) {
  constexpr int kTries = 200;
  const SpeedChoices& choices = brief.catalog.speed_choices();
  std::set<std::vector<uint32_t>> known{{}};
  for (const pb::Candidate& seen : state.speed().seen())
    known.emplace(choices_of(seen).begin(), choices_of(seen).end());
  Rng rng(~brief.options.seed(), state.rounds());
  std::vector<Indexes> variants;
  // The first round is short, so that a small budget has a result.
  const size_t wanted =
      state.rounds() == 1 ? 2 : std::min<size_t>(4 + state.rounds() / 8 * 2, kMostEntrants);
  for (int tries = 0; tries < kTries && variants.size() < wanted; ++tries) {
    // First `start` itself, then the best bet. A build is dear, so each other tests several
    // choices.
    const int changes =
        tries == 0 ? 0 : (tries == 1 ? kMostChanges : 2 + rng.below(kMostChanges - 1)) + tries / 20;
    const Lessons& lessons = state.speed().lessons();
    Indexes plan = with_best_changes(
        start, choices,
        tries == 1 ? likely_gains(choices, lessons) : guess_gains(choices, lessons, rng), changes);
    if (known.emplace(plan.begin(), plan.end()).second) variants.push_back(std::move(plan));
  }
  return variants;
}

}  // namespace

pb::Round SpeedPlanner::plan(const Brief& brief, pb::StrategyState& state) const {
  const SpeedChoices& choices = brief.catalog.speed_choices();
  if (choices.empty()) return ClimbingPlanner::plan(brief, state);
  pb::Round round = begin_round(brief, state);
  if (auto& waiting = *state.mutable_speed()->mutable_waiting(); !waiting.empty()) {
    Kind& race = add_track(round, Kind::RACE, 1, runs_for(brief.survey, waiting.size() + 1));
    *race.add_entrants() = state.incumbent();
    race.mutable_entrants()->MergeFrom(waiting);
    waiting.Clear();
  }
  Indexes start = choices_of(state.incumbent());
  for (int choice = 0; choice < choices.size() && state.rounds() <= 2; ++choice) {
    if (choices[choice].preset()) start.Add(choice);
  }
  for (Indexes& variant : variants_of(start, brief, state)) {
    pb::ModulePlan& plan = *add_track(round, Kind::LINK).mutable_plan();
    *plan.mutable_head() = brief.catalog.baseline().actions();
    plan.mutable_speed_choices()->Swap(&variant);
  }
  return round;
}

void SpeedPlanner::take_race(const Brief& brief, pb::StrategyState& state, const Kind& race,
                             const pb::Outcome& outcome) {
  if (outcome.placings_size() != race.entrants_size() || outcome.placings(0).failed()) return;
  const std::vector<double> gains =
      likely_gains(brief.catalog.speed_choices(), state.speed().lessons());
  int winner = 0;
  double lead = 0;
  for (int i = 1; i < race.entrants_size(); ++i) {
    const pb::Placing& placing = outcome.placings(i);
    const bool failed = placing.failed();
    *state.mutable_speed()->add_lessons() =
        lesson_of(choices_of(race.entrants(0)), choices_of(race.entrants(i)),
                  failed ? kFailureGain : placing.gain(),
                  failed ? kFailureError
                         : placing.error() + kLayoutNoise + kMisfit * std::abs(placing.gain()));
    // The less sure the race is, the more the earlier ones count.
    const double doubt = placing.error() / (placing.error() + kSurprise);
    const double expected = worth_of(choices_of(race.entrants(i)), gains) -
                            worth_of(choices_of(race.entrants(0)), gains);
    const double gain = std::lerp(placing.gain(), expected, doubt) - placing.error() / 4;
    if (!failed && gain > lead) std::tie(winner, lead) = std::pair(i, gain);
  }
  if (winner == 0) return;
  pb::Candidate champion = race.entrants(winner);
  champion.set_built(true);
  const int64_t before = state.incumbent().score();
  champion.set_score(
      std::min<int64_t>(before - 1, std::llround(static_cast<double>(before) * std::exp(-lead))));
  promote(state, champion);
}

void SpeedPlanner::absorb(const Brief& brief, pb::StrategyState& state, const pb::Round& round,
                          const TrackBests& bests) const {
  if (brief.catalog.speed_choices().empty())
    return ClimbingPlanner::absorb(brief, state, round, bests);
  pb::SpeedState& speed = *state.mutable_speed();
  for (int track = 0; track < round.tracks_size(); ++track) {
    const auto found = bests.find(track);
    const Kind& episode = round.tracks(track).module();
    if (found == bests.end() || (found->second.cut() && episode.kind() == Kind::LINK)) continue;
    if (episode.kind() == Kind::RACE) {
      take_race(brief, state, episode, found->second);
      continue;
    }
    pb::Candidate linked = found->second.best();
    *linked.mutable_module() = episode.plan();
    // Without an executable of its own, it has the baseline's.
    const auto twin =
        std::ranges::find(speed.seen(), linked.executable(), &pb::Candidate::executable);
    if (!found->second.has_best()) {
      *speed.add_lessons() = lesson_of(choices_of(round.context().incumbent()), choices_of(linked),
                                       kFailureGain, kFailureError);
    } else if (linked.executable() == 0 || twin != speed.seen().end()) {
      *speed.add_lessons() = lesson_of(linked.executable() == 0 ? Indexes() : choices_of(*twin),
                                       choices_of(linked), 0, kLayoutNoise / 4);
    } else {
      *speed.add_waiting() = linked;
    }
    *speed.add_seen() = std::move(linked);
  }
  keep_latest(*speed.mutable_lessons());
  keep_latest(*speed.mutable_seen());
}

}  // namespace optswarm
