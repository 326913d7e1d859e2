#include <gmock/gmock.h>

#include "search/edits.h"
#include "search/inlining.h"
#include "search/rng.h"
#include "worker/episodes/stopwatch.h"

namespace optswarm {
namespace {

using testing::ElementsAre;

TEST(Edits, KnobsOfOneGroupExcludeEachOther) {
  Knobs knobs;
  for (const char* group : {"a", "b", "a"}) knobs.Add()->set_group(group);
  Indexes set;
  for (const uint32_t knob : {1, 0, 2}) toggle(set, knob, knobs);
  EXPECT_THAT(set, ElementsAre(1, 2));
  toggle(set, 1, knobs);
  EXPECT_THAT(set, ElementsAre(2));
}

TEST(Edits, AreCutToFit) {
  Indexes list = only(1);
  splice(list, 7, 7, only(2));
  splice(list, -3, 1, only(3));
  EXPECT_THAT(list, ElementsAre(3, 2));
}

TEST(Inlining, AChoiceReachesTheFunctionsThatItsCallerWasInlinedInto) {
  pb::Survey survey;
  for (const auto& [caller, callee] :
       {std::pair{"main", "middle"}, {"middle", "leaf"}, {"other", "main"}}) {
    pb::CallEdge& edge = *survey.add_calls();
    edge.set_caller(caller);
    edge.set_callee(callee);
    edge.set_sites(1);
  }
  pb::Candidate candidate;
  for (const char* name : {"main", "leaf", "other"}) {
    pb::FunctionPlan& function = *candidate.add_functions();
    function.set_name(name);
    function.set_calls(1);
  }
  pb::CallChoice choice;
  choice.set_callee("leaf");
  EXPECT_THAT(CallGraph(survey, candidate).footprint(choice),
              ElementsAre("leaf", "main", "middle"));
}

/// How many of 2,000 comparisons declare a gain, under noise with drift and outliers.
int gains_declared(double true_speedup) {
  Rng rng(1, 1);
  double drift = 1;
  const auto noisy = [&](double time) {
    return [&, time] {
      return time * (drift *= 1.0001) * (1 + 0.05 * rng.unit()) * (rng.chance(0.02) ? 1.3 : 1);
    };
  };
  int gains = 0;
  for (int i = 0; i < 2000; ++i)
    gains +=
        time_in_pairs(noisy(true_speedup), noisy(1), Stopwatch::kDecidingPairs).low() > 1 ? 1 : 0;
  return gains;
}

TEST(Stopwatch, DeclaresFewFalseGainsAndMostTrueOnes) {
  EXPECT_LE(gains_declared(1), 100);
  EXPECT_GE(gains_declared(1.05), 1800);
}

}  // namespace
}  // namespace optswarm
