#include "worker/episodes/narrowing.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "proto/call_kinds.h"
#include "worker/session/backend.h"

namespace optswarm {
namespace {

/// Is asked about each choice in turn, with its function.
using Keep = std::function<bool(const std::string&, const std::string&)>;

pb::Recipe filtered(pb::Recipe recipe, const std::vector<std::string>& searched_flags,
                    const Keep& keep) {
  const auto filter = [](auto& list, const auto& wanted) {
    list.erase(std::remove_if(list.begin(), list.end(), std::not_fn(wanted)), list.end());
  };
  const auto filter_steps = [&](std::string& pipeline, const std::string& function) {
    std::vector<std::string> steps = pipeline_steps(pipeline);
    filter(steps, [&](const std::string& step) { return keep(step, function); });
    pipeline = fmt::format("{}", fmt::join(steps, ","));
  };
  filter(*recipe.mutable_calls(), [&](const pb::CallChoice& call) {
    if (kind_of(call) == CallKind::kConvention)
      return keep("the convention of " + call.callee(), "");
    return keep("the inlining choice for " + call.callee(), call.caller());
  });
  filter_steps(*recipe.mutable_pipeline(), "");
  if (recipe.pipeline().empty()) recipe.set_pipeline("no-op-module");
  // They come first, but do nothing without the pipeline.
  filter(*recipe.mutable_tweaks(),
         [&](const pb::Tweak& tweak) { return keep(tweak.choice(), tweak.function()); });
  for (pb::FunctionRecipe& function : *recipe.mutable_functions()) {
    filter_steps(*function.mutable_pipeline(), function.name());
    filter(*function.mutable_attributes(),
           [&](const std::string& attribute) { return keep(attribute, function.name()); });
  }
  filter_steps(*recipe.mutable_final_pipeline(), "");
  filter(*recipe.mutable_llc_flags(), [&](const std::string& flag) {
    return std::ranges::count(searched_flags, flag) == 0 || keep(flag, "");
  });
  filter(*recipe.mutable_link_flags(), [&](const std::string& flag) { return keep(flag, ""); });
  return recipe;
}

}  // namespace

std::optional<Culprit> find_culprit(const pb::Recipe& recipe,
                                    const std::vector<std::string>& searched_flags,
                                    const std::function<bool(const pb::Recipe&)>& fails) {
  std::vector<std::pair<std::string, std::string>> choices;
  filtered(recipe, searched_flags, [&](const std::string& choice, const std::string& function) {
    choices.emplace_back(choice, function);
    return true;
  });
  const auto with = [&](const std::function<bool(size_t)>& wanted) {
    size_t number = 0;
    return filtered(recipe, searched_flags,
                    [&](const std::string&, const std::string&) { return wanted(number++); });
  };
  const auto first = [&](size_t count) {
    pb::Recipe part = with([&](size_t number) { return number < count; });
    // Half-optimised code has larger frames, and is only tried.
    part.set_unguarded(true);
    return part;
  };
  if (choices.empty() || fails(first(0))) return std::nullopt;
  size_t right = 0;
  for (size_t wrong = choices.size(); wrong - right > 1;) {
    const size_t middle = (right + wrong) / 2;
    (fails(first(middle)) ? wrong : right) = middle;
  }
  return Culprit{.choice = choices[right].first,
                 .function = choices[right].second,
                 .without = with([&](size_t number) { return number != right; }),
                 .before = first(right)};
}

}  // namespace optswarm
