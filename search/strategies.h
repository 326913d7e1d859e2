#pragma once

#include <string>
#include <vector>

#include "proto/planner.h"

namespace optswarm {

/// The first is the default.
std::vector<std::string> strategy_names();

/// The best scope that the strategy has for the objective.
std::string default_scope(const std::string& strategy, const std::string& objective);

/// The parts of `auto` that SearchOptions.without can name. It no longer has "bandit", "crossover",
/// "detours", "estimate" or "leaps", so those change nothing.
const std::vector<std::string>& optional_parts();
/// Those of them that still exist. To leave another out does nothing.
std::vector<std::string> current_parts();

/// See PlannerFor.
const Planner& planner_for(const pb::SearchOptions& options);

}  // namespace optswarm
