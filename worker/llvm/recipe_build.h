#pragma once

#include "system/lru_cache.h"
#include "worker/llvm/choices.h"
#include "worker/llvm/ir_hash.h"
#include "worker/llvm/toolchain.h"

namespace optswarm {

/// Carries recipes out the way the stock tools would: each build parses the input into a new
/// context, and the code generator gets the result by way of bitcode.
class RecipeBuilder {
 public:
  explicit RecipeBuilder(Toolchain& tools) : tools_(tools) {}

  /// Throws Error if the result fails the verifier, lacks an exported symbol of the input, or
  /// needs a symbol that may not exist.
  pb::Build build(const pb::Recipe& recipe, bool with_object);

  /// Scores bitcode that is already optimised.
  pb::Build finish(std::string bitcode, const CodeGenerator::Flags& flags, bool with_object);

 private:
  /// The bitcode after a function-scope recipe's functions, and which of them it did not cover.
  const pb::Build& through_functions(const pb::Recipe& recipe);
  void run_module_pipeline(const std::string& pipeline, llvm::Module& module, PassRunner& runner);
  void run_function(const pb::FunctionRecipe& recipe, llvm::Function& function, PassRunner& runner);

  Toolchain& tools_;
  /// Searches try many ends on one beginning, and many pipelines give the same bitcode.
  LruCache<std::string, pb::Build> beginnings_{1};
  LruCache<std::string, pb::Build> objects_{size_t{16} << 20};
};

/// Readies a module for a function-scope recipe's module passes.
void begin_function_scope(llvm::Module& module, const pb::Recipe& recipe,
                          llvm::TargetMachine& machine);

/// FunctionRecipe.digest for a function of the input.
std::string source_digest(IrHasher& hasher, const llvm::Function& function);

}  // namespace optswarm
