#include "search/strategies.h"

#include <fmt/format.h>

#include <algorithm>

#include "search/mining.h"
#include "search/module_planners.h"
#include "search/objective.h"
#include "search/speed_planner.h"
#include "system/error.h"

namespace optswarm {
namespace {

struct Strategy {
  std::string name;
  const Planner* module;
  const Planner* function = nullptr;
  /// Its function scope for a timed objective.
  const Planner* speed = nullptr;
};

const std::vector<Strategy>& strategies() {
  static const ClimbingPlanner climbing;
  static const MiningPlanner by_function(/*only_mines=*/false);
  static const MiningPlanner mining(/*only_mines=*/true);
  static const SpeedPlanner speed;
  static const RandomPlanner random;
  static const GreedyPlanner greedy;
  static const std::vector<Strategy> table{
      {.name = "auto", .module = &climbing, .function = &by_function, .speed = &speed},
      {.name = "random", .module = &random},
      {.name = "greedy", .module = &greedy},
      {.name = "mine", .module = nullptr, .function = &mining},
  };
  return table;
}

const Planner* at_function_scope(const Strategy& strategy, const std::string& objective) {
  return objective_named(objective).is_timed() ? strategy.speed : strategy.function;
}

const Strategy& strategy_named(const std::string& name) {
  const auto found = std::ranges::find(strategies(), name, &Strategy::name);
  if (found == strategies().end())
    refuse("unknown strategy \"{}\"; there are {}", name, fmt::join(strategy_names(), ", "));
  return *found;
}

}  // namespace

std::vector<std::string> strategy_names() {
  std::vector<std::string> names;
  for (const Strategy& strategy : strategies()) names.push_back(strategy.name);
  return names;
}

std::string default_scope(const std::string& strategy, const std::string& objective) {
  return at_function_scope(strategy_named(strategy), objective) != nullptr ? "function" : "module";
}

const std::vector<std::string>& optional_parts() {
  static const std::vector<std::string> parts{
      "attributes",  "bandit",    "blocks",    "builtins",  "caches",   "calls",    "choices",
      "conventions", "crossover", "detours",   "endings",   "estimate", "exits",    "flags",
      "guards",      "head",      "leaps",     "learned",   "likeness", "literals", "mining",
      "nudges",      "order",     "profile",   "registers", "rules",    "sharing",  "tables",
      "touches",     "trimming",  "unwinding", "widening"};
  return parts;
}

std::vector<std::string> current_parts() {
  std::vector<std::string> parts = optional_parts();
  for (const char* gone : {"bandit", "crossover", "detours", "estimate", "leaps"})
    std::erase(parts, gone);
  return parts;
}

const Planner& planner_for(const pb::SearchOptions& options) {
  const Strategy& strategy = strategy_named(options.strategy());
  if (strategy.module == nullptr && (options.scope() == "module" || options.objective() != "size"))
    refuse("the {} strategy needs --scope function and --objective size", strategy.name);
  if (options.scope() == "module") return *strategy.module;
  if (options.scope() != "function")
    refuse("unknown scope \"{}\"; there are module, function", options.scope());
  if (default_scope(options.strategy(), options.objective()) != "function") {
    refuse("the {} strategy has no function scope for the {} objective\n  use --scope module",
           strategy.name, options.objective());
  }
  return *at_function_scope(strategy, options.objective());
}

}  // namespace optswarm
