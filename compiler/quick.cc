#include "compiler/quick.h"

#include "compiler/emit/guards.h"
#include "compiler/link/link_packing.h"
#include "compiler/llvm_backend.h"
#include "compiler/load/link_loader.h"
#include "machine/arch/attributes.h"
#include "proto/audited.h"
#include "search/presets.h"

namespace optswarm {
namespace {

/// A function that gives its presets up changes what its neighbours get, so another may follow.
constexpr int kMostBuilds = 4;
/// So few may save less than a library's member costs, and are quick to build again.
constexpr size_t kFewFunctions = 80;

pb::Recipe preset_recipe(Environment& environment) {
  const pb::Catalog& catalog = environment.catalog();
  pb::Candidate candidate;
  candidate.set_function_scope(true);
  // The last head is the baseline's own passes, which inline as the guards expect.
  *candidate.mutable_module() = preset_plan(catalog, catalog.heads_size() - 1);
  pb::FunctionPlan& any = *candidate.add_functions();
  any.set_name(kAnyFunction);
  *any.mutable_genome() = candidate.module().fallback();
  pb::Recipe recipe = environment.recipe(candidate);
  recipe.add_attributes(kChooseConventions);
  return recipe;
}

/// Its bitcode and its frames. The stock link has mostly told the frames, which saves a run of the
/// code generator.
pb::Build baseline_of(Toolchain& tools, RecipeBuilder& builder) {
  const pb::Program& program = tools.environment.program();
  pb::Build baseline;
  baseline.set_bitcode(builder.run_baseline());
  *baseline.mutable_frames() = program.compiler_build().frames();
  return !baseline.frames().empty()
             ? baseline
             : builder.finish(baseline.bitcode(), tools.flags(), /*with_object=*/true);
}

/// The functions at fault keep only the one choice that cannot change a frame. If one is at fault
/// again, the cause is in how it calls or is called.
void retreat(const BrokenPromise& broken, pb::Recipe& recipe) {
  const auto& presets = recipe.functions(0).attributes();
  const bool orders = llvm::is_contained(presets, machine::kOrderBlocks);
  bool again = broken.functions.empty();
  for (const std::string& name : broken.functions) {
    if (std::ranges::count(recipe.functions(), name, &pb::FunctionRecipe::name) != 0) {
      again = true;
      continue;
    }
    pb::FunctionRecipe& function = *recipe.add_functions();
    function.set_name(name);
    if (orders) function.add_attributes(machine::kOrderBlocks.str());
  }
  if (again) recipe.clear_attributes();
}

pb::Build build_with_retreats(RecipeBuilder& builder, const Guards& guards, pb::Recipe& recipe) {
  for (int builds = 1;; ++builds) {
    try {
      return builder.build(recipe, /*with_object=*/true, guards.functions());
    } catch (const BrokenPromise& broken) {
      if (builds == kMostBuilds) throw;
      retreat(broken, recipe);
    }
  }
}

/// Those that bring members of a library in, as RISC-V's shared prologues do.
bool drop_choices_with_libraries(pb::Recipe& recipe) {
  auto& all = *recipe.mutable_functions(0)->mutable_attributes();
  const int before = all.size();
  all.erase(std::remove_if(all.begin(), all.end(),
                           [](llvm::StringRef one) { return one.starts_with(machine::kUse); }),
            all.end());
  return all.size() < before;
}

}  // namespace

Relinked link_by_presets(const pb::Source& given) {
  pb::Source source = given;
  source.mutable_fences()->set_handlers(true);
  // With a recipe, even an empty one, the stock link's warnings and by-products are kept.
  const pb::Recipe none;
  Subject subject{.program = load_link(source, &none).program(), .catalog = {}, .options = {}};
  if (const pb::Link& link = subject.program.link(); link.has_gcc() && link.objects().empty())
    fail("{}", fmt::join(describe(link.gcc()), "; "));
  subject.options.set_objective("size");
  subject.options.set_scope("function");
  const auto backend = llvm_backend().make();
  subject.catalog = backend->catalog(subject.program, subject.options);
  Monitor monitor;
  const auto environment = backend->open(std::move(subject), monitor);
  const pb::Program& program = environment->program();
  Toolchain tools(*environment, monitor);
  RecipeBuilder builder(tools);
  const Guards guards(tools, baseline_of(tools, builder));
  for (const std::string& symbol : guards.forbidden_imports()) tools.forbidden.insert(symbol);
  pb::Recipe recipe = preset_recipe(*environment);
  // What it leaves out is no news, since the user has asked for none of it.
  std::vector<std::string> unused;
  guards.trim(recipe, unused);

  builder.proves = true;
  Relinked result{.build = build_with_retreats(builder, guards, recipe),
                  .stock = users_file(program)};
  if (pb::Recipe plainer = recipe; result.build.function_scores().size() <= kFewFunctions &&
                                   drop_choices_with_libraries(plainer)) {
    pb::Build other = build_with_retreats(builder, guards, plainer);
    if (other.score() < result.build.score()) {
      result.build = std::move(other);
      recipe = std::move(plainer);
    }
  }
  add_reports(program.link(), recipe, result.build);
  return result;
}

}  // namespace optswarm
