#include "worker/episodes/refining.h"

#include <algorithm>

#include "search/scores.h"
#include "worker/episodes/own_choices.h"
#include "worker/episodes/slowdown.h"

namespace optswarm {
namespace {

/// Up to so many instructions of IR, a build takes about half a second. A larger program has too
/// much to share for our passes to lose, and its search tries other endings as it goes.
constexpr uint32_t kLargestRetried = 8'000;
/// The share of --max-slowdown to aim for. The decision times the winner anew, on another workload.
constexpr double kAim = 0.6;

bool is_cheap_to_build(const pb::Candidate& candidate) {
  uint64_t instructions = 0;
  for (const pb::FunctionPlan& function : candidate.functions())
    instructions += function.instructions();
  return instructions <= kLargestRetried;
}

double slowdown_of(Judge& judge, const pb::Build& build) {
  const Stopwatch::Executable program{judge.environment().executable(build)};
  return 1 / judge.stopwatch().compare(program, kSpeedTrialPairs).speedup() - 1;
}

/// Of this very build, whose inlining is not the baseline's.
std::map<std::string, FunctionCost> costs_in(Judge& judge, const pb::Build& build) {
  std::map<std::string, FunctionCost> costs;
  for (const auto& [name, bytes] : build.function_scores()) {
    if (!name.starts_with("OUTLINED_")) costs[name].bytes = bytes;
  }
  pb::Prepared profiled;
  profiled.mutable_baseline()->mutable_build()->set_bitcode(build.bitcode());
  try {
    judge.environment().profile(
        [&](const std::string& program, const std::vector<std::string>& settings) {
          judge.stopwatch().exercise({program}, settings);
        },
        profiled);
  } catch (const Error&) {
    return costs;  // As in firmware, which cannot write counts. Any function may be hot.
  }
  for (const auto& [name, heat] : profiled.survey().heat()) costs[name].heat = heat;
  return costs;
}

}  // namespace

std::optional<pb::Recipe> sped_up(Judge& judge, const pb::Recipe& recipe, const pb::Build& build,
                                  double slowdown) {
  if (recipe.scope() != "function") return std::nullopt;
  Environment& environment = judge.environment();
  const auto measure = [&](const pb::Recipe& trial) -> std::optional<double> {
    try {
      return slowdown_of(judge, environment.build(trial, /*with_object=*/true));
    } catch (const Error&) {
      return std::nullopt;
    }
  };
  const int trials = !judge.has_deadline() ? kMostSpeedTrials
                     : judge.is_late()     ? 0
                                           : kUsualSpeedTrials - 2;
  return with_hot_functions_spared(recipe, costs_in(judge, build), slowdown,
                                   kAim * environment.options().max_slowdown(), measure, trials);
}

pb::Recipe refined(Judge& judge, const pb::Candidate& candidate) {
  Environment& environment = judge.environment();
  pb::Recipe recipe = environment.recipe(candidate);
  if (judge.times_runs() || !candidate.function_scope()) return recipe;
  if (environment.program().has_link() && is_cheap_to_build(candidate) &&
      std::ranges::count(environment.options().without(), "trimming") == 0) {
    recipe = without_losing_choices(std::move(recipe), [&](const pb::Recipe& trial) {
      try {
        return environment.build(trial, /*with_object=*/true).score();
      } catch (const Error&) {
        return kInvalidScore;
      }
    });
  }
  if (!environment.options().has_max_slowdown()) return recipe;
  const pb::Build build = environment.build(recipe, /*with_object=*/true);
  if (!build.linked().overflow().empty()) return recipe;
  const double slowdown = slowdown_of(judge, build);
  if (slowdown <= kAim * environment.options().max_slowdown()) return recipe;
  return sped_up(judge, recipe, build, slowdown).value_or(recipe);
}

}  // namespace optswarm
