#include "search/call_trials.h"

#include <algorithm>

namespace optswarm {

CallList take_batch(const CallGraph& graph, CallList& queue, int reach,
                    std::set<std::string>& touched) {
  CallList batch;
  CallList left;
  const auto is_touched = [&](const std::string& name) { return touched.contains(name); };
  for (pb::CallChoice& choice : queue) {
    const bool in_reach = reach-- > 0;
    std::set<std::string> footprint = in_reach ? graph.footprint(choice) : std::set<std::string>{};
    const bool fits = in_reach && std::ranges::none_of(footprint, is_touched);
    if (fits) touched.merge(footprint);
    *(fits ? batch : left).Add() = std::move(choice);
  }
  queue.Swap(&left);
  return batch;
}

CallList best_apart(const std::vector<CallGain>& gains) {
  CallList apart;
  std::set<std::string> touched;
  const auto is_touched = [&](const std::string& name) { return touched.contains(name); };
  for (auto won = gains.rbegin(); won != gains.rend(); ++won) {
    if (std::ranges::any_of(won->footprint, is_touched)) continue;
    *apart.Add() = won->choice;
    touched.insert(won->footprint.begin(), won->footprint.end());
  }
  return apart;
}

CallList choices_added(const pb::ModulePlan& before, const pb::ModulePlan& after) {
  std::set<std::string> old;
  for (const pb::CallChoice& choice : before.calls()) old.insert(choice.SerializeAsString());
  CallList added;
  for (const pb::CallChoice& choice : after.calls()) {
    if (!old.contains(choice.SerializeAsString())) *added.Add() = choice;
  }
  return added;
}

std::vector<CallGain> gains_of(const CallList& batch, const CallGraph& before,
                               const CallGraph& after) {
  std::vector<CallGain> gains;
  for (const pb::CallChoice& choice : batch) {
    CallGain tried{.choice = choice, .footprint = before.footprint(choice)};
    // A variable that a second function comes to use leaves the first one's score, and saves
    // nothing.
    const auto code = [](const pb::FunctionPlan& one) { return one.score() - one.own_data(); };
    for (const std::string& name : tried.footprint)
      tried.gain += code(before.function(name)) - code(after.function(name));
    if (tried.gain > 0) gains.push_back(std::move(tried));
  }
  return gains;
}

}  // namespace optswarm
