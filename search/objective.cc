#include "search/objective.h"

#include <algorithm>
#include <vector>

namespace optswarm {

Objective objective_named(const std::string& name) {
  using enum Objective::Measure;
  static const std::vector<Objective> rows{
      {.name = "size",
       .unit = "bytes",
       .measure = kBytes,
       .guide = "size_estimate",
       .extension_trials = 16},
      {.name = "instructions", .unit = "instructions", .measure = kInstructions},
      {.name = "runtime", .unit = "ns", .measure = kTime, .level = "-O3", .extension_trials = 0},
  };
  const auto row = std::ranges::find(rows, name, &Objective::name);
  return row != rows.end() ? *row : Objective{.name = name, .unit = name};
}

}  // namespace optswarm
