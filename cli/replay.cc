#include "cli/replay.h"

#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {

pb::Build replay(Slot& slot, const pb::Program& program, const pb::Recipe& recipe,
                 pb::SearchOptions options) {
  options.set_objective(recipe.objective());
  if (recipe.unguarded()) options.add_without("guards");
  pb::Task task;
  *task.mutable_verify()->mutable_recipe() = recipe;
  pb::Reply reply = slot.call(task, assignment_for(program, options));
  for (const pb::Crash& crash : reply.verdict().rejected()) {
    fail("{}{}", replace_all(crash.cause(), "a candidate was dropped: ", ""), crash.output());
  }
  return std::move(*reply.mutable_verdict()->mutable_build());
}

}  // namespace optswarm
