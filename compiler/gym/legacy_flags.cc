#include "compiler/gym/legacy_flags.h"

#include <algorithm>
#include <map>

#include "system/error.h"
#include "system/text.h"
#include "worker/session/backend.h"

namespace optswarm {
namespace {

const std::map<std::string, std::string>& renamed() {
  static const std::map<std::string, std::string> names{
      {"barrier", "no-op-module"},
      {"early-cse-memssa", "early-cse<memssa>"},
      {"flattencfg", "flatten-cfg"},
      {"functionattrs", "function-attrs"},
      {"loop-unswitch", "simple-loop-unswitch"},
      {"loop-extract-single", "loop-extract<single>"},
      {"loweratomic", "lower-atomic"},
      {"lowerinvoke", "lower-invoke"},
      {"lowerswitch", "lower-switch"},
      {"post-inline-ee-instrument", "ee-instrument<post-inline>"},
      {"rpo-functionattrs", "rpo-function-attrs"},
      {"sancov", "sancov-module"}};
  return names;
}

}  // namespace

Translation translate_opt_command(const std::string& command, const ActionSpace& space) {
  const std::vector<pb::Action> actions = space.actions();
  Translation translation;
  for (const std::string& word : shell_words(command)) {
    const std::string flag = word.substr(std::min(word.find_first_not_of('-'), word.size()));
    if (!word.starts_with('-') || flag.empty() || flag == "o" || flag == "S" || flag == "f")
      continue;
    if (flag.starts_with("passes=")) {
      for (const std::string& step : pipeline_steps(flag.substr(7)))
        translation.steps.push_back(space.action_for(step).pipeline());
      continue;
    }
    std::string pass = flag.size() == 2 && flag[0] == 'O' ? "default<" + flag + ">" : flag;
    if (const auto now = renamed().find(flag); now != renamed().end()) pass = now->second;
    try {
      const auto action = std::ranges::find(actions, flag, &pb::Action::name);
      translation.steps.push_back(
          (action != actions.end() ? *action : space.action_for(pass)).pipeline());
    } catch (const Error&) {
      if (std::ranges::count(translation.gone, word) == 0) translation.gone.push_back(word);
    }
  }
  return translation;
}

}  // namespace optswarm
