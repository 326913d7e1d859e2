#include "coordinator/sliced_surveys.h"

#include <algorithm>

#include "coordinator/soundness.h"
#include "search/slices.h"

namespace optswarm {

uint64_t SlicedSurveys::place_of(uint64_t task) {
  return is_slice(task) ? (task - kFirst) / kMostSlices : task;
}

void SlicedSurveys::open(uint64_t place, pb::Outcome outcome, TaskQueue& tasks) {
  const uint64_t first = kFirst + place * kMostSlices;
  Survey& survey = surveys_[first];
  survey.slices = slices_of(outcome.best(), [](const pb::FunctionPlan& function) {
    return function.pending() != pb::FunctionPlan::PENDING_UNSPECIFIED;
  });
  if (survey.slices.empty()) survey.slices.emplace_back();
  for (uint64_t i = 0; i < survey.slices.size(); ++i) tasks.add(first + i);
  outcome.set_unfinished(false);
  survey.outcome = std::move(outcome);
}

pb::Track SlicedSurveys::track_of(uint64_t slice) const {
  const Survey& survey = surveys_.at(slice - slice % kMostSlices);
  return slice_track(pb::ModuleEpisode::SLICE, survey.outcome.best(),
                     survey.slices.at(slice % kMostSlices));
}

std::optional<pb::Outcome> SlicedSurveys::finish(uint64_t slice, const pb::Outcome& outcome,
                                                 TaskQueue& tasks) {
  if (!tasks.is_due(slice) || outcome.cut()) return std::nullopt;
  const uint64_t first = slice - slice % kMostSlices;
  Survey& survey = surveys_.at(first);
  pb::Outcome& whole = survey.outcome;
  const std::vector<int>& functions = survey.slices.at(slice - first);
  tasks.finish(slice);
  check_slice(outcome, std::ssize(functions));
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
  if (++survey.finished < survey.slices.size()) return std::nullopt;

  whole.set_busy_us(whole.busy_us() + survey.longest_us);
  if (whole.has_crash()) {
    whole.clear_best();
    whole.clear_steps();
    whole.clear_remembered();
  }
  return std::move(surveys_.extract(first).mapped().outcome);
}

}  // namespace optswarm
