#pragma once

#include <llvm/ADT/StringSet.h>

#include <memory>
#include <string>
#include <vector>

#include "compiler/emit/codegen.h"
#include "compiler/ir/modules.h"
#include "compiler/link/linker.h"
#include "compiler/passes/pass_runner.h"
#include "worker/session/backend.h"

namespace optswarm {

/// Among a link's own attributes: a function whose convention the recipe does not name gets the one
/// that seems best.
inline constexpr const char* kChooseConventions = "optswarm-choose-conventions";

/// What sessions, function scope and builds share for one program.
struct Toolchain {
  Toolchain(const Environment& owner, Monitor& watcher);

  [[nodiscard]] const pb::Action& action(uint32_t index) const;

  /// The program's own flags, then the catalog's with these indexes.
  [[nodiscard]] CodeGenerator::Flags flags(
      const google::protobuf::RepeatedField<uint32_t>& chosen = {}) const;

  /// Call before a pipeline runs on `module`, so that a crash leaves a reproducer.
  void before_passes(const std::string& pipeline, const llvm::Module& module) const;

  /// Call after an action: one that nobody reviewed ends the process if it broke the module.
  static void after_action(const pb::Action& action, const llvm::Module& module);

  /// Runs one step of a module pipeline, with the guards that the functions need.
  void run_guarded(const std::string& step, llvm::Module& module, PassRunner& runner) const;
  /// Runs one step of a function's pipeline. Returns false if a guard forbids it.
  bool run_guarded(const std::string& step, llvm::Function& function, PassRunner& runner) const;
  /// Readies a module for a recipe's module passes. For one that keeps functions or has something
  /// placed, that includes the baseline. Returns the steps of `recipe.pipeline()` that are still to
  /// run.
  std::vector<std::string> begin(const pb::Recipe& recipe, llvm::Module& module,
                                 PassRunner& runner) const;
  /// The part of that which gives every function the recipe's own attributes.
  static void set_attributes(const pb::Recipe& recipe, llvm::Module& module);
  /// Whether the catalog has functions that stay as the baseline has them.
  [[nodiscard]] bool keeps_functions() const;
  /// Lets the recipe of a link apply to its module alone, as it did in the link.
  void follow(const pb::Recipe& recipe);
  /// For a program that has a link.
  const Linker& linker();

  /// A symbol that `module` uses, and that Catalog.forbidden_imports rules out.
  [[nodiscard]] std::optional<std::string> forbidden_import(const llvm::Module& module) const;

  const Environment& environment;
  Monitor& monitor;
  llvm::Triple triple;
  const TargetProfile& profile;
  /// As `opt` has it.
  std::unique_ptr<llvm::TargetMachine> machine;
  CodeGenerator generator;
  llvm::StringSet<> forbidden;
  /// The module pipeline to beat.
  std::string baseline;
  /// Only a test or a benchmark turns these off.
  bool caches;
  bool guards;
  /// Its sessions are a search's, so no client reads their IR or what they say of a step.
  bool searches;

 private:
  std::optional<Linker> linker_;
};

}  // namespace optswarm
