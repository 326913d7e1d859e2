#include "client/data_set.h"

#include <fmt/ranges.h>

#include <map>

#include "client/csv.h"
#include "proto/call_kinds.h"

namespace optswarm {

std::string choices_csv(const JobResult& result) {
  std::string text = csv_line({"program", "input", "target", "symbol", "function", "baseline",
                               "best", "passes", "attributes", "inlined", "not_inlined", "kept"});
  for (const ProgramResult& program : result.programs) {
    std::map<std::string, const pb::FunctionRecipe*> recipes;
    for (const pb::FunctionRecipe& function : program.recipe.functions())
      recipes[function.name()] = &function;
    std::map<std::pair<std::string, bool>, std::vector<std::string>> calls;
    for (const pb::CallChoice& call : program.recipe.calls()) {
      if (kind_of(call) == CallKind::kConvention) continue;
      calls[{call.callee(), call.inlined()}].push_back(
          call.caller().empty() ? "*" : fmt::format("{}#{}", call.caller(), call.ordinal()));
    }
    const std::string& name = program.status.entry().name();
    for (const FunctionGain& gain : program.functions) {
      const pb::FunctionRecipe& own = recipes.contains(gain.symbol)
                                          ? *recipes[gain.symbol]
                                          : pb::FunctionRecipe::default_instance();
      const auto spaced = [](const auto& words) {
        return fmt::format("{}", fmt::join(words, " "));
      };
      text +=
          csv_line({name, "programs/" + name + "/input.bc", program.recipe.target(), gain.symbol,
                    gain.name, std::to_string(gain.baseline), std::to_string(gain.best),
                    own.pipeline(), spaced(own.attributes()), spaced(calls[{gain.symbol, true}]),
                    spaced(calls[{gain.symbol, false}]), gain.kept});
    }
  }
  return text;
}

}  // namespace optswarm
