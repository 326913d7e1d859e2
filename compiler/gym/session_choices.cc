// The default search's choices, for a client's session.

#include <nlohmann/json.hpp>

#include "compiler/choices/action_space.h"
#include "compiler/choices/choices.h"
#include "compiler/gym/llvm_session.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {

std::string LlvmSession::open_choices() {
  using Json = nlohmann::ordered_json;
  Json choices{{"functions", Json::array()}, {"attributes", {"minsize"}}, {"calls", Json::array()}};
  for (const llvm::Function& function : *module_) {
    if (is_searchable(function)) choices["functions"].push_back(function.getName());
  }
  for (const Knob& attribute : tools_.profile.attributes)
    choices["attributes"].push_back(attribute.text);
  for (const pb::CallEdge& edge : free_calls(*module_, *tools_.machine))
    choices["calls"].push_back(
        {{"caller", edge.caller()}, {"callee", edge.callee()}, {"sites", edge.sites()}});
  return choices.dump();
}

void LlvmSession::choose(const std::string& kind, const std::string& value) {
  const std::vector<std::string> lines = split(value, '\n');
  if (lines.size() != (kind == "inline" ? 4 : 2))
    refuse("the parameter {} has the wrong number of lines", kind);
  llvm::Function* function = module_->getFunction(lines[0]);
  if (function == nullptr || function->isDeclaration())
    refuse("there is no function \"{}\"", lines[0]);
  if (kind == "attribute") {
    set_attribute(*function, lines[1]);
  } else if (kind == "function") {
    const ActionSpace space(runner(), tools_.profile);
    std::vector<std::string> steps = pipeline_steps(lines[1]);
    const auto& actions = tools_.environment.catalog().actions();
    for (std::string& step : steps) {
      const auto named = std::ranges::find(actions, step, &pb::Action::name);
      const std::string passes =
          (named != actions.end() ? *named : space.action_for(step)).function_pipeline();
      if (passes.empty()) refuse("{} needs the whole module, not one function", step);
      step = passes;
    }
    runner().forget();
    for (const std::string& step : steps) {
      tools_.monitor.enter(step);
      runner().run_alone(step, *function);
    }
  } else {
    CallChoices choices;
    pb::CallChoice& choice = *choices.Add();
    choice.set_caller(lines[0]);
    choice.set_callee(lines[1]);
    uint32_t ordinal = UINT32_MAX;
    llvm::StringRef(lines[2]).getAsInteger(10, ordinal);
    choice.set_ordinal(ordinal);
    choice.set_inlined(lines[3] == "yes");
    if (llvm::none_of(free_calls(*module_, *tools_.machine), [&](const pb::CallEdge& edge) {
          return edge.caller() == lines[0] && edge.callee() == lines[1] && ordinal < edge.sites();
        }))
      refuse("{} has no call {} of {} whose inlining is open", lines[0], lines[2], lines[1]);
    mark_calls(*module_, choices, *tools_.machine);
    runner().forget();
    if (choice.inlined()) runner().run("always-inline", *module_);
  }
  runner().forget();
  functions_.clear();
  idle_.clear();
  has_choices_ = true;
}

}  // namespace optswarm
