#pragma once

#include "compiler/checks/link_audit.h"
#include "compiler/checks/stack_bound.h"
#include "compiler/choices/choices.h"
#include "compiler/emit/toolchain.h"
#include "compiler/guards/stack_limits.h"
#include "compiler/ir/ir_hash.h"
#include "machine/observer.h"
#include "system/error.h"
#include "system/lru_cache.h"
#include "worker/session/broken_promise.h"

namespace optswarm {

/// The name of a FunctionRecipe for all functions that have none of their own.
inline constexpr const char* kAnyFunction = "*";

/// Carries recipes out the way the stock tools would: each build parses the input into a new
/// context, and the code generator gets the result by way of bitcode.
class RecipeBuilder {
 public:
  explicit RecipeBuilder(Toolchain& tools) : tools_(tools) {}

  /// Throws Error if the result fails the verifier, lacks an exported symbol of the input, needs a
  /// symbol that may not exist, or breaks what `baseline` holds its functions to.
  /// A link is audited. What differs is fenced, and built again; FailedAudit is thrown if that does
  /// not mend it. While it `proves`, a function that fails the proof is taken back likewise.
  pb::Build build(pb::Recipe recipe, bool with_object, const BaselineFunctions& baseline);
  /// The same, short of the link.
  pb::Build compile(const pb::Recipe& recipe, bool with_object, const BaselineFunctions& baseline);
  /// The same, short of the code generator.
  pb::Build optimise(const pb::Recipe& recipe);
  /// Compiles it only to show our passes on machine code to `observer`.
  void watch(const pb::Recipe& recipe, machine::Observer& observer);
  /// The bitcode after the baseline's passes. Later builds that begin with those go on from it.
  const std::string& run_baseline();
  /// Scores bitcode that is already optimised.
  pb::Build finish(std::string bitcode, const CodeGenerator::Flags& flags, bool with_object);

  /// Whether links are proved, as those that ship have to be.
  bool proves = false;

 private:
  /// Runs the passes on IR, and hands their bitcode to `generate`.
  pb::Build carry_out(const pb::Recipe& recipe, const BaselineFunctions& baseline,
                      llvm::function_ref<pb::Build(std::string)> generate);
  /// The bitcode after a function-scope recipe's functions, and which of them it did not cover.
  const pb::Build& through_functions(const pb::Recipe& recipe);
  void run_module_steps(const pb::Recipe& recipe, const std::vector<std::string>& steps,
                        llvm::Module& module, PassRunner& runner);
  /// Returns false if a guard left a step out.
  bool run_function(const pb::FunctionRecipe& recipe, llvm::Function& function, PassRunner& runner);

  /// The input, with what the recipe fences.
  std::unique_ptr<llvm::Module> input_for(const pb::Recipe& recipe, Context& context) const;
  /// Puts run_baseline's result in the place of `module`, if the recipe would give just that.
  /// Returns the steps that are still to run, as Toolchain::begin does.
  std::vector<std::string> begin(const pb::Recipe& recipe, std::unique_ptr<llvm::Module>& module,
                                 Context& fresh, PassRunner& runner) const;
  /// Links the object of `build`.
  void link(const pb::Recipe& recipe, pb::Build& build);
  /// How its file differs from the stock link's.
  std::vector<audit::Difference> audit(pb::Build& build);
  void hold_to_promises(const llvm::Module& module, const pb::Recipe& recipe,
                        const pb::Build& build, const BaselineFunctions& baseline);

  Toolchain& tools_;
  std::optional<LinkAudit> audit_;
  StackBound stack_bound_;
  /// Of the build that is under way; null unless it is to be proved or watched.
  machine::Observer* observer_ = nullptr;
  std::string after_baseline_;
  /// Searches try many ends on one beginning, and many pipelines give the same bitcode.
  LruCache<std::string, pb::Build> beginnings_{1};
  LruCache<std::string, pb::Build> objects_{size_t{16} << 20};
};

}  // namespace optswarm
