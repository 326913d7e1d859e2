#include <gmock/gmock.h>

#include <cmath>

#include "search/race.h"
#include "search/rng.h"
#include "search/speed_planner.h"

namespace optswarm {
namespace {

/// A few percent of noise, and now and then a run that other load made much slower.
double noisy(double time, Rng& rng) {
  return time * (1 + 0.04 * rng.unit()) * (rng.chance(0.05) ? 1.5 : 1);
}

std::vector<pb::Placing> race_of(const std::vector<double>& times, uint32_t runs, Rng& rng) {
  return race(
      times.size(), runs,
      [&](size_t entrant) {
        return times[entrant] > 0 ? std::optional(noisy(times[entrant], rng)) : std::nullopt;
      },
      [] { return false; });
}

TEST(Race, StopsTimingThoseThatLoseOrFail) {
  Rng rng(1, 1);
  const std::vector<pb::Placing> placings = race_of({1, 1.3, 0.9, 0, 0.902}, 100, rng);
  EXPECT_EQ(placings[1].laps(), 4);
  EXPECT_TRUE(placings[3].failed());
  EXPECT_GT(placings[2].laps(), 4);
  EXPECT_NEAR(placings[2].gain(), -std::log(0.9), 0.02);
}

TEST(SpeedPlanner, FindsTheFewChoicesThatPayAndNeverTimesOneProgramTwice) {
  // Two choices save a tenth each, and those from 20 on change no code.
  const auto time_of = [](const pb::Candidate& candidate) {
    double time = 1;
    for (const uint32_t choice : candidate.module().speed_choices())
      time *= choice == 3 || choice == 11 ? 0.9 : (choice < 20 ? 1.02 : 1);
    return time;
  };
  pb::Catalog catalog;
  for (int i = 0; i < 30; ++i) {
    catalog.add_speed_choices()->set_group(std::to_string(i));
    catalog.mutable_speed_choices(i)->set_spread(0.04);
  }
  pb::Survey survey;
  survey.set_baseline(1'000'000);
  const pb::SearchOptions options;
  const Brief brief{.options = options, .catalog = catalog, .survey = survey, .set_aside = {}};
  const SpeedPlanner planner;
  pb::StrategyState state;
  Rng rng(2, 2);
  std::set<uint64_t> raced;
  for (int turn = 0; turn < 24; ++turn) {
    const pb::Round round = planner.plan(brief, state);
    TrackBests bests;
    for (int i = 0; i < round.tracks_size(); ++i) {
      const pb::ModuleEpisode& episode = round.tracks(i).module();
      if (episode.kind() == pb::ModuleEpisode::LINK) {
        uint64_t code = 0;
        for (const uint32_t choice : episode.plan().speed_choices())
          code |= choice < 20 ? 1U << choice : 0;
        bests[i].mutable_best()->set_executable(code);
        continue;
      }
      std::vector<double> times;
      for (const pb::Candidate& entrant : episode.entrants()) {
        EXPECT_TRUE(times.empty() || raced.insert(entrant.executable()).second);
        times.push_back(time_of(entrant));
      }
      for (const pb::Placing& placing : race_of(times, episode.trials(), rng))
        *bests[i].add_placings() = placing;
    }
    planner.absorb(brief, state, round, bests);
  }
  EXPECT_THAT(state.incumbent().module().speed_choices(), testing::IsSupersetOf({3, 11}));
  EXPECT_LT(time_of(state.incumbent()), 0.83);
}

}  // namespace
}  // namespace optswarm
