#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto/search.pb.h"
#include "proto/versions.h"
#include "search/scores.h"

namespace optswarm {

/// Transforms and measures a program's functions one at a time. Every answer depends only on the
/// selected plan and the arguments, whatever was asked before.
class FunctionLab {
 public:
  /// The program after a plan's module passes.
  struct Split {
    /// With name, start_hash, instructions and calls.
    std::vector<pb::FunctionPlan> functions;
    /// The part of the score that belongs to no function.
    int64_t rest = 0;
    /// What the lab chose where the plan was silent. They belong after the plan's own.
    std::vector<pb::CallChoice> calls;
  };

  /// What some actions make of a function.
  struct Trace {
    /// Equal for functions that no pass or code generator can tell apart.
    uint64_t hash = 0;
    uint32_t instructions = 0;
    /// For each action, whether it changed the function.
    std::vector<bool> changed;
  };

  /// What is left of a genome after the behaviour check.
  struct Vetted {
    pb::Genome genome;
    /// If one of its passes changed what the function does.
    std::optional<pb::Crash> fault{};
  };

  virtual ~FunctionLab() = default;

  /// Sets the plan for the calls below. The result is valid until the next select.
  virtual const Split& select(const pb::ModulePlan& plan) = 0;

  /// A function of the selected plan, for select_alone in any process; empty if that cannot be.
  virtual std::string code_of(const std::string& /*function*/) { return ""; }
  /// As select, for one function and without the rest of the program. False if `code` is no use.
  virtual bool select_alone(const pb::ModulePlan& /*plan*/, const pb::FunctionPlan& /*function*/,
                            const std::string& /*code*/) {
    return false;
  }

  virtual Trace run(const std::string& function, const pb::Genome& genome) = 0;

  /// The function's share of the objective.
  virtual int64_t measure(const std::string& function, const pb::Genome& genome) = 0;
  /// Runs the function before and after the genome. Takes out each pass that changes what it does,
  /// and each lightly tested one whose changes did not run.
  virtual Vetted vet(const std::string& /*function*/, const pb::Genome& genome) { return {genome}; }
};

}  // namespace optswarm
