#include "compiler/emit/recipe_build.h"

#include <fmt/format.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>

#include "compiler/checks/proof.h"
#include "compiler/checks/taking_back.h"
#include "compiler/choices/catalog.h"
#include "compiler/choices/conventions.h"
#include "compiler/choices/function_choices.h"
#include "compiler/emit/object_size.h"
#include "compiler/emit/speed_build.h"
#include "compiler/guards/kept.h"
#include "compiler/guards/placement.h"
#include "compiler/guards/shield.h"
#include "compiler/guards/stock_outliner.h"
#include "compiler/inspect/debug_frame.h"
#include "compiler/link/shipping.h"
#include "compiler/link/wasm_rewriting.h"
#include "compiler/passes/touches.h"
#include "machine/arch/attributes.h"
#include "machine/arch/x86_frames.h"
#include "machine/rewriting.h"
#include "proto/digest.h"
#include "proto/recipe_json.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/text.h"
#include "worker/session/failed_audit.h"

namespace optswarm {
namespace {

/// Fencing one thing can bring the next difference to light.
constexpr int kFencingRounds = 3;

/// The symbols that other objects may rely on, with what they rely on.
std::map<std::string, std::string> exports_of(const llvm::Module& module) {
  std::map<std::string, std::string> exports;
  for (const llvm::GlobalValue& global : module.global_values()) {
    if (global.isDeclarationForLinker() || global.isDiscardableIfUnused() ||
        global.getName().starts_with("llvm."))
      continue;
    const auto* function = llvm::dyn_cast_or_null<llvm::Function>(global.getAliaseeObject());
    exports[global.getName().str()] =
        fmt::format("{} {} {} {}", static_cast<int>(global.getLinkage()),
                    static_cast<int>(global.getVisibility()), global.getAddressSpace(),
                    function != nullptr ? function->getCallingConv() : 0);
  }
  return exports;
}

void check_exports(const std::map<std::string, std::string>& before, const llvm::Module& module) {
  const auto after = exports_of(module);
  for (const auto& [name, binding] : before) {
    const auto found = after.find(name);
    if (found == after.end() || found->second != binding)
      fail("the result no longer exports {} as the input does", name);
  }
}

void copy_marks(const llvm::Module& from, llvm::Module& to) {
  for (const llvm::Function& function : from) {
    llvm::Function* same = to.getFunction(function.getName());
    for (const llvm::Attribute mark : function.getAttributes().getFnAttrs()) {
      if (same != nullptr && mark.isStringAttribute() &&
          mark.getKindAsString().starts_with("optswarm-"))
        same->addFnAttr(mark.getKindAsString(), mark.getValueAsString());
    }
  }
}

}  // namespace

void RecipeBuilder::run_module_steps(const pb::Recipe& recipe,
                                     const std::vector<std::string>& steps, llvm::Module& module,
                                     PassRunner& runner) {
  const auto exports = exports_of(module);
  const auto& actions = tools_.environment.catalog().actions();
  // Any other recipe has to do just what `opt` does.
  if (!has_only_passes(recipe)) runner.count_calls_anew();
  // With one set of analyses throughout, step by step is the same as all at once.
  for (const std::string& step : steps) {
    const auto action = std::ranges::find(actions, step, &pb::Action::pipeline);
    const bool listed = action != actions.end();
    tools_.monitor.enter(listed ? action->name() : step,
                         listed ? static_cast<int>(action - actions.begin()) : -1);
    tools_.run_guarded(step, module, runner);
    tools_.monitor.count_step(/*remembered=*/false);
    if (listed) Toolchain::after_action(*action, module);
  }
  runner.forget();
  tools_.monitor.enter("the verifier");
  throw_reported_errors(module.getContext());
  if (const auto complaint = verifier_complaint(module))
    fail("the result fails the verifier: {}", *complaint);
  check_exports(exports, module);
}

bool RecipeBuilder::run_function(const pb::FunctionRecipe& recipe, llvm::Function& function,
                                 PassRunner& runner) {
  bool complete = true;
  order_uses(function);
  for (const std::string& step : pipeline_steps(recipe.pipeline())) {
    tools_.monitor.enter(step);
    tools_.monitor.enter_function(function.getName());
    complete &= tools_.run_guarded(step, function, runner);
    order_uses(function);
  }
  for (const std::string& attribute : recipe.attributes()) set_attribute(function, attribute);
  return complete;
}

std::unique_ptr<llvm::Module> RecipeBuilder::input_for(const pb::Recipe& recipe,
                                                       Context& context) const {
  auto module = parse_bitcode(tools_.environment.program().content(), context);
  note_placed(*module, {recipe.placed().begin(), recipe.placed().end()});
  return module;
}

const std::string& RecipeBuilder::run_baseline() {
  Context context;
  const auto module = input_for({}, context);
  const pb::Program& program = tools_.environment.program();
  if (program.has_link() && !program.compiler_build().bitcode().empty()) {
    // The stock link has run them, on a module without what loading has marked since.
    Context fresh;
    const auto stock = parse_bitcode(program.compiler_build().bitcode(), fresh);
    note_placed(*stock, placed_in(*module));
    copy_marks(*module, *stock);
    return after_baseline_ = bitcode_of(*stock);
  }
  PassRunner runner(*tools_.machine);
  run_module_steps({}, {tools_.baseline}, *module, runner);
  return after_baseline_ = bitcode_of(*module);
}

std::vector<std::string> RecipeBuilder::begin(const pb::Recipe& recipe,
                                              std::unique_ptr<llvm::Module>& module, Context& fresh,
                                              PassRunner& runner) const {
  // Otherwise the recipe's `minsize` comes before the baseline, and changes how that inlines.
  const auto is_small = [](const llvm::Function& function) {
    return function.isDeclaration() || function.hasMinSize();
  };
  if (after_baseline_.empty() || recipe.pipeline() != tools_.baseline || !recipe.calls().empty() ||
      !recipe.placed().empty() || !(recipe.keeps_functions() || llvm::all_of(*module, is_small)))
    return tools_.begin(recipe, *module, runner);
  const KeptFunctions kept(*module);
  module = parse_bitcode(after_baseline_, fresh);
  kept.mark(*module);
  hold_placed_variables(*module);
  Toolchain::set_attributes(recipe, *module);
  return {};
}

const pb::Build& RecipeBuilder::through_functions(const pb::Recipe& recipe) {
  pb::Recipe beginning = recipe;
  beginning.clear_final_pipeline();
  beginning.clear_llc_flags();
  beginning.clear_link_flags();
  beginning.clear_taken_back();
  beginning.clear_hot();
  const std::string key = digest_of(canonical_bytes(beginning));
  if (const pb::Build* known = tools_.caches ? beginnings_.find(key) : nullptr) return *known;

  // The count of steps must not depend on the cache above.
  const Monitor::Uncounted uncounted(tools_.monitor);
  Context context;
  Context fresh;
  auto module = input_for(recipe, context);
  std::map<std::string, const pb::FunctionRecipe*> recipes;
  IrHasher hasher;
  for (const pb::FunctionRecipe& entry : recipe.functions()) {
    const llvm::Function* function = module->getFunction(entry.name());
    // A function without a digest is one that the module passes make.
    if (entry.digest().empty() ||
        (function != nullptr && source_digest(hasher, *function).starts_with(entry.digest()))) {
      recipes[entry.name()] = &entry;
    }
  }
  PassRunner runner(*tools_.machine);
  const std::vector<std::string> steps = begin(recipe, module, fresh, runner);
  run_module_steps(recipe, steps, *module, runner);
  const Hiding hiding = recipe.link() ? Hiding::kUntilCodeGeneration : Hiding::kOfDeclarations;
  if (llvm::is_contained(recipe.attributes(), kHideNoreturn))
    hide_noreturn(*module, recipe.version() < 2 ? Hiding::kOfAll : hiding);
  if (recipe.link() && llvm::is_contained(recipe.attributes(), kChooseConventions)) {
    choose_conventions(*module, recipe.calls(), *tools_.machine);
  } else if (recipe.link()) {
    mark_conventions(*module, recipe.calls(), *tools_.machine);
  }

  pb::Build result;
  std::optional<pb::FunctionRecipe> baseline;
  for (llvm::Function& function : *module) {
    if (function.isDeclarationForLinker() || is_kept(function)) continue;
    auto found = recipes.find(function.getName().str());
    if (found == recipes.end()) found = recipes.find(kAnyFunction);
    if (found == recipes.end()) {
      result.add_uncovered(valid_utf8(function.getName()));
      if (!baseline) {
        baseline.emplace().set_pipeline(
            fmt::format("{}", fmt::join(baseline_function_steps(runner, tools_.profile), ",")));
      }
    }
    if (!run_function(found != recipes.end() ? *found->second : *baseline, function, runner)) {
      result.add_overruled(
          fmt::format("slsr or its like was left out of {}, where an index may wrap",
                      valid_utf8(function.getName())));
    }
  }
  tools_.monitor.enter("the verifier");
  if (const auto complaint = verifier_complaint(*module))
    fail("the result fails the verifier: {}", *complaint);
  result.set_bitcode(bitcode_of(*module));
  return beginnings_.put(key, std::move(result));
}

void RecipeBuilder::hold_to_promises(const llvm::Module& module, const pb::Recipe& recipe,
                                     const pb::Build& build, const BaselineFunctions& baseline) {
  const bool roomy = objective_of(recipe).is_timed() && tools_.triple.isOSLinux() &&
                     !recipe.has_max_stack_growth();
  const StackLimits limits =
      roomy ? StackLimits::for_speed(baseline)
            : StackLimits(baseline, recipe.has_max_stack_growth() ? recipe.max_stack_growth()
                                                                  : kUsualStackGrowth);
  IrHasher hasher;
  std::optional<std::string> first;
  std::vector<std::string> at_fault;
  for (const llvm::Function& function : module) {
    if (function.isDeclarationForLinker()) continue;
    const std::string name = valid_utf8(function.getName());
    const auto frame = build.frames().find(name);
    if (const auto objection =
            limits.objection(function, frame != build.frames().end() ? frame->second : 0)) {
      first = first.value_or(*objection);
      at_fault.push_back(name);
    }
    const auto known = baseline.find(name);
    if (known != baseline.end() && !known->second.kept_because().empty() &&
        hasher.source_digest(function) != known->second.digest()) {
      throw BrokenPromise(fmt::format("{} would change, and must stay as it is because {}", name,
                                      known->second.kept_because()));
    }
  }
  if (first) throw BrokenPromise(*first, std::move(at_fault));
}

pb::Build RecipeBuilder::build(pb::Recipe recipe, bool with_object,
                               const BaselineFunctions& baseline) {
  // A link's recipe has our passes run also where it is applied to the module alone.
  const bool links = tools_.environment.program().has_link();
  if (!links && !recipe.link()) return compile(recipe, with_object, baseline);
  const int known = recipe.placed_size();
  TakingBack taking_back;
  for (int fencings = 0, boundings = 0;;) {
    const std::unique_ptr<Proof> proof = proves ? Proof::for_target(tools_.triple) : nullptr;
    const llvm::SaveAndRestore watched(observer_, static_cast<machine::Observer*>(proof.get()));
    pb::Build build = compile(recipe, with_object, baseline);
    if (links) link(recipe, build);
    if (proves) {
      tools_.monitor.enter("the proof");
      const TimePoint begin = Clock::now() - (proof ? proof->time() : Clock::duration());
      const bool holds = taking_back.accepts(proof.get(), build, recipe);
      tools_.monitor.count_run("the proof", Clock::now() - begin);
      if (!holds) continue;
    }
    if (!links) return build;
    const std::vector<audit::Difference> differences = audit(build);
    if (differences.empty()) {
      pb::LinkedFile& file = *build.mutable_linked();
      if (!stack_bound_.accepts(tools_.environment.program(), file, recipe, boundings++)) continue;
      if (proves) file.set_content(inspect::with_exact_unwinding(file.content(), build.object()));
      build.mutable_placed()->Add(recipe.placed().begin() + known, recipe.placed().end());
      const pb::SearchOptions& options = tools_.environment.options();
      tools_.monitor.enter("--ship");
      rewrite_wasm(tools_.environment.program(), recipe, build);
      build.set_score(ship(*build.mutable_linked(), options.shipping(), options.directory()));
      return build;
    }
    if (fencings++ == kFencingRounds || !audit_->fence(differences, recipe))
      throw FailedAudit("its link is not the stock link's program: " + differences[0].what);
  }
}

void RecipeBuilder::watch(const pb::Recipe& recipe, machine::Observer& observer) {
  const llvm::SaveAndRestore watched(observer_, &observer);
  compile(recipe, /*with_object=*/true, {});
}

pb::Build RecipeBuilder::compile(const pb::Recipe& recipe, bool with_object,
                                 const BaselineFunctions& baseline) {
  return carry_out(recipe, baseline, [&](std::string bitcode) {
    return finish(std::move(bitcode), {recipe.llc_flags().begin(), recipe.llc_flags().end()},
                  with_object);
  });
}

pb::Build RecipeBuilder::optimise(const pb::Recipe& recipe) {
  return carry_out(recipe, {}, [](std::string bitcode) {
    pb::Build build;
    build.set_bitcode(std::move(bitcode));
    return build;
  });
}

pb::Build RecipeBuilder::carry_out(const pb::Recipe& recipe, const BaselineFunctions& baseline,
                                   llvm::function_ref<pb::Build(std::string)> generate) {
  tools_.monitor.enter("reading the program");
  const pb::Build* beginning = recipe.scope() == "function" ? &through_functions(recipe) : nullptr;
  Context context;
  const auto module = beginning != nullptr ? parse_bitcode(beginning->bitcode(), context)
                                           : input_for(recipe, context);
  for (const std::string& name : recipe.hot()) {
    llvm::Function* function = module->getFunction(name);
    if (function == nullptr) continue;
    function->addFnAttr("nooutline");
    // The module passes before this may have asked for them already. Older recipes were checked so.
    if (recipe.version() < 5) continue;
    for (const llvm::StringRef pass :
         {machine::kOutline, machine::kShareFrames, machine::kMakeAlike})
      function->removeFnAttr(pass);
  }
  std::set<std::string> stale;
  if (recipe.tweaks().empty()) {
    PassRunner runner(*tools_.machine);
    run_module_steps(recipe,
                     beginning != nullptr ? pipeline_steps(recipe.final_pipeline())
                                          : tools_.begin(recipe, *module, runner),
                     *module, runner);
  } else {
    SpeedBuild tweaked(tools_, recipe, *module);
    run_module_steps(recipe, pipeline_steps(recipe.pipeline()), *module, tweaked.runner());
    stale = tweaked.stale();
  }
  if (tools_.guards)
    forbid_outlining(*module, llvm::is_contained(recipe.llc_flags(), kOutlineEverywhere));
  if (tools_.guards &&
      (beginning != nullptr || llvm::is_contained(recipe.llc_flags(), kOutlineEverywhere)))
    restrain_stock_outliner(*module);
  const auto shares_frames = [](const auto& one) {
    return one.hasFnAttribute(machine::kShareFrames);
  };
  if (recipe.version() < 5 && llvm::any_of(*module, shares_frames))
    module->addModuleFlag(llvm::Module::Max, machine::kPlainReturns, 1);
  if (llvm::is_contained(recipe.llc_flags(), kPromoteAllConstants)) limit_promotion(*module);
  // The code generator would make them too, but then the behaviour check would not see them.
  touch_up(*module);
  take_back(*module, recipe);
  machine::add_rules(*module, llvm::map_to_vector(recipe.rules(), std::mem_fn(&pb::Rule::text)));
  if (const auto symbol = tools_.forbidden_import(*module)) {
    fail("the result needs {}, which the baseline does not, so it might not link", *symbol);
  }
  // What the IR already shows needs no run of the code generator.
  if (!recipe.unguarded()) hold_to_promises(*module, recipe, {}, baseline);
  pb::Build result = generate(bitcode_of(*module));
  if (!recipe.unguarded()) hold_to_promises(*module, recipe, result, baseline);
  const pb::Program& program = tools_.environment.program();
  for (const std::string& flag : recipe.llc_flags()) {
    if (is_offered_flag(flag) && !llvm::is_contained(program.llc_flags(), flag))
      result.add_searched_flags(flag);
  }
  result.mutable_uncovered()->Add(stale.begin(), stale.end());
  if (beginning != nullptr) {
    *result.mutable_uncovered() = beginning->uncovered();
    *result.mutable_overruled() = beginning->overruled();
  }
  return result;
}

void RecipeBuilder::link(const pb::Recipe& recipe, pb::Build& build) {
  pb::LinkedFile& file = *build.mutable_linked();
  file = tools_.linker().link(build.object(),
                              {recipe.link_flags().begin(), recipe.link_flags().end()});
  const pb::Build& usual = tools_.environment.program().compiler_build();
  if (!file.overflow().empty() && usual.has_linked() && usual.linked().overflow().empty() &&
      (recipe.scope() == "function" || recipe.pipeline() != tools_.baseline))
    fail("it no longer fits: {}", file.overflow());
}

std::vector<audit::Difference> RecipeBuilder::audit(pb::Build& build) {
  // The launcher does without the stock link where it has the very object that was audited.
  if (!tools_.environment.program().compiler_build().has_linked()) return {};
  tools_.monitor.enter("the audit");
  if (!audit_) audit_.emplace(tools_.environment.program());
  return audit_->differences(*build.mutable_linked(), tools_.linker(), build.object());
}

pb::Build RecipeBuilder::finish(std::string bitcode, const CodeGenerator::Flags& flags,
                                bool with_object) {
  const bool counts_instructions = objective_of(tools_.environment.options()).counts_instructions();
  with_object |= !counts_instructions;
  const std::string key =
      fmt::format("{} {} {}", digest_of(bitcode), with_object, fmt::join(flags, " "));
  const pb::Build* known = tools_.caches && observer_ == nullptr ? objects_.find(key) : nullptr;
  tools_.monitor.count_cache("objects", known != nullptr);
  if (known != nullptr) return *known;

  Context context;
  context.llvm().setDiscardValueNames(true);
  const auto module = parse_bitcode(bitcode, context);
  pb::Build result;
  result.set_bitcode(std::move(bitcode));
  auto& scores = *result.mutable_function_scores();
  if (counts_instructions) {
    result.set_score(module->getInstructionCount());
    for (const llvm::Function& function : *module) {
      if (!is_searchable(function)) continue;
      scores[function.getName().str()] = function.getInstructionCount();
      (*result.mutable_frames())[function.getName().str()] = variable_bytes(function);
    }
  }
  if (!tools_.guards) module->addModuleFlag(llvm::Module::Max, machine::kUnguarded, 1);
  if (with_object) result.set_object(tools_.generator.compile(*module, flags, observer_));
  if (!counts_instructions) {
    const ObjectSize size = measure_object(result.object(), tools_.profile);
    result.set_score(size.total);
    scores.insert(size.functions.begin(), size.functions.end());
    result.mutable_frames()->insert(tools_.generator.frames().begin(),
                                    tools_.generator.frames().end());
  }
  return objects_.put(key, result, result.ByteSizeLong());
}

}  // namespace optswarm
