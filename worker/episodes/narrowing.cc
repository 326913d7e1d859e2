#include "worker/episodes/narrowing.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "proto/call_kinds.h"
#include "proto/digest.h"
#include "worker/session/backend.h"

namespace optswarm {
namespace {

constexpr std::string_view kConventionOf = "the convention of ";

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
      return keep(std::string(kConventionOf) + call.callee(), "");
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

/// A choice that acts after the passes on IR.
struct Suspect {
  enum class Scope : uint8_t { kOtherFunction, kProgram, kOwnFunction };
  Scope scope;
  size_t number;
  std::string choice;
  std::string function;
};

/// The likeliest come last.
std::vector<Suspect> suspects_in(const pb::Recipe& recipe,
                                 const std::vector<std::string>& searched_flags,
                                 const std::string& wrong) {
  using Scope = Suspect::Scope;
  std::vector<Suspect> suspects;
  size_t number = 0;
  filtered(recipe, searched_flags, [&](const std::string& choice, const std::string& function) {
    const bool is_convention = choice.starts_with(kConventionOf);
    const std::string owner = is_convention ? choice.substr(kConventionOf.size()) : function;
    // A nudge changes the IR.
    if (is_convention ||
        (choice.starts_with("optswarm-") && !choice.starts_with("optswarm-nudge<")) ||
        (choice.starts_with('-') && function.empty())) {
      const Scope scope = owner == wrong ? Scope::kOwnFunction : Scope::kOtherFunction;
      suspects.push_back({owner.empty() ? Scope::kProgram : scope, number, choice, function});
    }
    ++number;
    return true;
  });
  std::ranges::stable_sort(suspects, {}, &Suspect::scope);
  return suspects;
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

std::optional<Culprit> find_culprit_in_code(const pb::Recipe& recipe,
                                            const std::vector<std::string>& searched_flags,
                                            const std::string& function,
                                            const std::function<bool(const pb::Recipe&)>& fails,
                                            const std::function<bool()>& has_time) {
  const std::vector<Suspect> suspects = suspects_in(recipe, searched_flags, function);
  if (suspects.empty()) return std::nullopt;
  const auto without = [&](size_t from, size_t to) {
    std::set<size_t> dropped;
    for (size_t i = from; i < to; ++i) dropped.insert(suspects[i].number);
    size_t number = 0;
    return filtered(recipe, searched_flags, [&](const std::string&, const std::string&) {
      return !dropped.contains(number++);
    });
  };
  // The recipe passes with the suspects before `right`, and fails with those before `wrong`.
  size_t right = 0;
  size_t wrong = suspects.size();
  const auto start_of_last_scope = [&] {
    size_t start = wrong - 1;
    while (start > right && suspects[start - 1].scope == suspects[start].scope) --start;
    return start;
  };
  while (wrong - right > 1 && has_time()) {
    const size_t start = start_of_last_scope();
    const size_t middle = start > right ? start : (right + wrong) / 2;
    pb::Recipe part = without(middle, suspects.size());
    part.set_unguarded(true);
    (fails(part) ? wrong : right) = middle;
  }
  right = start_of_last_scope();
  const Suspect& last = suspects[wrong - 1];
  const bool is_alone = wrong - right == 1;
  return Culprit{
      .choice = is_alone ? last.choice
                         : fmt::format("a group of {} choices for the machine code", wrong - right),
      .function = is_alone || last.scope == Suspect::Scope::kOwnFunction ? last.function : "",
      .without = without(right, wrong),
      .before = without(right, suspects.size())};
}

std::optional<Culprit> find_culprit_near(const pb::Recipe& recipe,
                                         const std::vector<std::string>& functions,
                                         const std::string& first_ending,
                                         const std::function<bool(const pb::Recipe&)>& builds) {
  const auto is_named = [&](const std::string& name) {
    return std::ranges::count(functions, name) != 0;
  };
  pb::Recipe untuned = recipe;
  for (pb::FunctionRecipe& function : *untuned.mutable_functions()) {
    if (!is_named(function.name())) continue;
    function.clear_pipeline();
    function.clear_attributes();
  }
  const auto ended_plainly = [&](pb::Recipe part) {
    if (part.scope() == "function") part.set_final_pipeline(first_ending);
    return part;
  };
  pb::Recipe plain = ended_plainly(untuned);
  auto& calls = *plain.mutable_calls();
  calls.erase(std::remove_if(calls.begin(), calls.end(),
                             [&](const pb::CallChoice& call) {
                               return is_named(call.caller()) || is_named(call.callee());
                             }),
              calls.end());
  const std::string names = fmt::format("{}", fmt::join(functions, ", "));
  std::set<std::string> tried{canonical_bytes(recipe)};
  for (const Culprit& culprit : std::initializer_list<Culprit>{
           {.choice = "a choice", .function = names, .without = untuned},
           {.choice = "a pass of the ending", .without = ended_plainly(recipe)},
           {.choice = "the ending or a choice",
            .function = names,
            .without = ended_plainly(untuned)},
           {.choice = "a choice for calls", .function = names, .without = plain}}) {
    if (tried.insert(canonical_bytes(culprit.without)).second && builds(culprit.without))
      return culprit;
  }
  return std::nullopt;
}

}  // namespace optswarm
