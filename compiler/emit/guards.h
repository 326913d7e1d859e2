// What a program's baseline holds its results to, and how a recipe that was searched on other code,
// or before a guard existed, is brought within that.
#pragma once

#include <set>
#include <string>

#include "compiler/emit/recipe_build.h"

namespace optswarm {

class Guards {
 public:
  /// `baseline` is what Toolchain.baseline makes of the program.
  Guards(Toolchain& tools, const pb::Build& baseline);

  [[nodiscard]] const BaselineFunctions& functions() const { return functions_; }
  /// Catalog.forbidden_imports
  [[nodiscard]] const std::vector<std::string>& forbidden_imports() const {
    return forbidden_imports_;
  }
  /// Whether inlining choices may concern this function.
  [[nodiscard]] bool allow_choices_for(const std::string& function) const {
    return !neighbours_.contains(function);
  }
  /// Whether a code-generator flag leaves the machine code of the exactly kept functions as it is.
  [[nodiscard]] bool allow_flag(const std::string& flag) const;

  /// Takes out what is known beforehand to break a guard.
  void trim(pb::Recipe& recipe, std::vector<std::string>& notes) const;
  /// Builds as much of `recipe` as the guards allow. Build.overruled says what they did not.
  pb::Build build_within(pb::Recipe recipe, bool with_object, RecipeBuilder& builder) const;

 private:
  [[nodiscard]] std::string exact_code(const CodeGenerator::Flags& flags) const;

  Toolchain& tools_;
  Context context_;
  std::unique_ptr<llvm::Module> baseline_;
  BaselineFunctions functions_;
  std::vector<std::string> forbidden_imports_;
  std::set<std::string> neighbours_;
  std::vector<const llvm::Function*> exact_;
  std::string exact_code_;
};

}  // namespace optswarm
