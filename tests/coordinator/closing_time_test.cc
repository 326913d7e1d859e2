#include "coordinator/closing_time.h"

#include <gtest/gtest.h>

#include "tests/coordinator/simulation.h"

namespace optswarm {
namespace {

/// A link for Cortex-M, with the seconds that its baseline, a first survey and its last steps were
/// seen to take.
struct Link {
  int64_t bytes;
  double build;
  double survey;
  double closing;
  /// By how much other load slows its first survey, and nothing after it.
  double early_load = 1;
};

class ClosingTime : public testing::TestWithParam<Link> {};

TEST_P(ClosingTime, LetsALinkEndWithinItsTime) {
  constexpr Millis kBudget = 120s;
  constexpr Millis kEpisode = 500ms;
  const Link link = GetParam();
  const auto seconds = [](double count) { return Millis(std::llround(1000 * count)); };
  Simulation sim;
  pb::JobSpec job = sim.spec("job", 0, 1, "auto", "function");
  job.mutable_budget()->set_time_ms(kBudget.count());
  sim.submit(job);
  sim.join(1);
  pb::ToCoordinator beat;
  Millis now{};
  const auto pass = [&](Millis time) {
    for (const Millis end = now + time; now < end; now += 100ms) {
      sim.scheduler->on_message(1, beat);
      sim.scheduler->tick(100ms);
    }
  };
  while (const std::optional<pb::Lease> lease = sim.lease_to(1)) {
    beat.mutable_heartbeat()->add_leases(lease->id());
    pb::LeaseResult result = answer_to(*lease);
    if (lease->has_prepare()) {
      pb::Survey& survey = *result.mutable_prepared()->mutable_survey();
      survey.set_target("thumbv7em-none-eabi");
      survey.set_baseline(survey.baseline() * 2);
      survey.set_outside(survey.baseline() - link.bytes);
      survey.set_build_ms(seconds(link.build).count());
      (*survey.mutable_sections())[".text"] = link.bytes;
    }
    for (pb::Outcome& outcome : *result.mutable_outcomes()) {
      const bool is_first =
          lease->episodes().tracks(0).module().phase() == pb::FunctionScopeState::SEEDS;
      const Millis cpu = is_first ? seconds(link.survey) : kEpisode;
      outcome.set_busy_us(1000 * cpu.count() / result.outcomes_size());
      result.set_busy_us(1000 * (is_first ? seconds(link.early_load * link.survey) : cpu).count());
    }
    const bool is_searching = sim.status().programs(0).status() == "searching";
    pass(lease->has_decide() ? seconds(link.closing) : (is_searching ? kEpisode : 0ms));
    if (lease->has_shortlist()) pass(Millis(lease->shortlist().time_ms()));
    sim.hand_in(1, result);
  }
  EXPECT_EQ(sim.status().state(), "done");
  EXPECT_LE(std::chrono::abs(now - kBudget), tolerance_of(kBudget)) << now.count();
}

INSTANTIATE_TEST_SUITE_P(SmallAndLarge, ClosingTime,
                         testing::Values(Link{30'000, 1, 1.45, 8.2}, Link{105'000, 3.3, 5.8, 28}));
INSTANTIATE_TEST_SUITE_P(WhateverTheLoadAtFirst, ClosingTime,
                         testing::Values(Link{105'000, 1, 5.8, 28},
                                         Link{105'000, 8, 5.8, 28, 2.5}));

}  // namespace
}  // namespace optswarm
