#include "worker/llvm/toolchain.h"

namespace optswarm {

Toolchain::Toolchain(const Environment& owner, Monitor& watcher)
    : environment(owner),
      monitor(watcher),
      triple(owner.program().target()),
      profile(profile_for(triple)),
      machine(make_machine(triple, llvm::CodeGenOptLevel::None)),
      generator(watcher),
      caches(!llvm::is_contained(owner.options().without(), "caches")),
      searches(!owner.options().objective().empty()) {
  for (const std::string& symbol : owner.catalog().forbidden_imports()) forbidden.insert(symbol);
}

const pb::Action& Toolchain::action(uint32_t index) const {
  return environment.catalog().actions(static_cast<int>(index));
}

CodeGenerator::Flags Toolchain::flags(
    const google::protobuf::RepeatedField<uint32_t>& chosen) const {
  const auto& own = environment.program().llc_flags();
  CodeGenerator::Flags all(own.begin(), own.end());
  for (const uint32_t index : chosen)
    all.push_back(environment.catalog().flags(static_cast<int>(index)).text());
  return all;
}

void Toolchain::before_passes(const std::string& pipeline, const llvm::Module& module) const {
  if (monitor.capturing()) monitor.capture(bitcode_of(module), opt_command(pipeline));
}

void Toolchain::after_action(const pb::Action& action, const llvm::Module& module) {
  if (!action.extra()) return;
  if (const auto complaint = verifier_complaint(module)) abandon(*complaint);
}

std::optional<std::string> Toolchain::forbidden_import(const llvm::Module& module) const {
  if (forbidden.empty()) return std::nullopt;
  for (const llvm::GlobalValue& global : module.global_values()) {
    if (global.isDeclarationForLinker() && !global.use_empty() &&
        forbidden.contains(global.getName())) {
      return global.getName().str();
    }
  }
  return std::nullopt;
}

}  // namespace optswarm
