#include "compiler/llvm_environment.h"

#include <fmt/format.h>
#include <llvm/Support/SaveAndRestore.h>

#include <cmath>

#include "compiler/checks/comparing.h"
#include "compiler/checks/stack_bound.h"
#include "compiler/choices/catalog.h"
#include "compiler/choices/earlier.h"
#include "compiler/choices/link_choices.h"
#include "compiler/emit/guards.h"
#include "compiler/emit/object_size.h"
#include "compiler/emit/recipe_build.h"
#include "compiler/guards/placement.h"
#include "compiler/gym/llvm_session.h"
#include "compiler/ir/compat.h"
#include "compiler/lab/llvm_lab.h"
#include "compiler/link/link_packing.h"
#include "compiler/link/shipping.h"
#include "compiler/link/wasm_rewriting.h"
#include "compiler/load/clang.h"
#include "compiler/machine_runs.h"
#include "compiler/mining.h"
#include "compiler/speed/speed_choices.h"
#include "proto/audited.h"
#include "proto/recipe_json.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

constexpr size_t kCopiesPerContext = 32;
/// The time of a link's baseline, over that of its passes. From Lua, Duktape and stb_image.
constexpr double kBuildPerPasses = 2.5;

/// `recipe` with the code-generator flags that the program's own compiler flags imply, which
/// overrule the recipe's.
pb::Recipe with_own_flags(pb::Recipe recipe, const pb::Program& program) {
  auto& flags = *recipe.mutable_llc_flags();
  for (const std::string& own : program.llc_flags()) {
    // It only adds a table for the linker, so an object that was stored without it stays the same.
    if (llvm::is_contained(flags, own) || own == "-addrsig") continue;
    flags.erase(std::remove_if(flags.begin(), flags.end(),
                               [&](llvm::StringRef flag) {
                                 return flag.split('=').first ==
                                        llvm::StringRef(own).split('=').first;
                               }),
                flags.end());
    recipe.add_llc_flags(own);
  }
  return recipe;
}

bool has_fixed_attributes(const pb::Recipe& recipe, const pb::Program& program) {
  return llvm::any_of(recipe.functions(), [&](const pb::FunctionRecipe& function) {
    return llvm::any_of(function.attributes(),
                        [&](const std::string& attribute) { return is_fixed(attribute, program); });
  });
}

class LlvmEnvironment final : public Environment {
 public:
  LlvmEnvironment(Subject subject, Monitor& monitor)
      : Environment(std::move(subject)),
        tools_(*this, monitor),
        builder_(tools_),
        input_digest_(digest_of(program().content())) {}

  std::unique_ptr<CompilationSession> start() override {
    if (origin_ && origin_->copies >= kCopiesPerContext) origin_.reset();
    return std::make_unique<LlvmSession>(tools_, memory_, origin(), *origin()->input);
  }

  [[nodiscard]] std::string guide() const override { return objective_of(options()).guide; }

  pb::Recipe recipe(const pb::Candidate& candidate) override {
    pb::Recipe recipe = Environment::recipe(candidate);
    recipe.set_compiler(kCompiler);
    const pb::ModulePlan& plan = candidate.module();
    auto chosen = plan.flags();
    chosen.MergeFrom(plan.whole_module_flags());
    for (const std::string& flag : tools_.flags(chosen))
      (is_link_choice(flag) ? recipe.mutable_link_flags() : recipe.mutable_llc_flags())
          ->Add(std::string(flag));
    if (program().has_link()) {
      recipe.set_link(true);
      recipe.set_baseline(tools_.baseline);
      for (const pb::KeptUnit& unit : program().link().gcc().kept())
        recipe.add_gcc_units(unit.name());
      if (options().has_shipping()) *recipe.mutable_shipping() = options().shipping();
    }
    // `opt` takes no empty pipeline.
    if (recipe.pipeline().empty()) recipe.set_pipeline("no-op-module");
    recipe.set_input_digest(input_digest_);
    recipe.set_unguarded(!tools_.guards);
    recipe.set_keeps_functions(tools_.keeps_functions() ||
                               (program().has_link() && !placed_in(*origin()->input).empty()));
    if (options().has_max_stack_growth()) recipe.set_max_stack_growth(options().max_stack_growth());
    if (options().has_max_stack()) recipe.set_max_stack(options().max_stack());
    spell_speed_choices(plan, catalog(), recipe);
    if (!candidate.function_scope()) return recipe;

    recipe.add_attributes("minsize");
    if (merges_exits(options())) recipe.add_attributes(std::string(kHideNoreturn));
    *recipe.mutable_calls() = plan.calls();
    recipe.set_final_pipeline(joined(plan.tail(), &pb::Action::pipeline));
    add_usable_rules(options().rules(), recipe);
    add_usable_rules(candidate.rules(), recipe);
    for (const pb::FunctionPlan& function : candidate.functions()) {
      pb::FunctionRecipe& entry = *recipe.add_functions();
      entry.set_name(function.name());
      if (const llvm::Function* source = origin()->input->getFunction(function.name())) {
        entry.set_digest(source_digest(origin()->hasher, *source));
      }
      entry.set_pipeline(joined(function.genome().actions(), &pb::Action::function_pipeline));
      for (const uint32_t attribute : function.genome().attributes()) {
        entry.add_attributes(catalog().attributes(static_cast<int>(attribute)).text());
      }
    }
    return recipe;
  }

  pb::Build build(const pb::Recipe& recipe, bool with_object) override {
    // The stock link has made the baseline's file.
    if (preparing_ && has_stock_code()) return baseline_from_stock_code();
    if (program().compiler_build().has_linked() && (preparing_ || recipe.compilers_own()))
      return builder_.compile(recipe, with_object, {});
    // Without a catalog, no search is under way, and the recipe comes from a file.
    if (!catalog().actions().empty())
      return builder_.build(recipe, with_object, catalog().baseline_functions());
    pb::Recipe adapted = with_own_flags(recipe, program());
    tools_.follow(recipe);
    const bool is_baseline = has_only_passes(recipe) &&
                             llvm::none_of(recipe.llc_flags(), is_offered_flag) &&
                             (recipe.pipeline() == tools_.baseline ||
                              recipe.pipeline() == program().compiler_pipeline());
    const bool as_searched =
        recipe.input_digest() == input_digest_ &&
        (program().has_link()
             ? std::ranges::is_permutation(adapted.llc_flags(), recipe.llc_flags()) &&
                   !has_fixed_attributes(recipe, program())
             : program().fixed_attributes().empty() && !forbids_outlining(program()));
    if (is_baseline || as_searched) return builder_.build(adapted, with_object, {});
    pb::Recipe baseline;
    baseline.set_pipeline(tools_.baseline);
    for (const std::string& flag : adapted.llc_flags()) {
      if (!is_offered_flag(flag)) baseline.add_llc_flags(flag);
    }
    return Guards(tools_, builder_.compile(baseline, /*with_object=*/false, {}))
        .build_within(std::move(adapted), with_object, builder_);
  }

  pb::Build build_to_ship(const pb::Recipe& recipe) override {
    const llvm::SaveAndRestore proving(builder_.proves, true);
    return build(recipe, /*with_object=*/true);
  }

  pb::Build optimise(const pb::Recipe& recipe) override { return builder_.optimise(recipe); }

  pb::Comparison compare(const pb::Build& build) override {
    return compare_bitcode(program().content(), build.bitcode(), std::nullopt, tools_.monitor);
  }

  pb::Comparison run_machine_code(const pb::Recipe& recipe, const pb::Build& build) override {
    return run_against_reference(tools_, recipe, build);
  }

  std::string pass_command(const std::string& passes) override {
    if (PassRunner(*tools_.machine).objection(passes, PassRunner::Level::kModule)) return "";
    return replace_all(opt_command(passes), " -disable-output", "");
  }

  pb::Prepared prepare() override {
    if (options().has_max_stack()) StackBound::require_readable(program());
    preparing_ = true;
    pb::Prepared prepared = Environment::prepare();
    preparing_ = false;
    if (took_stock_code_) {
      pb::Survey& times = *prepared.mutable_survey();
      times.set_build_ms(std::llround(kBuildPerPasses * static_cast<double>(times.build_ms())));
      times.set_build_cpu_ms(
          std::llround(kBuildPerPasses * static_cast<double>(times.build_cpu_ms())));
    }
    pb::Verdict& baseline = *prepared.mutable_baseline();
    const Guards guards(tools_, baseline.build());
    *prepared.mutable_catalog()->mutable_baseline_functions() = guards.functions();
    for (pb::Knob& flag : *prepared.mutable_catalog()->mutable_flags()) {
      if (!is_link_choice(flag.text()) && !guards.allow_flag(flag.text())) flag.clear_text();
    }
    const auto is_kept = [](const auto& one) { return !one.second.kept_because().empty(); };
    if (program().has_link()) take_usual_link(prepared, llvm::any_of(guards.functions(), is_kept));
    if (!program().compiler_pipeline().empty()) prefer_compiler(baseline);
    if (!program().has_link() && objective_of(options()).counts_bytes())
      prepared.mutable_survey()->set_outside(
          measure_object(baseline.build().object(), tools_.profile).overhead);
    for (const std::string& name : guards.forbidden_imports())
      prepared.mutable_catalog()->add_forbidden_imports(name);
    pb::Survey& survey = *prepared.mutable_survey();
    survey.set_has_function_scope(!objective_of(options()).is_timed());
    for (const auto& [name, function] : guards.functions()) {
      if (!function.kept_because().empty())
        (*survey.mutable_kept())[name] = function.kept_because();
    }
    if (options().scope() != "module" && survey.has_function_scope()) {
      for (pb::CallEdge& edge : free_calls(*origin()->input, *tools_.machine)) {
        if (guards.allow_choices_for(edge.caller()) && guards.allow_choices_for(edge.callee()))
          *survey.add_calls() = std::move(edge);
      }
    }
    return prepared;
  }

  void profile(const Workloads& run, pb::Prepared& prepared) override {
    (objective_of(options()).is_timed() ? add_speed_choices : find_heat)(tools_, run, prepared);
  }

  void name_sources(pb::Survey& survey) override {
    for (const llvm::Function& function : *origin()->input) {
      if (function.isDeclarationForLinker()) continue;
      (*survey.mutable_sources())[valid_utf8(function.getName())] =
          origin()->hasher.source_digest(function);
    }
  }

  pb::Mining harvest(const pb::Recipe& recipe, const pb::ModuleEpisode& spec) override {
    return harvest_windows(tools_, builder_, recipe, spec);
  }

  pb::Mining mine(const pb::Mining& windows) override {
    return mine_windows(windows, tools_.monitor);
  }

  FunctionLab* function_lab() override {
    if (!lab_) lab_ = std::make_unique<LlvmLab>(tools_);
    return lab_.get();
  }

  std::optional<pb::Candidate> candidate(const pb::Recipe& recipe) override {
    if (recipe.target() != program().target()) return std::nullopt;
    std::optional<pb::Candidate> earlier = candidate_of(recipe, catalog());
    for (int i = 0; earlier && i < recipe.functions_size(); ++i) {
      const pb::FunctionRecipe& entry = recipe.functions(i);
      const llvm::Function* source = origin()->input->getFunction(entry.name());
      earlier->mutable_functions(i)->set_unedited(
          source == nullptr ||
          (!entry.digest().empty() &&
           source_digest(origin()->hasher, *source).starts_with(entry.digest())));
    }
    return earlier;
  }

  void link(const std::string& object, const std::string& executable) override {
    if (program().has_link()) {
      write_program_file(executable,
                         tools_.linker().link(read_file(object, SIZE_MAX), {}).content());
      return;
    }
    link_program(object, {program().link_flags().begin(), program().link_flags().end()}, executable,
                 options().directory());
  }

 private:
  const std::shared_ptr<SessionOrigin>& origin() {
    if (!origin_) {
      auto fresh = std::make_shared<SessionOrigin>();
      fresh->context.llvm().setDiscardValueNames(tools_.searches);
      fresh->input = parse_bitcode(program().content(), fresh->context);
      origin_ = std::move(fresh);
    }
    return origin_;
  }

  template <class Field>
  std::string joined(const google::protobuf::RepeatedField<uint32_t>& actions, Field field) const {
    std::string text;
    for (const uint32_t index : actions)
      text += (text.empty() ? "" : ",") + (tools_.action(index).*field)();
    return text;
  }

  /// Whether the stock link has made one object of the program, and has told its frames.
  [[nodiscard]] bool has_stock_code() const {
    const pb::Link& link = program().link();
    // Timings are planned by what a whole build has taken.
    return !program().compiler_build().frames().empty() && link.objects_size() == 1 &&
           !link.has_gcc() && options().run().empty();
  }

  /// Only the passes run again, since kept functions are held to what they give here.
  pb::Build baseline_from_stock_code() {
    pb::Build build;
    build.set_bitcode(builder_.run_baseline());
    const auto& frames = program().compiler_build().frames();
    Context context;
    const auto module = parse_bitcode(build.bitcode(), context);
    for (const llvm::Function& function : *module) {
      if (function.isDeclarationForLinker()) continue;
      const auto frame = frames.find(valid_utf8(function.getName()));
      // The link's options may steer its inliner, and they do not steer ours.
      if (frame == frames.end())
        return builder_.finish(build.bitcode(), tools_.flags(), /*with_object=*/true);
      if (frame->second != 0) (*build.mutable_frames())[frame->first] = frame->second;
    }
    build.set_object(program().link().objects(0).content());
    const ObjectSize size = measure_object(build.object(), tools_.profile);
    build.set_score(size.total);
    build.mutable_function_scores()->insert(size.functions.begin(), size.functions.end());
    took_stock_code_ = true;
    return build;
  }

  /// Makes the file that the user's own command links the baseline.
  void take_usual_link(pb::Prepared& prepared, bool keeps_functions) {
    pb::Build& build = *prepared.mutable_baseline()->mutable_build();
    const ObjectSize own = measure_object(build.object(), tools_.profile);
    *build.mutable_linked() = users_file(program());
    tools_.monitor.enter("--ship");
    const TimePoint begin = Clock::now();
    build.set_score(ship(*build.mutable_linked(), options().shipping(), options().directory()));
    if (tools_.triple.isWasm()) {
      pb::Recipe plain = prepared.baseline().recipe();
      plain.set_keeps_functions(plain.keeps_functions() || keeps_functions);
      try_wasm_steps(program(), plain, *prepared.mutable_catalog(), *prepared.mutable_survey());
      // Both builds of the winner go through all of that, which takes longer than LLVM does.
      prepared.mutable_survey()->set_check_ms(2 * to_ms(Clock::now() - begin));
    }
    // Estimates start from LLVM's code, which in a GCC build is not the baseline's.
    const int64_t by_llvm = program().compiler_build().score();
    pb::LinkedFile plain = users_file(program());
    const int64_t beyond_gcc = by_llvm != 0 ? by_llvm - ship(plain, {}, "") : 0;
    prepared.mutable_survey()->set_outside(build.score() + beyond_gcc - (own.total - own.slack));
    for (const std::string& note : describe(program().link().gcc()))
      prepared.mutable_survey()->add_notes(note);
    prepared.mutable_baseline()->mutable_recipe()->set_compilers_own(true);
    for (const pb::CompiledObject& object : program().link().objects()) {
      if (!object.stays()) continue;
      prepared.mutable_survey()->add_notes(fmt::format(
          "{} stays as the stock link has it, because the script picks it by its name, its "
          "assembly names what another unit has too, or it has to come before such a unit",
          object.name()));
    }
    for (const pb::Placed& placed : placed_in(*origin()->input)) {
      // The report says it of a function beside its size.
      if (origin()->input->getFunction(placed.symbol()) == nullptr)
        prepared.mutable_survey()->add_notes(describe(placed));
    }
  }

  /// Makes clang's own result the baseline where it is the better one.
  void prefer_compiler(pb::Verdict& baseline) {
    const pb::Build& own = program().compiler_build();
    pb::Build target;
    if (objective_of(options()).counts_instructions()) {
      target = builder_.finish(own.bitcode(), tools_.flags(), /*with_object=*/false);
    } else if (objective_of(options()).counts_bytes()) {
      target.set_score(measure_object(own.object(), tools_.profile).total);
    }
    if (!objective_of(options()).is_timed() && target.score() >= baseline.build().score()) return;
    if (PassRunner(*tools_.machine)
            .objection(program().compiler_pipeline(), PassRunner::Level::kModule)) {
      if (objective_of(options()).is_timed()) return;
    } else {
      baseline.mutable_recipe()->set_pipeline(program().compiler_pipeline());
      *baseline.mutable_build() = build(baseline.recipe(), /*with_object=*/true);
    }
    if (objective_of(options()).is_timed() || baseline.build().score() <= target.score()) return;
    // The stock tools fall short of clang here, so the baseline is clang's very output.
    if (objective_of(options()).counts_instructions()) {
      *baseline.mutable_build() =
          builder_.finish(own.bitcode(), tools_.flags(), /*with_object=*/true);
    } else {
      baseline.mutable_build()->set_object(own.object());
      baseline.mutable_build()->set_score(target.score());
    }
    baseline.mutable_recipe()->set_compilers_own(true);
  }

  Toolchain tools_;
  RecipeBuilder builder_;
  std::string input_digest_;
  bool preparing_ = false;
  bool took_stock_code_ = false;
  SessionMemory memory_;
  std::shared_ptr<SessionOrigin> origin_;
  std::unique_ptr<LlvmLab> lab_;
};

}  // namespace

std::unique_ptr<Environment> open_llvm(Subject subject, Monitor& monitor) {
  return std::make_unique<LlvmEnvironment>(std::move(subject), monitor);
}

}  // namespace optswarm
