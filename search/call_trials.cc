#include "search/call_trials.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <span>

#include "proto/call_kinds.h"

namespace optswarm {
namespace {

/// The likeliest first. Inlining choices disturb each other more than conventions do.
constexpr std::array kPartsOfInlinings{1.0 / 8, 1.0 / 4, 1.0 / 16, 1.0 / 2, 1.0 / 32, 0.0};
constexpr std::array kPartsOfConventions{1.0 / 4, 1.0 / 2, 1.0 / 8, 1.0};

int64_t gain_in(const std::string& name, const CallGraph& before, const CallGraph& after) {
  // A variable that a second function comes to use leaves the first one's score, and saves nothing.
  const auto code = [](const pb::FunctionPlan& one) { return one.score() - one.own_data(); };
  return code(before.function(name)) - code(after.function(name));
}

/// The inliner reacts to a choice: a caller that has shrunk is inlined in its turn, and a callee
/// whose call was copied no longer is. Code then only moves out of the footprint. Such a loss
/// counts against each choice that may have caused it, and a gain only if there is one.
void add_side_effects(std::vector<CallGain>& tried, const CallGraph& before,
                      const CallGraph& after) {
  std::set<std::string> outside = before.changed_in(after);
  std::vector<std::set<std::string>> hosts;
  for (const CallGain& one : tried) {
    for (const std::string& name : one.footprint) outside.erase(name);
    hosts.push_back(after.hosts_of(one.footprint));
  }
  std::vector<std::set<std::string>> reached(tried.size());
  for (const std::string& name : outside) {
    const std::set<std::string> callers = before.callers_of(name);
    std::vector<size_t> suspects;
    for (size_t i = 0; i < tried.size(); ++i) {
      const auto calls_it = [&](const std::string& one) { return callers.contains(one); };
      if (kind_of(tried[i].choice) == CallKind::kInlining &&
          (hosts[i].contains(name) || std::ranges::any_of(tried[i].footprint, calls_it)))
        suspects.push_back(i);
    }
    const int64_t gain = gain_in(name, before, after);
    for (const size_t i : suspects) {
      if (gain < 0 || suspects.size() == 1) tried[i].gain += gain;
      reached[i].insert(name);
    }
  }
  for (size_t i = 0; i < tried.size(); ++i) tried[i].footprint.merge(reached[i]);
}

}  // namespace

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

std::vector<pb::ModulePlan> parts_of_merge(const pb::ModulePlan& before,
                                           const pb::ModulePlan& merged, size_t most) {
  std::vector<pb::CallChoice> inlinings;
  std::vector<pb::CallChoice> conventions;
  for (pb::CallChoice& choice : choices_added(before, merged))
    (kind_of(choice) == CallKind::kInlining ? inlinings : conventions).push_back(std::move(choice));
  const auto best_of = [](std::span<const pb::CallChoice> all, double part) {
    return all.last(std::llround(part * static_cast<double>(all.size())));
  };
  std::set<std::pair<size_t, size_t>> sizes{{0, 0}, {inlinings.size(), conventions.size()}};
  std::vector<pb::ModulePlan> plans;
  for (const double of_conventions : kPartsOfConventions) {
    for (const double of_inlinings : kPartsOfInlinings) {
      const std::array parts{best_of(inlinings, of_inlinings),
                             best_of(conventions, of_conventions)};
      if (plans.size() == most || !sizes.emplace(parts[0].size(), parts[1].size()).second) continue;
      pb::ModulePlan& plan = plans.emplace_back(merged);
      *plan.mutable_calls() = before.calls();
      for (const pb::CallChoice& choice : std::views::join(parts)) choose(plan, choice);
    }
  }
  return plans;
}

std::vector<CallGain> gains_of(const CallList& batch, const CallGraph& before,
                               const CallGraph& after) {
  std::vector<CallGain> gains;
  for (const pb::CallChoice& choice : batch) {
    CallGain& tried =
        gains.emplace_back(CallGain{.choice = choice, .footprint = before.footprint(choice)});
    for (const std::string& name : tried.footprint) tried.gain += gain_in(name, before, after);
  }
  add_side_effects(gains, before, after);
  std::erase_if(gains, [](const CallGain& tried) { return tried.gain <= 0; });
  return gains;
}

}  // namespace optswarm
