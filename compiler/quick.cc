#include "compiler/quick.h"

#include "compiler/emit/recipe_build.h"
#include "compiler/link/link_packing.h"
#include "compiler/llvm_backend.h"
#include "compiler/load/link_loader.h"
#include "search/inlining.h"
#include "search/presets.h"
#include "search/scores.h"
#include "worker/session/retreat.h"

namespace optswarm {
namespace {

pb::Candidate preset_candidate(const pb::Catalog& catalog, FunctionLab& lab) {
  pb::Candidate candidate;
  candidate.set_function_scope(true);
  // The last head is the baseline's own passes, which inline as the guards expect.
  pb::ModulePlan& plan = *candidate.mutable_module() =
      preset_plan(catalog, catalog.heads_size() - 1);
  const FunctionLab::Split& split = lab.select(plan);
  for (const pb::CallChoice& choice : split.calls) choose(plan, choice);
  for (const pb::FunctionPlan& function : split.functions)
    *(*candidate.add_functions() = function).mutable_genome() = plan.fallback();
  return candidate;
}

}  // namespace

Relinked link_by_presets(const pb::Source& source) {
  // With a recipe, even an empty one, the stock link's warnings and by-products are kept.
  const pb::Recipe none;
  Subject subject{.program = load_link(source, &none).program(), .catalog = {}, .options = {}};
  subject.options.set_objective("size");
  const auto backend = llvm_backend().make();
  subject.catalog = backend->catalog(subject.program, subject.options);
  Monitor monitor;
  subject.catalog = backend->open(subject, monitor)->prepare().catalog();
  const auto environment = backend->open(subject, monitor);
  FunctionLab& lab = *environment->function_lab();
  pb::Candidate candidate = preset_candidate(subject.catalog, lab);
  pb::Recipe recipe = environment->recipe(candidate);
  Relinked result{.build = {}, .stock = users_file(subject.program)};
  try {
    result.build = environment->build_to_ship(recipe);
  } catch (const BrokenPromise&) {
    // To measure each function by itself costs as much as a link, so it waits for this.
    for (pb::FunctionPlan& function : *candidate.mutable_functions()) {
      if (evaluate(lab, function.name(), function.genome()) >= kPenalty)
        retreat(lab, function, subject.catalog);
    }
    recipe = environment->recipe(candidate);
    result.build = environment->build_to_ship(recipe);
  }
  add_reports(subject.program.link(), recipe, result.build);
  return result;
}

}  // namespace optswarm
