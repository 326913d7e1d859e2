#include "search/inlining.h"

#include <algorithm>

#include "proto/call_kinds.h"

namespace optswarm {
namespace {

constexpr size_t kMostChoices = 4096;
constexpr double kLeastPromise = 0.015;
/// How much less one call site promises than all of a callee's.
constexpr double kSingleSite = 0.12;

}  // namespace

CallGraph::CallGraph(const pb::Survey& survey, const pb::Candidate& candidate)
    : candidate_(candidate) {
  for (const pb::CallEdge& edge : survey.calls()) {
    Callee& callee = callees_[edge.callee()];
    callee.edges.push_back(&edge);
    callee.sites += edge.sites();
  }
  for (const pb::FunctionPlan& function : candidate.functions())
    functions_[function.name()] = &function;
}

const pb::FunctionPlan& CallGraph::function(const std::string& name) const {
  const auto found = functions_.find(name);
  return found != functions_.end() ? *found->second : pb::FunctionPlan::default_instance();
}

std::vector<pb::CallChoice> CallGraph::choices() const {
  std::vector<std::pair<double, pb::CallChoice>> ranked;
  const auto offer = [&](const Callee& callee, bool inlined, double promise,
                         double promise_of_one) {
    pb::CallChoice choice;
    choice.set_callee(callee.edges[0]->callee());
    choice.set_inlined(inlined);
    if (promise >= kLeastPromise) ranked.emplace_back(promise, choice);
    if (callee.sites < 2 || promise_of_one < kLeastPromise) return;
    for (const pb::CallEdge* edge : callee.edges) {
      choice.set_caller(edge->caller());
      for (uint32_t ordinal = 0; ordinal < std::min<size_t>(edge->sites(), kMostChoices);
           ++ordinal) {
        choice.set_ordinal(ordinal);
        ranked.emplace_back(promise_of_one, choice);
      }
    }
  };
  for (const auto& [name, callee] : callees_) {
    const pb::FunctionPlan& left = function(name);
    const pb::CallEdge& edge = *callee.edges[0];
    if (left.calls() > 0) {
      // Inlining pays where it copies little; the last copy of a discardable callee is free.
      const double copies = left.calls() - (edge.discardable() ? 1 : 0);
      const double size = left.instructions();
      offer(callee, true, (edge.discardable() ? 1 : 0.5) / (1 + copies * size / 40),
            kSingleSite / (1 + size / 15));
    }
    if (left.calls() < callee.sites) {
      // Not inlining pays where it saves copies, or frees a caller of a large body.
      const double copies = callee.sites - left.calls() - (edge.discardable() ? 1 : 0);
      const double size = edge.callee_instructions();
      const double promise =
          copies > 0 ? std::min(0.9, copies * size / 150) : std::min(0.4, size / 1000);
      offer(callee, false, promise, kSingleSite * std::min(1.0, size / 100));
    }
  }
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.first; });
  std::vector<pb::CallChoice> best;
  for (size_t i = 0; i < std::min(ranked.size(), kMostChoices); ++i)
    best.push_back(std::move(ranked[i].second));
  return best;
}

std::vector<pb::CallChoice> CallGraph::conventions() const {
  std::vector<pb::CallChoice> choices;
  for (int rank = 0; choices.size() < kMostChoices; ++rank) {
    const size_t before = choices.size();
    for (const pb::FunctionPlan& function : candidate_.functions()) {
      if (rank >= function.conventions_size()) continue;
      choices.emplace_back().set_callee(function.name());
      choices.back().set_convention(function.conventions(rank));
    }
    if (choices.size() == before) break;
  }
  return choices;
}

std::vector<pb::CallChoice> CallGraph::choices_to_relieve(const std::set<std::string>& hosts,
                                                          const pb::Survey& survey) const {
  std::vector<pb::CallChoice> choices;
  for (const auto& [name, callee] : callees_) {
    if (!survey.function_scores().contains(name) || function(name).calls() >= callee.sites)
      continue;
    pb::CallChoice choice;
    choice.set_callee(name);
    std::set<std::string> touched = footprint(choice);
    touched.erase(name);
    if (std::ranges::any_of(touched, [&](const std::string& host) { return hosts.contains(host); }))
      choices.push_back(choice);
  }
  return choices;
}

void CallGraph::add_hosts(const std::string& name, std::set<std::string>& hosts) const {
  for (std::vector<const std::string*> open{&name}; !open.empty();) {
    const std::string& next = *open.back();
    open.pop_back();
    const auto callee = callees_.find(next);
    if (!hosts.insert(next).second || callee == callees_.end() ||
        function(next).calls() >= callee->second.sites)
      continue;
    for (const pb::CallEdge* edge : callee->second.edges) open.push_back(&edge->caller());
  }
}

std::set<std::string> CallGraph::footprint(const pb::CallChoice& choice) const {
  std::set<std::string> touched;
  if (kind_of(choice) == CallKind::kInlining) {
    for (const pb::CallEdge* edge : callees_.at(choice.callee()).edges) {
      if (choice.caller().empty() || choice.caller() == edge->caller())
        add_hosts(edge->caller(), touched);
    }
  } else {
    for (const uint32_t caller : function(choice.callee()).callers())
      touched.insert(candidate_.functions(static_cast<int>(caller)).name());
  }
  touched.insert(choice.callee());
  return touched;
}

std::set<std::string> CallGraph::hosts_of(const std::set<std::string>& names) const {
  std::set<std::string> hosts;
  for (const std::string& name : names) add_hosts(name, hosts);
  return hosts;
}

std::set<std::string> CallGraph::callers_of(const std::string& name) const {
  std::set<std::string> hosts;
  if (const auto callee = callees_.find(name); callee != callees_.end()) {
    for (const pb::CallEdge* edge : callee->second.edges) add_hosts(edge->caller(), hosts);
  }
  return hosts;
}

std::set<std::string> CallGraph::changed_in(const CallGraph& other) const {
  std::set<std::string> changed;
  for (const CallGraph* graph : {this, &other}) {
    for (const auto& [name, unused] : graph->functions_) {
      if (function(name).start_hash() != other.function(name).start_hash()) changed.insert(name);
    }
  }
  return changed;
}

void choose(pb::ModulePlan& plan, const pb::CallChoice& choice) {
  auto& calls = *plan.mutable_calls();
  calls.erase(std::remove_if(
                  calls.begin(), calls.end(),
                  [&](const pb::CallChoice& other) {
                    return other.callee() == choice.callee() && kind_of(other) == kind_of(choice) &&
                           (choice.caller().empty() || (other.caller() == choice.caller() &&
                                                        other.ordinal() == choice.ordinal()));
                  }),
              calls.end());
  *calls.Add() = choice;
}

}  // namespace optswarm
