#include "compiler/emit/speed_build.h"

#include "compiler/choices/tweaks.h"
#include "compiler/guards/kept.h"
#include "compiler/ir/ir_hash.h"
#include "compiler/passes/profile.h"

namespace optswarm {
namespace {

constexpr const char* kSimplify =
    "inferattrs,coro-early,function(lower-expect,simplifycfg,sroa<modify-cfg>,early-cse),ipsccp,"
    "globalopt,function(mem2reg,instcombine<no-verify-fixpoint>,simplifycfg),always-inline,"
    "cgscc(inline,function(sroa<modify-cfg>,early-cse,simplifycfg,instcombine<no-verify-fixpoint>))"
    ","
    "globaldce";

bool has_tweak(const pb::Recipe& recipe, std::string_view choice) {
  return std::ranges::count(recipe.tweaks(), choice, &pb::Tweak::choice) != 0;
}

}  // namespace

void simplify_for_speed(const Toolchain& tools, llvm::Module& module, bool keeps_functions) {
  pb::Recipe beginning;
  beginning.set_keeps_functions(keeps_functions);
  PassRunner runner(*tools.machine);
  tools.begin(beginning, module, runner);
  ScopedFlags flags;
  flags.set("-inline-threshold=75");
  for (const std::string& step : pipeline_steps(kSimplify)) {
    tools.monitor.enter(step);
    tools.run_guarded(step, module, runner);
  }
}

SpeedBuild::SpeedBuild(const Toolchain& tools, const pb::Recipe& recipe, llvm::Module& module) {
  simplify_for_speed(tools, module, recipe.keeps_functions());
  std::vector<const pb::Tweak*> current;
  IrHasher hasher;
  for (const pb::Tweak& tweak : recipe.tweaks()) {
    if (tweak.function().empty()) continue;
    const llvm::Function* function = module.getFunction(tweak.function());
    if (function != nullptr && !is_kept(*function) &&
        source_digest(hasher, *function) == tweak.digest()) {
      current.push_back(&tweak);
    } else {
      stale_.insert(tweak.function());
    }
  }
  set_options(recipe, flags_);
  if (needs_run_loops(recipe)) run_loops_.emplace(module, recipe.profile(), *tools.machine);
  runner_.emplace(*tools.machine, has_tweak(recipe, kUsePolly));
  if (has_tweak(recipe, kUseProfile)) {
    tools.monitor.enter("reading the profile");
    use_profile(module, recipe.profile(), *runner_);
    tools.run_guarded("function(pgo-memop-opt)", module, *runner_);
    runner_->forget();
  }
  for (const pb::Tweak* tweak : current)
    apply_tweak(*tweak, *module.getFunction(tweak->function()), *tools.machine);
}

}  // namespace optswarm
