// Brings a winner for size within --max-slowdown, at the least cost in bytes. Most of the time goes
// into a few functions and most of the bytes into the others, so only those few give anything up.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace optswarm {

struct FunctionCost {
  /// Its share of the instructions that the workloads run. Without a profile, it is 0 for all.
  double heat = 0;
  int64_t bytes = 0;
};

/// Each costs a build and its runs.
inline constexpr int kMostSpeedTrials = 4;

/// By what share a recipe's program takes longer than the baseline; nothing if it does not build.
using Slowdown = std::function<std::optional<double>(const pb::Recipe&)>;

/// Adds functions to Recipe.hot, and takes their slow choices away, until `slowdown` is within
/// `bound`. The recipe itself is slower by `now`. If `trials` do not get there, it goes one step
/// further unmeasured; with no trials, that step spares all that ran. Returns nothing if no trial
/// was faster, or if there is nothing to spare.
std::optional<pb::Recipe> with_hot_functions_spared(
    pb::Recipe recipe, const std::map<std::string, FunctionCost>& functions, double now,
    double bound, const Slowdown& slowdown, int trials = kMostSpeedTrials);

}  // namespace optswarm
