#include "cli/replay.h"

#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {

pb::Build replay(Slot& slot, const pb::Program& program, const pb::Recipe& recipe) {
  pb::SearchOptions options;
  options.set_objective(recipe.objective());
  pb::Task task;
  *task.mutable_verify()->mutable_recipe() = recipe;
  pb::Reply reply = slot.call(task, assignment_for(program, options));
  for (const pb::Crash& crash : reply.verdict().rejected()) {
    fail("{}{}", replace_all(crash.cause(), "a candidate was dropped: ", ""), crash.output());
  }
  return std::move(*reply.mutable_verdict()->mutable_build());
}

void warn_of_other_compiler(const pb::Recipe& recipe, const std::string& file,
                            const std::string& compiler) {
  if (recipe.compiler() == compiler) return;
  log::warning("{}: it was searched with {}, and this is {}, so its gain may be lost; search again",
               file, recipe.compiler(), compiler);
}

}  // namespace optswarm
