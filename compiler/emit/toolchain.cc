#include "compiler/emit/toolchain.h"

#include "compiler/choices/catalog.h"
#include "compiler/choices/choices.h"
#include "compiler/guards/kept.h"
#include "compiler/guards/placement.h"
#include "compiler/guards/shield.h"
#include "compiler/guards/wrapping.h"

namespace optswarm {

namespace {

/// Some passes ask whether the code is position-independent. `opt` says no, and a linker knows.
std::unique_ptr<llvm::TargetMachine> machine_for(const llvm::Triple& triple, bool pic) {
  return make_machine(triple, llvm::CodeGenOptLevel::None,
                      pic ? std::optional(llvm::Reloc::PIC_) : std::nullopt);
}

bool is_pic_link(const pb::Program& program) {
  return program.has_link() && llvm::is_contained(program.llc_flags(), "-relocation-model=pic");
}

}  // namespace

Toolchain::Toolchain(const Environment& owner, Monitor& watcher)
    : environment(owner),
      monitor(watcher),
      triple(owner.program().target()),
      profile(profile_for(triple)),
      machine(machine_for(triple, is_pic_link(owner.program()))),
      generator(watcher),
      baseline(baseline_pipeline(profile, owner.program(), owner.options().objective())),
      caches(!llvm::is_contained(owner.options().without(), "caches")),
      guards(!llvm::is_contained(owner.options().without(), "guards")),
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
  std::erase(all, "");
  return all;
}

void Toolchain::before_passes(const std::string& pipeline, const llvm::Module& module) const {
  if (monitor.capturing()) monitor.capture(bitcode_of(module), opt_command(pipeline));
}

void Toolchain::after_action(const pb::Action& action, const llvm::Module& module) {
  if (!action.extra()) return;
  if (const auto complaint = verifier_complaint(module)) abandon(*complaint);
}

void Toolchain::run_guarded(const std::string& step, llvm::Module& module,
                            PassRunner& runner) const {
  if (guards && forgets_wrapping(step) && llvm::any_of(module, has_wrapping_index)) return;
  std::optional<Shield> shield;
  if (guards) shield.emplace(module, step, forbids_outlining(environment.program()));
  before_passes(step, module);
  runner.run(step, module);
}

bool Toolchain::run_guarded(const std::string& step, llvm::Function& function,
                            PassRunner& runner) const {
  if (guards && forgets_wrapping(step) && has_wrapping_index(function)) return false;
  if (monitor.capturing()) before_passes("function(" + step + ")", *function.getParent());
  runner.run_alone(step, function);
  return true;
}

std::vector<std::string> Toolchain::begin(const pb::Recipe& recipe, llvm::Module& module,
                                          PassRunner& runner) const {
  std::vector<std::string> steps = pipeline_steps(recipe.pipeline());
  const bool keeps = recipe.keeps_functions() || !placed_in(module).empty();
  if (keeps) {
    const KeptFunctions kept(module);
    mark_calls(module, recipe.calls(), *machine);
    monitor.enter(baseline);
    before_passes(baseline, module);
    runner.run(baseline, module);
    runner.forget();
    kept.mark(module);
    hold_placed_variables(module);
    if (!steps.empty() && steps[0] == baseline) steps.erase(steps.begin());
  }
  if (recipe.scope() != "function") return steps;
  set_attributes(recipe, module);
  if (!keeps) mark_calls(module, recipe.calls(), *machine);
  return steps;
}

void Toolchain::set_attributes(const pb::Recipe& recipe, llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (const std::string& attribute : recipe.attributes()) {
      if (attribute != kHideNoreturn && attribute != kChooseConventions)
        set_attribute(function, attribute);
    }
    order_uses(function);
  }
}

void Toolchain::follow(const pb::Recipe& recipe) {
  if (!recipe.link() || environment.program().has_link()) return;
  baseline = recipe.baseline();
  machine = machine_for(triple, llvm::is_contained(recipe.llc_flags(), "-relocation-model=pic"));
}

const Linker& Toolchain::linker() {
  monitor.enter("linking");
  return linker_ ? *linker_ : linker_.emplace(environment.program().link());
}

bool Toolchain::keeps_functions() const {
  return llvm::any_of(environment.catalog().baseline_functions(),
                      [](const auto& entry) { return !entry.second.kept_because().empty(); });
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
