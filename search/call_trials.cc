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

std::vector<CallGain> gains_of(const CallList& batch, const CallGraph& before,
                               const CallGraph& after) {
  std::vector<CallGain> gains;
  for (const pb::CallChoice& choice : batch) {
    CallGain tried{.choice = choice, .footprint = before.footprint(choice)};
    for (const std::string& name : tried.footprint)
      tried.gain += before.function(name).score() - after.function(name).score();
    if (tried.gain > 0) gains.push_back(std::move(tried));
  }
  return gains;
}

}  // namespace optswarm
