#include "coordinator/spread.h"

#include <algorithm>

#include "search/shares.h"
#include "system/error.h"

namespace optswarm {
namespace {

/// About a tenth of a second.
constexpr double kSliceWork = 1'500;

}  // namespace

void Spread::open(uint64_t place, pb::Outcome outcome) {
  const uint64_t first = kFirst + place * kMostSlices;
  const double most = std::max(kSliceWork, whole_work(outcome.best()) / (kMostSlices - 1));
  uint64_t slice = first;
  double work = 0;
  due_[slice];
  for (int i = 0; i < outcome.best().functions_size(); ++i) {
    const pb::FunctionPlan& function = outcome.best().functions(i);
    if (function.pending() == pb::FunctionPlan::PENDING_UNSPECIFIED) continue;
    if (work >= most) std::tie(slice, work) = std::pair(slice + 1, 0.0);
    due_[slice].push_back(i);
    work += trial_work(function);
  }
  for (uint64_t one = first; one <= slice; ++one) ready_.insert(one);
  outcome.set_unfinished(false);
  surveys_[first].outcome = std::move(outcome);
}

pb::Track Spread::take(uint64_t slice) {
  ready_.erase(slice);
  const pb::Candidate& whole = surveys_.at(slice - slice % kMostSlices).outcome.best();
  pb::Track track;
  track.set_count(1);
  pb::ModuleEpisode& episode = *track.mutable_module();
  episode.set_kind(pb::ModuleEpisode::SLICE);
  *episode.mutable_plan() = whole.module();
  pb::Candidate& part = *episode.add_entrants();
  for (const int function : due_.at(slice)) *part.add_functions() = whole.functions(function);
  return track;
}

void Spread::give_back(uint64_t slice) {
  if (is_due(slice)) ready_.insert(slice);
}

std::optional<pb::Outcome> Spread::finish(uint64_t slice, const pb::Outcome& outcome) {
  if (!is_due(slice) || outcome.cut()) return std::nullopt;
  const uint64_t first = slice - slice % kMostSlices;
  Survey& survey = surveys_.at(first);
  pb::Outcome& whole = survey.outcome;
  const std::vector<int> functions = due_.extract(slice).mapped();
  ready_.erase(slice);
  if (!outcome.has_crash() && outcome.best().functions_size() != std::ssize(functions))
    fail("a worker sent a result with other functions than it was given");
  for (int i = 0; !outcome.has_crash() && i < std::ssize(functions); ++i) {
    pb::FunctionPlan& function = *whole.mutable_best()->mutable_functions(functions[i]);
    function.clear_pending();
    function.set_score(outcome.best().functions(i).score());
    *function.mutable_genome() = outcome.best().functions(i).genome();
    whole.mutable_best()->set_score(whole.best().score() + function.score());
  }
  if (outcome.has_crash() && slice < survey.failed) {
    survey.failed = slice;
    *whole.mutable_crash() = outcome.crash();
  }
  whole.set_steps(whole.steps() + outcome.steps());
  whole.set_remembered(whole.remembered() + outcome.remembered());
  survey.longest_us = std::max(survey.longest_us, outcome.busy_us());
  if (due_.lower_bound(first) != due_.lower_bound(first + kMostSlices)) return std::nullopt;

  whole.set_busy_us(whole.busy_us() + survey.longest_us);
  if (whole.has_crash()) {
    whole.clear_best();
    whole.clear_steps();
    whole.clear_remembered();
  }
  return std::move(surveys_.extract(first).mapped().outcome);
}

}  // namespace optswarm
