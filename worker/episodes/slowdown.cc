#include "worker/episodes/slowdown.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace optswarm {
namespace {

/// Of the heat that is not yet spared, a trial leaves at most this share.
constexpr double kMostLeft = 0.4;

/// It changes no instruction but for its registers. Some others keep a frame small, so a build
/// without them may be refused.
bool is_free_in_time(const std::string& attribute) {
  return attribute == "optswarm-choose-registers" || attribute.starts_with("frame-pointer");
}

pb::Recipe without_slow_attributes(pb::Recipe recipe) {
  for (pb::FunctionRecipe& function : *recipe.mutable_functions()) {
    if (std::ranges::count(recipe.hot(), function.name()) == 0) continue;
    auto& all = *function.mutable_attributes();
    all.erase(std::remove_if(all.begin(), all.end(), std::not_fn(is_free_in_time)), all.end());
  }
  return recipe;
}

/// The functions that are not yet spared. The last gives the most time back for its bytes.
class Ranking {
 public:
  Ranking(const pb::Recipe& recipe, const std::map<std::string, FunctionCost>& functions) {
    for (const auto& [name, cost] : functions) {
      if (std::ranges::count(recipe.hot(), name) == 0) waiting_.emplace_back(name, cost);
    }
    std::ranges::stable_sort(waiting_, {}, [](const auto& one) {
      return one.second.heat / static_cast<double>(one.second.bytes + 1);
    });
  }

  /// Spares functions until `share` of the heat is left, or all if there is no heat to go by.
  /// Returns whether there was any.
  bool spare(double share, pb::Recipe& recipe) {
    double heat = 0;
    for (const auto& [name, cost] : waiting_) heat += cost.heat;
    const bool all = heat == 0;
    const size_t before = waiting_.size();
    const auto is_wanted = [&](double left) {
      return all || (share == 0 ? waiting_.back().second.heat > 0 : left > share * heat);
    };
    for (double left = heat; !waiting_.empty() && is_wanted(left); waiting_.pop_back()) {
      left -= waiting_.back().second.heat;
      recipe.add_hot(waiting_.back().first);
    }
    std::ranges::sort(*recipe.mutable_hot());
    return waiting_.size() < before;
  }

 private:
  std::vector<std::pair<std::string, FunctionCost>> waiting_;
};

}  // namespace

std::optional<pb::Recipe> with_hot_functions_spared(
    pb::Recipe recipe, const std::map<std::string, FunctionCost>& functions, double now,
    double bound, const Slowdown& slowdown, int trials) {
  Ranking ranking(recipe, functions);
  std::optional<pb::Recipe> fastest;
  double least = now;
  bool keeps_attributes = trials == 0;
  for (int trial = 0; now > bound; ++trial) {
    // The slowdown is taken to be spread as the heat is.
    if (!ranking.spare(trials == 0 ? 0 : std::min(kMostLeft, bound / now), recipe)) break;
    pb::Recipe tried = keeps_attributes ? recipe : without_slow_attributes(recipe);
    if (trial == trials) return fastest || trials == 0 ? std::optional(tried) : std::nullopt;
    std::optional<double> measured = slowdown(tried);
    if (!measured && !std::exchange(keeps_attributes, true)) measured = slowdown(tried = recipe);
    if (!measured) break;
    now = *measured;
    if (now >= least) continue;
    least = now;
    fastest = std::move(tried);
  }
  return fastest;
}

}  // namespace optswarm
