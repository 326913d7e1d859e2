#include "compiler/choices/action_space.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/passes/pass_table.h"
#include "system/error.h"
#include "system/text.h"
#include "worker/session/backend.h"

namespace optswarm {
namespace {

using Kind = ActionSpace::Pass::Kind;
using Level = PassRunner::Level;

std::optional<Kind> kind_of_section(std::string_view heading) {
  if (heading.starts_with("Module passes")) return Kind::kModule;
  if (heading.starts_with("CGSCC passes")) return Kind::kCallGraph;
  if (heading.starts_with("Function passes")) return Kind::kFunction;
  if (heading.starts_with("Loop passes") || heading.starts_with("LoopNest passes"))
    return Kind::kLoop;
  return std::nullopt;
}

std::vector<std::string> parameters_of(std::string_view step) {
  const size_t open = step.find('<');
  if (open == std::string_view::npos) return {};
  return split(step.substr(open + 1, step.rfind('>') - open - 1), ';');
}

}  // namespace

std::string pass_name(std::string_view step) {
  return std::string(step.substr(0, step.find_first_of("<(")));
}

std::string nested_pipeline(std::string_view step) {
  const size_t open = step.find('(');
  return open == std::string_view::npos
             ? ""
             : std::string(step.substr(open + 1, step.size() - open - 2));
}

ActionSpace::ActionSpace(PassRunner& runner, const TargetProfile& profile)
    : runner_(runner), profile_(profile) {
  std::optional<Kind> kind;
  bool with_parameters = false;
  for (const std::string& line : split(runner.pass_listing(), '\n')) {
    if (!line.starts_with(' ')) {
      kind = kind_of_section(line);
      with_parameters = line.find("with params") != std::string::npos;
    } else if (kind) {
      const std::string name = with_parameters ? pass_name(trim(line)) : std::string(trim(line));
      if (std::ranges::find(passes_, name, &Pass::name) == passes_.end())
        passes_.push_back({name, *kind});
    }
  }
}

const ActionSpace::Pass* ActionSpace::find(const std::string& text) const {
  if (text.find_first_of("(,") != std::string::npos) return nullptr;
  const auto pass = std::ranges::find(passes_, pass_name(text), &Pass::name);
  return pass == passes_.end() ? nullptr : &*pass;
}

bool ActionSpace::admits(const std::string& pass) const {
  const std::string name = pass_name(pass);
  if (llvm::is_contained(profile_.passes, name)) return true;
  if (find(pass) == nullptr || llvm::is_contained(profile_.without, name)) return false;
  return review_of(name).value_or(PassReview{}).reason.empty();
}

std::vector<pb::Action> ActionSpace::actions() const {
  std::vector<pb::Action> actions;
  // A variant or a target's pass that this LLVM lacks is left out.
  const auto offer = [&](std::string_view name, const std::string& text) {
    try {
      pb::Action action = action_for(text);
      action.set_name(std::string(name));
      if (std::ranges::find(actions, name, &pb::Action::name) == actions.end())
        actions.push_back(action);
    } catch (const Error&) {
      return;
    }
  };
  for (const PassVariant& variant : pass_variants()) {
    const std::string pass(variant.pass);
    if (admits(pass)) offer(variant.name, fmt::format("{}<{}>", pass, variant.parameters));
  }
  for (const Pass& pass : passes_) {
    if (admits(pass.name)) offer(pass.name, pass.name);
  }
  for (const std::string_view pass : profile_.passes) offer(pass, std::string(pass));
  std::ranges::sort(actions, {}, &pb::Action::name);
  return actions;
}

pb::Action ActionSpace::action_for(const std::string& text) const {
  pb::Action action;
  action.set_name(text);
  std::string inner = text;
  if (const Pass* pass = find(text)) {
    const PassReview review = review_of(pass->name).value_or(PassReview{});
    action.set_needs(review.needs);
    action.set_lightly_tested(review.trust != PassTrust::kStock);
    if (pass->kind == Kind::kLoop) {
      inner = fmt::format("{}({})", needs_memory_ssa(pass->name) ? "loop-mssa" : "loop", text);
    }
    if (pass->kind == Kind::kCallGraph) inner = "cgscc(" + text + ")";
  } else if (pipeline_steps(text).size() == 1 && text.starts_with("function(")) {
    inner = nested_pipeline(text);
  }
  const Pass* pass = find(text);
  if ((pass == nullptr || pass->kind != Kind::kModule) &&
      !runner_.objection(inner, Level::kFunction)) {
    action.set_function_pipeline(inner);
    action.set_pipeline("function(" + inner + ")");
    return action;
  }
  if (const auto objection = runner_.objection(inner, Level::kModule)) refuse("{}", *objection);
  // It must also stand in the midst of a module pipeline, where `opt` infers no nesting.
  const bool nests = !runner_.objection("module(" + inner + ")", Level::kModule);
  action.set_pipeline(nests ? inner : "cgscc(" + inner + ")");
  return action;
}

std::string ActionSpace::shorten(const std::string& pass) const {
  const std::string name = pass_name(pass);
  const auto expanded = [&](const std::string& text) {
    return runner_.expand(action_for(text).pipeline());
  };
  const std::string meaning = expanded(pass);
  for (const PassVariant& variant : pass_variants()) {
    const std::string text = fmt::format("{}<{}>", variant.pass, variant.parameters);
    if (variant.pass == name && !runner_.objection(text, Level::kFunction) &&
        expanded(text) == meaning)
      return text;
  }
  std::vector<std::string> kept = parameters_of(pass);
  const std::vector<std::string> defaults = parameters_of(expanded(name));
  std::erase_if(
      kept, [&](const std::string& parameter) { return llvm::is_contained(defaults, parameter); });
  const std::string shorter =
      kept.empty() ? name : fmt::format("{}<{}>", name, fmt::join(kept, ";"));
  return expanded(shorter) == meaning ? shorter : pass;
}

std::vector<std::string> ActionSpace::flatten(const std::string& function_pipeline) const {
  std::vector<std::string> flat;
  for (const std::string& step : pipeline_steps(function_pipeline)) {
    if (step.ends_with(')')) {
      for (std::string& pass : flatten(nested_pipeline(step))) flat.push_back(std::move(pass));
    } else if (admits(step)) {
      const Pass* pass = find(step);
      if (pass == nullptr || pass->kind == Kind::kFunction || pass->kind == Kind::kLoop)
        flat.push_back(shorten(step));
    }
  }
  return flat;
}

}  // namespace optswarm
