#include "coordinator/spread.h"

#include <algorithm>

#include "coordinator/soundness.h"
#include "search/slices.h"

namespace optswarm {

void Spread::open(uint64_t place, pb::Outcome outcome) {
  const uint64_t first = kFirst + place * kMostSlices;
  auto slices = slices_of(outcome.best(), [](const pb::FunctionPlan& function) {
    return function.pending() != pb::FunctionPlan::PENDING_UNSPECIFIED;
  });
  if (slices.empty()) slices.emplace_back();
  for (uint64_t i = 0; i < slices.size(); ++i) {
    due_[first + i] = std::move(slices[i]);
    ready_.insert(first + i);
  }
  outcome.set_unfinished(false);
  surveys_[first].outcome = std::move(outcome);
}

pb::Track Spread::take(uint64_t slice) {
  ready_.erase(slice);
  return slice_track(pb::ModuleEpisode::SLICE,
                     surveys_.at(slice - slice % kMostSlices).outcome.best(), due_.at(slice));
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
