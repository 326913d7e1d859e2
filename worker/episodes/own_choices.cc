#include "worker/episodes/own_choices.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "worker/session/backend.h"

namespace optswarm {
namespace {

std::set<std::string> choices_in(const pb::Recipe& recipe) {
  std::set<std::string> choices;
  for (const std::string& step :
       pipeline_steps(recipe.pipeline() + "," + recipe.final_pipeline())) {
    if (step.starts_with("optswarm-")) choices.insert(step);
  }
  for (const pb::FunctionRecipe& function : recipe.functions()) {
    for (const std::string& attribute : function.attributes()) {
      if (attribute.starts_with("optswarm-use-")) choices.insert(attribute);
    }
  }
  return choices;
}

pb::Recipe without(pb::Recipe recipe, const std::string& choice) {
  for (std::string* pipeline : {recipe.mutable_pipeline(), recipe.mutable_final_pipeline()}) {
    std::vector<std::string> steps = pipeline_steps(*pipeline);
    if (std::erase(steps, choice) != 0) *pipeline = fmt::format("{}", fmt::join(steps, ","));
  }
  for (pb::FunctionRecipe& function : *recipe.mutable_functions()) {
    auto& all = *function.mutable_attributes();
    all.erase(std::remove(all.begin(), all.end(), choice), all.end());
  }
  return recipe;
}

}  // namespace

pb::Recipe without_losing_choices(pb::Recipe recipe,
                                  const std::function<int64_t(const pb::Recipe&)>& size_of) {
  const std::set<std::string> choices = choices_in(recipe);
  if (choices.empty()) return recipe;
  int64_t best = size_of(recipe);
  for (const std::string& choice : choices) {
    pb::Recipe trial = without(recipe, choice);
    const int64_t size = size_of(trial);
    if (size >= best) continue;
    best = size;
    recipe = std::move(trial);
  }
  return recipe;
}

}  // namespace optswarm
