#include "cli/replay.h"

#include "proto/checked.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

pb::Verdict verify(Slot& slot, const pb::Program& program, const pb::Recipe& recipe,
                   pb::SearchOptions options, pb::Finalist::Half half) {
  options.set_objective(recipe.objective());
  if (recipe.unguarded()) options.add_without("guards");
  pb::Task task;
  *task.mutable_verify()->mutable_recipe() = recipe;
  task.mutable_verify()->set_half(half);
  pb::Reply reply = slot.call(task, assignment_for(program, options));
  for (const pb::Crash& crash : reply.verdict().rejected()) {
    fail("{}{}", replace_all(crash.cause(), "a candidate was dropped: ", ""), crash.output());
  }
  pb::Build& build = *reply.mutable_verdict()->mutable_build();
  build.set_drift(drift_of(program, recipe, build));
  return std::move(*reply.mutable_verdict());
}

}  // namespace

pb::Build replay(Slot& slot, const pb::Program& program, const pb::Recipe& recipe,
                 pb::SearchOptions options) {
  return verify(slot, program, recipe, std::move(options), pb::Finalist::HALF_UNSPECIFIED).build();
}

pb::Verdict replay_and_compare(Slot& slot, const pb::Program& program, const pb::Recipe& recipe,
                               pb::SearchOptions options) {
  return verify(slot, program, recipe, std::move(options), pb::Finalist::COMPARISON);
}

}  // namespace optswarm
