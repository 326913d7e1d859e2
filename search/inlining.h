#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The input's calls, beside what a candidate's module passes made of them.
class CallGraph {
 public:
  CallGraph(const pb::Survey& survey, const pb::Candidate& candidate);

  /// Choices that would change something, the most promising first.
  [[nodiscard]] std::vector<pb::CallChoice> choices() const;

  /// The same for conventions: each function's likeliest before any function's next.
  [[nodiscard]] std::vector<pb::CallChoice> conventions() const;

  /// Choices that keep out of `hosts` what the candidate has inlined into them, and the baseline
  /// has as functions.
  [[nodiscard]] std::vector<pb::CallChoice> choices_to_relieve(const std::set<std::string>& hosts,
                                                               const pb::Survey& survey) const;
  /// The functions that a choice may change. Choices whose footprints do not meet can be tried in
  /// one go, and told apart by these functions' scores.
  [[nodiscard]] std::set<std::string> footprint(const pb::CallChoice& choice) const;

  /// The functions that hold a copy of one of these, or of a call to one.
  [[nodiscard]] std::set<std::string> hosts_of(const std::set<std::string>& names) const;
  [[nodiscard]] std::set<std::string> callers_of(const std::string& name) const;
  /// Those whose code differs in `other`, or that only one of the two has.
  [[nodiscard]] std::set<std::string> changed_in(const CallGraph& other) const;

  /// 0 for a function that the candidate does not have.
  [[nodiscard]] const pb::FunctionPlan& function(const std::string& name) const;

 private:
  struct Callee {
    std::vector<const pb::CallEdge*> edges;
    uint32_t sites = 0;
  };

  /// Adds `name`, and the functions that it was inlined into.
  void add_hosts(const std::string& name, std::set<std::string>& hosts) const;

  const pb::Candidate& candidate_;
  std::map<std::string, Callee> callees_;
  std::map<std::string, const pb::FunctionPlan*> functions_;
};

/// Adds a choice to a plan, in place of those that it overrules.
void choose(pb::ModulePlan& plan, const pb::CallChoice& choice);

}  // namespace optswarm
