#include "worker/session/backend.h"

#include <algorithm>
#include <ctime>

#include "system/error.h"
#include "system/files.h"
#include "system/text.h"

namespace optswarm {

std::string CompilationSession::parameter(const std::string& key, const std::string& /*value*/) {
  refuse("this backend has no session parameter \"{}\"", key);
}

pb::Recipe Environment::recipe(const pb::Candidate& candidate) {
  pb::Recipe recipe;
  recipe.set_version(kRecipeVersion);
  recipe.set_objective(options().objective());
  recipe.set_target(program().target());
  recipe.set_scope(candidate.function_scope() ? "function" : "module");
  for (const uint32_t action : candidate.module().head()) {
    if (!recipe.pipeline().empty()) *recipe.mutable_pipeline() += ',';
    *recipe.mutable_pipeline() += catalog().actions(static_cast<int>(action)).pipeline();
  }
  return recipe;
}

pb::Build Environment::build(const pb::Recipe& recipe, bool /*with_object*/) {
  const auto session = start();
  const auto& actions = catalog().actions();
  for (const std::string& step : pipeline_steps(recipe.pipeline())) {
    const auto action = std::ranges::find(actions, step, &pb::Action::pipeline);
    if (action == actions.end()) refuse("there is no action \"{}\"", step);
    session->apply(static_cast<uint32_t>(action - actions.begin()));
  }
  pb::Build build;
  build.set_score(session->observe(options().objective()).scalar());
  build.set_bitcode(session->observe("program").binary());
  return build;
}

pb::Prepared Environment::prepare() {
  pb::Candidate baseline;
  *baseline.mutable_module()->mutable_head() = catalog().baseline().actions();
  pb::Prepared prepared;
  *prepared.mutable_catalog() = catalog();
  pb::Verdict& verdict = *prepared.mutable_baseline();
  *verdict.mutable_recipe() = recipe(baseline);
  const TimePoint begin = Clock::now();
  const std::clock_t cpu = std::clock();
  *verdict.mutable_build() = build(verdict.recipe(), true);
  prepared.mutable_survey()->set_build_ms(to_ms(Clock::now() - begin));
  prepared.mutable_survey()->set_build_cpu_ms((std::clock() - cpu) * 1000 / CLOCKS_PER_SEC + 1);
  return prepared;
}

void Environment::link(const std::string& /*object*/, const std::string& /*executable*/) {
  refuse("this backend cannot link programs");
}

std::string Environment::executable(const pb::Build& build) {
  if (build.has_linked()) return build.linked().content();
  const TempFolder folder;
  write_scratch(folder / "program.o", build.object());
  link(folder / "program.o", folder / "program");
  return read_file(folder / "program", SIZE_MAX);
}

pb::LoadedProgram Backend::load(const pb::Source& source) {
  pb::LoadedProgram loaded;
  loaded.mutable_program()->set_content(
      source.content().empty() ? read_file(source.path(), kMaxProgramBytes) : source.content());
  return loaded;
}

pb::Comparison Backend::compare(const pb::Compare& /*task*/, Monitor& /*monitor*/) {
  refuse("this backend cannot run programs");
}

std::vector<std::string> pipeline_steps(std::string_view pipeline) {
  std::vector<std::string> steps;
  size_t begin = 0;
  int depth = 0;
  for (size_t i = 0; i <= pipeline.size(); ++i) {
    if (i == pipeline.size() || (pipeline[i] == ',' && depth == 0)) {
      const std::string_view step = trim(pipeline.substr(begin, i - begin));
      if (!step.empty()) steps.emplace_back(step);
      begin = i + 1;
    } else {
      depth += static_cast<int>(pipeline[i] == '(') - static_cast<int>(pipeline[i] == ')');
    }
  }
  return steps;
}

pb::Observation scalar_observation(int64_t value) {
  pb::Observation observation;
  observation.set_scalar(value);
  return observation;
}

pb::ObservationSpace observation_space(const std::string& name, const std::string& kind) {
  pb::ObservationSpace space;
  space.set_name(name);
  space.set_kind(kind);
  return space;
}

}  // namespace optswarm
