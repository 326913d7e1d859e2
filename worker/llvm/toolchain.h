#pragma once

#include <llvm/ADT/StringSet.h>

#include <memory>
#include <string>
#include <vector>

#include "worker/llvm/codegen.h"
#include "worker/llvm/modules.h"
#include "worker/llvm/pass_runner.h"
#include "worker/session/backend.h"

namespace optswarm {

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
  /// Only a test or a benchmark turns them off.
  bool caches;
  /// Its sessions are a search's, so no client reads their IR or what they say of a step.
  bool searches;
};

}  // namespace optswarm
